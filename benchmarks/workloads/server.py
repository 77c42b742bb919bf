"""An HTTP server. Its arguments: a port, steps of work for each request, milliseconds of sleep."""

import json
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PORT, STEPS, SLEEP = map(int, sys.argv[1:])


def work(steps):
    total = 0
    for i in range(steps):
        total ^= i * i
    return total


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1  # one packet for each reply

    def do_GET(self):
        if SLEEP:
            time.sleep(SLEEP / 1000)
        body = json.dumps({"path": self.path, "odd": work(STEPS) % 2}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Connection", "keep-alive")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


ThreadingHTTPServer.request_queue_size = 64
ThreadingHTTPServer(("127.0.0.1", PORT), Handler).serve_forever()
