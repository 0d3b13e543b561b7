"""The yardstick for downloads: one async FastAPI route that answers from memory."""

import socket
import subprocess
import sys
from contextlib import contextmanager

import httpx
import uvicorn
from fastapi import FastAPI, Response


@contextmanager
def serving(content):
    """The URL at which another process serves `content`."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/content"
        command = [sys.executable, "-m", __name__, str(listener.fileno())]
        with subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()]) as bare:
            try:
                bare.stdin.write(content)
                bare.stdin.close()
                assert httpx.get(url, timeout=60, trust_env=False).content == content
                yield url
            finally:
                bare.terminate()


def main():
    content, app = sys.stdin.buffer.read(), FastAPI()

    @app.get("/content")
    async def download():
        return Response(content, media_type="application/zip")

    config = uvicorn.Config(app, log_level="warning", access_log=False, server_header=False)
    uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])


if __name__ == "__main__":
    main()
