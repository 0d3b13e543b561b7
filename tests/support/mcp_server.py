"""An MCP server built on the official SDK, run as a process of its own.

With no argument it speaks stdio. Given the number of a listening socket, it speaks HTTP.
"""

import base64
import json
import os
import socket
import sys
from pathlib import Path

import anyio
from mcp.server.mcpserver import Context, Image, MCPServer

TOKEN = "let-me-in"
PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAA"
    "DUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


def build():
    server = MCPServer("test")
    meeting = anyio.Event()

    @server.tool()
    def add(a: int, b: int) -> int:
        """Add two numbers."""
        return a + b

    @server.tool()
    def picture() -> Image:
        return Image(data=base64.b64decode(PIXEL), format="png")

    @server.tool()
    def process() -> str:
        return json.dumps({"pid": os.getpid(), "cwd": str(Path.cwd()), "env": dict(os.environ)})

    @server.tool()
    def touch(path: str) -> str:
        Path(path).touch()
        print("noise on stderr", file=sys.stderr)
        return "touched"

    @server.tool()
    async def meet(first: bool) -> str:
        """The first call returns only once the second has been made."""
        await meeting.wait() if first else meeting.set()
        return "met"

    @server.tool()
    async def hang(started: str, cancelled: str) -> str:
        Path(started).touch()
        try:
            await anyio.sleep_forever()
        finally:
            Path(cancelled).touch()

    @server.tool()
    async def grow(name: str, context: Context) -> str:
        server.add_tool(lambda: "new", name=name)
        await context.notify_tools_changed()
        return "grown"

    return server


def serve_http(descriptor):
    import uvicorn
    from starlette.responses import Response

    inner = build().streamable_http_app()

    async def app(scope, receive, send):
        wanted = {(b"authorization", f"Bearer {TOKEN}".encode()), (b"x-team", b"blue")}
        allowed = scope["type"] != "http" or wanted <= set(scope["headers"])
        await (inner if allowed else Response(status_code=401))(scope, receive, send)

    config = uvicorn.Config(app, log_level="critical")
    uvicorn.Server(config).run([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    serve_http(int(sys.argv[1])) if sys.argv[1:] else build().run()
