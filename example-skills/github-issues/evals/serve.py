"""Stand in for GitHub's API inside the sandbox, with the made-up issues in issues.json."""

import os
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

ISSUES = Path("issues.json").read_bytes()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(b"[]" if "page=2" in self.path else ISSUES)


# The port is open before the parent exits, so the agent never finds it closed.
server = HTTPServer(("127.0.0.1", 8765), Handler)
if os.fork() == 0:
    os.setsid()
    server.serve_forever()
