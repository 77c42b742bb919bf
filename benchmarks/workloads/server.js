// An HTTP server. Its arguments: a port, steps of work for each request, milliseconds of sleep.
const [port, steps, sleep] = process.argv.slice(2).map(Number);

function work(count) {
  let x = 3;
  for (let i = 0; i < count; i++) x = Math.imul(x, x);
  return x;
}

function answer(request, response) {
  const body = JSON.stringify({ path: request.url, odd: work(steps) & 1 });
  response.setHeader("Content-Length", body.length);
  response.end(body);
}

require("http")
  .createServer(sleep ? (...both) => setTimeout(answer, sleep, ...both) : answer)
  .listen(port, "127.0.0.1");
