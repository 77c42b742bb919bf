package main

import (
	"os"
	"strconv"
)

func fib(n int) int {
	if n < 2 {
		return n
	}
	return fib(n-1) + fib(n-2)
}

func main() {
	text, _ := os.ReadFile("amount")
	amount, _ := strconv.Atoi(string(text))
	for i := 0; i < amount; i++ {
		fib(26)
	}
}
