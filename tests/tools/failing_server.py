#!/usr/bin/env python3
"""An HTTP server on loopback that fails as a URL's first part says: /500, /404, /silent or /cut.

It writes its port to standard output, and each request's path to standard error.
"""
import http.server
import sys
import threading


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        print(self.path, file=sys.stderr, flush=True)
        fault = self.path.split("/")[1]
        if fault == "silent":
            threading.Event().wait()
        self.send_response(200 if fault == "cut" else int(fault))
        self.send_header("Content-Length", "1000" if fault == "cut" else "1")
        self.end_headers()
        self.wfile.write(b"x")

    def log_message(self, *_):
        pass


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
