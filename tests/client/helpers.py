"""Publishing for tests, and a server that says what a real registry never would."""

import io
import json
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from skillkit.bundle import read_folder, read_zip, write_zip
from skillkit.client.registry import connect
from tests.registry.uploads import skill_zip


def publish(folder, **options):
    with connect() as client:
        return client.publish(read_folder(folder), name=folder.name, **options).version


def upload(client, name="greeter", *, body="Say hello.", version=None, **options):
    """Publish a skill that has only a SKILL.md, and return the whole reply."""
    bundle = read_zip(io.BytesIO(skill_zip(name, body=body, version=version)))
    return client.publish(bundle, name=name, **options)


def zipped(folder):
    archive = io.BytesIO()
    write_zip(read_folder(folder), archive, folder=folder.name)
    return archive.getvalue()


@contextmanager
def dead_address():
    """A loopback address that refuses connections, because we hold its port and never listen."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


class Impostor(ThreadingHTTPServer):
    """Answers each path with `replies[path]`: a status, a body and any headers."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.replies = {}
        self.requests = []

    def offer(self, folder, *, content=None, times=1, **claims):
        """Resolve anything to the skill in `folder`, but for the `claims` made about it."""
        version = {
            "id": "skillver_1",
            "skill_id": "skill_a",
            "version": "1",
            "namespace": "default",
            "name": folder.name,
            "description": "Listed.",
            "created_at": 0,
            "digest": read_folder(folder).digest,
            "size": 1,
            "file_count": 1,
        } | claims
        resolved = {"data": [{"ref": folder.name, "version": version}] * times}
        self.replies["/v1/resolve"] = (200, json.dumps(resolved).encode())
        path = f"/v1/skills/{version['skill_id']}/versions/{version['version']}/content"
        self.replies[path] = (200, content or zipped(folder))


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.partition("?")[0]
        self.server.requests.append(path)
        status, body, *extra = self.server.replies.get(path, (404, b"<h1>Not Found</h1>"))
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | dict(extra)).items():
            self.send_header(name, str(value))
        self.end_headers()
        with suppress(ConnectionError):  # The client hangs up on a reply that is too long.
            self.wfile.write(body)

    do_GET = do_POST = answer  # noqa: N815

    def log_message(self, *_):
        pass


@contextmanager
def running_impostor():
    with Impostor() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
