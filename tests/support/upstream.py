"""Loopback web servers for the egress proxy to reach, which record what they receive.

Use the `upstreams` fixture:

    api = upstreams.start()                  # HTTPS; `tls=False` for HTTP
    api.routes["/data"] = Reply(b"[]")       # or a function from `Received` to `Reply`
    NetworkPolicy([api.domain])              # "localhost:PORT"; requests go to `api.url`
    api.requests[0].headers["Authorization"]

A path without a route echoes the request as JSON. `git ls-remote URL/repo.git` works, and
`URL/private.git` first asks for Basic credentials. The fixture clears the proxy variables and
points SSL_CERT_FILE at the servers' authority, for this process and its children.
"""

import json
import os
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from skillkit.sandbox.egress.authority import CertificateAuthority

COMMIT = "1234567890" * 4


@dataclass
class Received:
    method: str
    path: str
    headers: Message
    body: bytes
    client_port: int


@dataclass
class Reply:
    body: bytes | Iterable[bytes] = b""  # An iterable is sent in chunks.
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


def echo(request):
    seen = {"path": request.path, "headers": dict(request.headers), "size": len(request.body)}
    return Reply(json.dumps(seen).encode(), headers={"Content-Type": "application/json"})


def private_refs(request):
    if "Authorization" not in request.headers:
        return Reply(status=401, headers={"WWW-Authenticate": 'Basic realm="git"'})
    return Reply(f"{COMMIT}\trefs/heads/main\n".encode())


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        body = b"".join(self.read_body())
        request = Received(self.command, self.path, self.headers, body, self.client_address[1])
        self.server.requests.append(request)
        route = self.server.routes.get(self.path.partition("?")[0], echo)
        reply = route(request) if callable(route) else route
        self.send_response(reply.status)
        for name, value in reply.headers.items():
            self.send_header(name, value)
        if isinstance(reply.body, bytes):
            self.send_header("Content-Length", str(len(reply.body)))
            pieces = [reply.body]
        else:
            self.send_header("Transfer-Encoding", "chunked")
            pieces = chunked(reply.body)
        self.end_headers()
        if self.command != "HEAD":
            for piece in pieces:
                self.wfile.write(piece)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = answer  # noqa: N815

    def read_body(self):
        if "Transfer-Encoding" not in self.headers:
            yield self.rfile.read(int(self.headers.get("Content-Length", 0)))
            return
        while size := int(self.rfile.readline(), 16):
            yield self.rfile.read(size + 2)[:-2]
        self.rfile.readline()

    def log_message(self, *_):
        pass


def chunked(pieces):
    for piece in pieces:
        yield b"%x\r\n%s\r\n" % (len(piece), piece)
    yield b"0\r\n\r\n"


class Upstream(ThreadingHTTPServer):
    def __init__(self, host, context):
        super().__init__(("127.0.0.1", 0), Handler)
        self.context = context
        self.port = self.server_address[1]
        self.domain = f"{host}:{self.port}"
        self.url = f"{'https' if context else 'http'}://{self.domain}"
        self.requests = []
        self.routes = {
            "/repo.git/info/refs": Reply(f"{COMMIT}\trefs/heads/main\n".encode()),
            "/repo.git/HEAD": Reply(b"ref: refs/heads/main\n"),
            "/private.git/info/refs": private_refs,
            "/private.git/HEAD": Reply(b"ref: refs/heads/main\n"),
        }
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def finish_request(self, request, client_address):
        with suppress(OSError):  # Clients hang up, and refuse certificates.
            if self.context:
                request = self.context.wrap_socket(request, server_side=True)
            with request:
                super().finish_request(request, client_address)


class Upstreams:
    def __init__(self):
        self.authority = CertificateAuthority()
        self.servers = []

    def start(self, host="localhost", *, tls=True, authority=None):
        """A server on 127.0.0.1 whose URL and certificate name `host`."""
        context = (authority or self.authority).server_context(host) if tls else None
        self.servers.append(Upstream(host, context))
        return self.servers[-1]

    def close(self):
        for server in self.servers:
            server.shutdown()
            server.server_close()


@pytest.fixture
def upstreams(tmp_path_factory, monkeypatch):
    servers = Upstreams()
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    # With no variable at all, macOS and Windows would fall back on the system's proxy.
    monkeypatch.setenv("no_proxy", "unused.invalid")
    trusted = tmp_path_factory.mktemp("upstream") / "ca.pem"
    trusted.write_bytes(servers.authority.certificate)
    monkeypatch.setenv("SSL_CERT_FILE", str(trusted))
    yield servers
    servers.close()
