"""Reach an MCP server over stdio or HTTP, and explain the failures of each."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Collection
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any, Protocol, TextIO

import httpx2
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from skillkit import http
from skillkit.config import McpServer, data_dir, user_path
from skillkit.errors import ConfigError

STDERR_BYTES = 8192
STDERR_LINES = 10
STDERR_WIDTH = 300
SHORTEST_SECRET = 8
MAX_EVENT_BYTES = 64 * 2**20


class Transport(Protocol):
    def open(self) -> AbstractAsyncContextManager[Any]:
        """Open the SDK's transport."""

    def explain_refusal(self, error: BaseException) -> str: ...

    @property
    def tokens(self) -> Collection[str]:
        """Return the bearer tokens that the server was sent, which it may quote."""

    def explain_loss(self, cause: BaseException | None) -> str: ...

    def log_tail(self) -> str:
        """Return the end of the server's log, to follow a message. It is often empty."""


def transport_for(name: str, server: McpServer) -> Transport:
    return _HttpTransport(name, server) if server.url else _StdioTransport(server)


class _StdioTransport:
    tokens = ()

    def __init__(self, server: McpServer) -> None:
        self._server = server
        self._stderr = b""

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Any]:
        parameters = self._parameters()
        async with AsyncExitStack() as stack:
            stderr = self._stderr_pipe(stack)
            try:
                streams = await stack.enter_async_context(stdio_client(parameters, stderr))
            except OSError as error:
                raise ConfigError(
                    f"cannot start {parameters.command!r}: {error.strerror}",
                    hint="Give the program alone as `command`, and its arguments as `args`.",
                ) from error
            yield streams

    def explain_refusal(self, error: BaseException) -> str:
        return str(error) or type(error).__name__

    def explain_loss(self, cause: BaseException | None) -> str:
        return f"its process ended{self.log_tail()}"

    def log_tail(self) -> str:
        text = self._stderr.decode(errors="replace")
        for name, value in self._server.env.items():
            if len(value) >= SHORTEST_SECRET:
                text = text.replace(value, f"${name}")
        lines = [f"  {line[:STDERR_WIDTH]}" for line in text.splitlines() if line.strip()]
        return "\n".join(["; its stderr ends with:", *lines[-STDERR_LINES:]]) if lines else ""

    def _parameters(self) -> StdioServerParameters:
        server = self._server
        return StdioServerParameters(
            command=os.path.expanduser(server.command or ""),  # noqa: PTH111 - Path drops "./"
            args=list(server.args),
            env=dict(server.env),
            cwd=self._folder(),
        )

    def _folder(self) -> Path:
        if not self._server.cwd:
            # Not the current folder: that is often the workspace, where the sandbox could plant
            # the code that `python -m`, `npx` or `uv run` would then run outside it.
            folder = data_dir() / "mcp"
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            return folder
        folder = user_path(self._server.cwd)
        if not folder.is_dir():
            raise ConfigError(f"its `cwd`, {folder}, is not a folder")
        return folder

    def _stderr_pipe(self, stack: AsyncExitStack) -> TextIO:
        """Open a pipe for the server's stderr that is always drained, and keep only its end."""
        reading, writing = os.pipe()
        os.set_blocking(reading, False)

        def drain() -> None:
            with suppress(BlockingIOError):
                self._stderr = (self._stderr + os.read(reading, 1 << 16))[-STDERR_BYTES:]

        loop = asyncio.get_running_loop()
        loop.add_reader(reading, drain)
        stack.callback(os.close, reading)
        stack.callback(drain)
        stack.callback(loop.remove_reader, reading)
        return stack.enter_context(os.fdopen(writing, "w"))


class _HttpTransport:
    def __init__(self, name: str, server: McpServer) -> None:
        self._name = name
        self._server = server
        self._url = server.url or ""
        self._status = 200
        self.tokens: set[str] = set()

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Any]:
        from skillkit.tools.mcp import oauth  # Stdio servers need not wait for this import.

        url = http.parse_url(self._url)
        async with (
            httpx2.AsyncClient(
                headers=self._headers(),
                auth=oauth.auth_for(self._name, self._server)
                if self._server.allows_oauth
                else None,
                # A proxy named in the environment cannot reach this machine's loopback.
                trust_env=url.host not in http.LOOPBACK_HOSTS,
                # Calls have their own deadline, and a stream of notifications may idle for hours.
                timeout=httpx2.Timeout(None, connect=http.CONNECT_TIMEOUT),
                event_hooks={"request": [self._note_token], "response": [self._note_status]},
            ) as client,
            streamable_http_client(
                self._url,
                http_client=client,
                max_sse_event_size=MAX_EVENT_BYTES,
                keep_open_on_network_error=True,
            ) as streams,
        ):
            yield streams

    def explain_refusal(self, error: BaseException) -> str:
        from skillkit.tools.mcp import oauth

        if isinstance(error, oauth.OAuthError):
            return str(oauth.translate(self._name, error))
        message = str(error) or type(error).__name__
        if self._status in (401, 403):
            return f"it refused access (HTTP {self._status})\n  Check `token_env` and `headers`."
        if self._status in (404, 405):
            return f"{message} (HTTP {self._status})\n  `url` must be a streamable HTTP endpoint."
        return f"{message} (HTTP {self._status})" if self._status >= 400 else message

    def explain_loss(self, cause: BaseException | None) -> str:
        detail = str(cause or "") or "the connection closed"
        return f"cannot reach {http.shown(http.parse_url(self._url))}: {detail}"

    def log_tail(self) -> str:
        return ""

    def _headers(self) -> dict[str, str]:
        token = None
        if name := self._server.token_env:
            token = os.environ.get(name, "").strip()
            if not token:
                raise ConfigError("the variable that its `token_env` names is not set")
        headers = {**self._server.headers, **http.bearer(token)}
        for header, value in headers.items():
            # The HTTP library's own error would quote the secret.
            if not re.fullmatch(r"[ -~]*", value):
                raise ConfigError(f"its {header} header holds a character that HTTP cannot carry")
        return {header: value.strip() for header, value in headers.items()}

    async def _note_token(self, request: httpx2.Request) -> None:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme == "Bearer" and len(token) >= SHORTEST_SECRET:
            self.tokens.add(token)

    async def _note_status(self, response: httpx2.Response) -> None:
        """Remember the HTTP status, which the SDK's errors leave out."""
        if response.request.method == "POST":
            self._status = response.status_code
