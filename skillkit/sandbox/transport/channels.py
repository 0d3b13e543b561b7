"""Carry a container's loopback connections to handlers on the host.

`supervisor.relay` is the container's end, and describes the protocol. It is not trusted.

Connections use the supervisor's pipe because every backend has it, and Docker Desktop cannot share
a host's Unix socket through a mounted folder.
"""

import asyncio
import functools
import socket
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from skillkit.errors import SandboxError
from skillkit.sandbox.protocol import ConnectionHandler
from skillkit.sandbox.supervisor import RELAY_MODULE, frames, module_source, relay

if TYPE_CHECKING:
    from ssl import SSLContext

_TLS_HANDSHAKE = b"\x16"


@dataclass(frozen=True)
class FixedPortHandler:
    """`Sandbox.listen` puts this handler on `port`, replacing any that it put there before.

    A client that begins with a TLS handshake is answered with `tls`.
    """

    port: int
    handler: ConnectionHandler
    tls: "SSLContext"

    async def __call__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await self.handler(reader, writer)


class Channel:
    """A channel joins one of the container's connections to a handler, through a socket pair."""

    def __init__(
        self, send: Callable[[int, bytes], None], drain: Callable[[], Awaitable[None]]
    ) -> None:
        self._send = send
        self._drain = drain
        self._arrived: asyncio.Queue[bytes] = asyncio.Queue()
        self._may_arrive = True
        self._ended = False
        self._taken = asyncio.Event()
        self._taken.set()
        self._over = asyncio.Event()

    def accept(self, kind: int, payload: bytes) -> bool:
        if kind == relay.DATA and payload and self._may_arrive and not self._ended:
            self._may_arrive = False
            self._arrived.put_nowait(payload)
        elif kind == relay.END and not self._ended:
            self._ended = True
            self._arrived.put_nowait(b"")
        elif kind == relay.TAKEN and not self._taken.is_set():
            self._taken.set()
        elif kind == relay.BROKEN:
            self._over.set()
        else:
            return False
        return True

    async def serve(self, handler: ConnectionHandler) -> None:
        near, far = socket.socketpair()
        with near, far:
            near.setblocking(False)
            async with asyncio.TaskGroup() as group:
                handling = group.create_task(_handle(handler, far))
                async with asyncio.TaskGroup() as pumps:
                    inward = pumps.create_task(self._to_handler(near))
                    outward = pumps.create_task(self._to_container(near, handling))
                    await self._over.wait()
                    inward.cancel()
                    outward.cancel()
                near.close()  # A handler that is still at work finds that its client has left.

    async def _to_handler(self, near: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        while data := await self._arrived.get():
            with suppress(OSError):  # A client must finish sending to read an early answer.
                await loop.sock_sendall(near, data)
            await self._drain()
            self._may_arrive = True
            self._send(relay.TAKEN, b"")
        with suppress(OSError):
            near.shutdown(socket.SHUT_WR)

    async def _to_container(self, near: socket.socket, handling: asyncio.Task[None]) -> None:
        loop = asyncio.get_running_loop()
        with suppress(OSError):
            while data := await loop.sock_recv(near, frames.CHUNK):
                self._taken.clear()
                self._send(relay.DATA, data)
                await self._drain()
                await self._taken.wait()
        self._send(relay.END, b"")
        await asyncio.wait([handling])
        self._over.set()


async def _handle(handler: ConnectionHandler, far: socket.socket) -> None:
    streams: asyncio.Future[tuple[asyncio.StreamReader, asyncio.StreamWriter]]
    loop = asyncio.get_running_loop()
    streams = loop.create_future()
    # Only a protocol that has this callback takes the server's side in `start_tls`.
    protocol = asyncio.StreamReaderProtocol(
        asyncio.StreamReader(), lambda reader, writer: streams.set_result((reader, writer))
    )
    try:
        tls = None
        if isinstance(handler, FixedPortHandler) and await _peek(far) == _TLS_HANDSHAKE:
            tls = handler.tls
        transport, _ = await loop.connect_accepted_socket(lambda: protocol, far, ssl=tls)
    except OSError:
        far.close()
        return
    reader, writer = streams.result()
    try:
        with suppress(OSError):
            with closing(writer):
                await handler(reader, writer)
            # Let it flush. `wait_closed` can hang after a failed TLS handshake.
            while far.fileno() >= 0:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
    finally:
        if far.fileno() >= 0:
            transport.abort()


async def _peek(connection: socket.socket) -> bytes:
    """Wait for the first byte, and leave it to be read."""
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(connection, readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(connection)
    return connection.recv(1, socket.MSG_PEEK)


class ChannelMultiplexer:
    """The multiplexer routes frames to a sandbox's listeners and their open connections."""

    def __init__(
        self, send: Callable[[int, int, bytes], None], drain: Callable[[], Awaitable[None]]
    ) -> None:
        self._send = send
        self._drain = drain
        self._handlers: dict[int, ConnectionHandler] = {}
        self._ports: dict[int, asyncio.Future[int]] = {}
        self._fixed: dict[int, int] = {}  # Each fixed port's listener.
        self._open: dict[int, Channel] = {}
        self._newest = 0
        self._tasks: set[asyncio.Task[None]] = set()

    async def listen(self, handler: ConnectionHandler) -> int:
        wanted = handler.port if isinstance(handler, FixedPortHandler) else 0
        if wanted in self._fixed:
            self._handlers[self._fixed[wanted]] = handler
            return wanted
        number = len(self._handlers) + 1
        self._handlers[number] = handler
        answer: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._ports[number] = answer
        request = wanted.to_bytes(2) + module_source(RELAY_MODULE)
        self._send(number, frames.LISTEN, request)
        if port := await asyncio.shield(answer):
            if wanted:
                self._fixed[wanted] = number
            return port
        raise SandboxError(
            "cannot open a port on the sandbox's loopback",
            hint="Run `skillkit doctor`, or try another --sandbox.",
        )

    def accept(self, kind: int, number: int, payload: bytes) -> bool:
        """Handle a frame from the supervisor. Return False if it breaks the protocol."""
        if kind == relay.LISTENING:
            if number not in self._ports or len(payload) != 2:
                return False
            self._ports.pop(number).set_result(int.from_bytes(payload))
            return True
        if kind == relay.OPENED:
            return self._begin(number, self._handlers.get(int.from_bytes(payload)))
        if channel := self._open.get(number):
            return channel.accept(kind, payload)
        return 0 < number <= self._newest  # It was closed while the frame was on its way.

    def stop(self) -> None:
        while self._ports:
            self._ports.popitem()[1].set_result(0)
        for task in self._tasks:
            task.cancel()

    async def wait_stopped(self) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks)

    def _begin(self, number: int, handler: ConnectionHandler | None) -> bool:
        if handler is None or number != self._newest + 1 or len(self._open) >= relay.MAX_CHANNELS:
            return False
        self._newest = number
        self._open[number] = Channel(functools.partial(self._send, number), self._drain)
        task = asyncio.create_task(self._serve(number, handler))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return True

    async def _serve(self, number: int, handler: ConnectionHandler) -> None:
        try:
            await self._open[number].serve(handler)
            await self._drain()
        finally:
            del self._open[number]
            self._send(number, relay.CLOSE, b"")
