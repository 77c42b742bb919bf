// An HTTP server. Its arguments: a port, steps of work for each request, milliseconds of sleep.
package main

import (
	"encoding/json"
	"log"
	"net/http"
	"os"
	"strconv"
	"time"
)

//go:noinline
func work(steps int) uint32 {
	x := uint32(3)
	for i := 0; i < steps; i++ {
		x *= x
	}
	return x
}

func main() {
	steps, _ := strconv.Atoi(os.Args[2])
	sleep, _ := strconv.Atoi(os.Args[3])
	http.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(time.Duration(sleep) * time.Millisecond)
		json.NewEncoder(w).Encode(map[string]any{"path": r.URL.Path, "odd": work(steps) % 2})
	})
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Args[1], nil))
}
