local function fib(n)
  if n < 2 then return n end
  return fib(n - 1) + fib(n - 2)
end
for _ = 1, tonumber(io.open("amount"):read()) do fib(20) end
