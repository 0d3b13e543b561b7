"""Start one MCP server, follow its list of tools, call them, and restart it if it is lost."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import anyio
from mcp import Client, types
from mcp.client.session import IncomingMessage
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from pydantic import ValidationError

from skillkit.about import __version__
from skillkit.config import McpServer
from skillkit.tools.mcp.transports import Transport, transport_for

MIN_START_SECONDS = 30
MAX_TOOLS = 1000
RELIST_SECONDS = 0.2
RESUBSCRIBE_SECONDS = 5


class McpError(Exception):
    """The server gave no result. The text says why, and calls the server "it"."""


class Connection:
    def __init__(self, name: str, server: McpServer, *, on_change: Callable[[], None]) -> None:
        self.name = name
        self.tools: Sequence[types.Tool] = ()
        self._server = server
        self._on_change = on_change
        self._session: _Session | None = None
        self._opening = asyncio.Lock()
        self._closed = False

    async def open(self) -> "_Session":
        """Return the current session, or a new one if that has ended."""
        async with self._opening:
            if self._session and self._session.is_over:
                await self._session.close()
                self._session = None
            if self._closed:
                raise McpError("it has been stopped")
            if self._session is None:
                transport = transport_for(self.name, self._server)
                self._session = _Session(transport, self._server.timeout, self._set_tools)
            session = self._session
        await session.ready()
        return session

    async def call(self, tool: str, arguments: dict[str, Any]) -> types.CallToolResult:
        # A server that has forgotten the session did nothing, so only that case is retried.
        for _ in range(2):
            with suppress(SessionNotFoundError):
                return await (await self.open()).call(tool, arguments)
        raise McpError("it keeps forgetting its session")

    async def close(self) -> None:
        self._closed = True
        if self._session:
            await self._session.close()

    def _set_tools(self, tools: Sequence[types.Tool]) -> None:
        self.tools = tools
        self._on_change()


class _Session:
    """A session holds an SDK client open in a task of its own.

    The SDK cancels the task that entered it when its transport fails, and that must not be the
    agent's task.
    """

    def __init__(
        self, transport: Transport, timeout: float, on_tools: Callable[[Sequence[types.Tool]], None]
    ) -> None:
        self.is_over = False
        self._transport = transport
        self._timeout = timeout
        self._on_tools = on_tools
        self._client: Client | None = None
        self._failure = "it has been stopped"
        self._settled = asyncio.Event()
        self._stale = asyncio.Event()
        # Unlike cancelling the task, this lets the SDK finish stopping the server's process.
        self._scope = anyio.CancelScope()
        self._task = asyncio.create_task(self._hold())

    async def ready(self) -> Client:
        await self._settled.wait()
        if self._client is None:
            raise McpError(self._failure)
        return self._client

    async def call(self, tool: str, arguments: dict[str, Any]) -> types.CallToolResult:
        client = await self.ready()
        try:
            with anyio.fail_after(self._timeout):
                return self._redact_result(await client.call_tool(tool, arguments))
        except TimeoutError as error:
            raise McpError(
                f"it gave no result in {self._timeout:g} s. The call may have taken effect."
            ) from error
        except SessionNotFoundError:
            self.is_over = True
            raise
        except ConnectionClosedError as error:
            self.is_over = True
            raise McpError(
                f"{self._explain(error)}\nThe call may have taken effect. The next one reconnects."
            ) from error
        except Exception as error:
            raise McpError(self._explain(error)) from error

    async def close(self) -> None:
        self._scope.cancel()
        await asyncio.shield(self._task)

    async def _hold(self) -> None:
        seconds = max(self._timeout, MIN_START_SECONDS)
        try:
            with self._scope, anyio.CancelScope(deadline=anyio.current_time() + seconds) as start:
                async with self._new_client() as client, anyio.create_task_group() as tasks:
                    listening = asyncio.Event()
                    tasks.start_soon(self._subscribe, client, listening)
                    await listening.wait()  # First, so that no change falls between the two.
                    self._on_tools(await _list_tools(client))
                    start.deadline = float("inf")
                    self._client = client
                    self._settled.set()
                    await self._follow_tools(client)
            if start.cancelled_caught:
                self._failure = f"it was not ready in {seconds:g} s{self._transport.log_tail()}"
        except Exception as error:  # noqa: BLE001 - no fault of a server may end the run
            self._failure = self._explain(error)
        finally:
            self._client, self.is_over = None, True
            self._settled.set()

    def _new_client(self) -> Client:
        return Client(
            self._transport.open(),
            client_info=types.Implementation(name="skillkit", version=__version__),
            message_handler=self._on_message,
            cache=None,
            # The tool has run by then, and the model can read a result that strays from a schema.
            validate_tool_results=False,
        )

    async def _on_message(self, message: IncomingMessage) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._stale.set()

    async def _subscribe(self, client: Client, listening: asyncio.Event) -> None:
        """Subscribe to changes of the tool list, as protocol 2026-07-28 and later require."""
        tools = client.server_capabilities.tools
        with suppress(ListenNotSupportedError, MCPError):
            while tools and tools.list_changed:
                with suppress(SubscriptionLost, ConnectionClosedError):
                    async with client.listen(tools_list_changed=True) as changes:
                        if listening.is_set():
                            self._stale.set()  # The list may have changed during the gap.
                        listening.set()
                        async for _ in changes:
                            self._stale.set()
                listening.set()
                await anyio.sleep(RESUBSCRIBE_SECONDS)
        listening.set()

    async def _follow_tools(self, client: Client) -> None:
        while await self._stale.wait():
            self._stale.clear()
            # If the new list cannot be had, the last one stands.
            with suppress(MCPError, McpError, ValidationError), anyio.move_on_after(self._timeout):
                self._on_tools(await _list_tools(client))
            await anyio.sleep(RELIST_SECONDS)

    def _redact(self, text: str) -> str:
        for token in self._transport.tokens:
            text = text.replace(token, "[token]")
        return text

    def _redact_result(self, result: types.CallToolResult) -> types.CallToolResult:
        if not self._transport.tokens:
            return result
        text = result.model_dump_json(by_alias=True, exclude_unset=True)
        redacted = self._redact(text)
        return result if redacted == text else types.CallToolResult.model_validate_json(redacted)

    def _explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, ConnectionClosedError):
            return self._transport.explain_loss(error.__cause__)
        if isinstance(error, ValidationError):
            fault = error.errors()[0]
            place = ".".join(map(str, fault["loc"]))
            return f"its reply is not valid MCP: {place}: {fault['msg']}"
        return self._redact(self._transport.explain_refusal(error))


async def _list_tools(client: Client) -> list[types.Tool]:
    tools: list[types.Tool] = []
    if client.server_capabilities.tools is None:
        return tools
    cursor = None
    for _ in range(MAX_TOOLS):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if len(tools) > MAX_TOOLS:
            break
        if not (cursor := page.next_cursor):
            return tools
    raise McpError(f"it lists more than {MAX_TOOLS:,} tools")
