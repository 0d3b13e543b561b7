"""Carry the container's loopback connections over the supervisor's pipe, each as a channel.

The supervisor is sent this file only when it is first asked to listen.

Each direction of a channel has at most one DATA frame that is not yet TAKEN, which bounds the
memory at both ends. Only the host ends a channel, with CLOSE, so both agree on the count.
"""

from __future__ import annotations

import select
import socket
from collections.abc import Iterator
from contextlib import suppress

from skillkit.sandbox.supervisor.frames import CHUNK, FIRST_CHANNEL_KIND, send

# Three kinds of frame to the host, three that go both ways, and one to the container.
# LISTENING gives the port, or 0 if none could be opened. END says that no more data will come.
LISTENING, OPENED, BROKEN, DATA, TAKEN, END, CLOSE = (FIRST_CHANNEL_KIND + n for n in range(7))

MAX_CHANNELS = 64  # Further connections wait in the listener's backlog.


class Connection:
    def __init__(self, number: int, peer: socket.socket) -> None:
        self.number = number
        self.peer = peer
        self.may_read = True
        self.unwritten = b""

    def events(self) -> int:
        return (select.POLLIN if self.may_read else 0) | (select.POLLOUT if self.unwritten else 0)

    def forward(self) -> None:
        try:
            with suppress(BlockingIOError):
                self.read()
            with suppress(BlockingIOError):
                self.write()
        except OSError:
            self.may_read, self.unwritten = False, b""
            send(BROKEN, self.number)

    def read(self) -> None:
        if self.may_read:
            data = self.peer.recv(CHUNK)
            self.may_read = False
            send(DATA if data else END, self.number, data)

    def write(self) -> None:
        if self.unwritten:
            self.unwritten = self.unwritten[self.peer.send(self.unwritten) :]
            if not self.unwritten:
                send(TAKEN, self.number)


class Relay:
    def __init__(self) -> None:
        self.listeners: dict[socket.socket, int] = {}
        self.connections: dict[int, Connection] = {}
        self.opened = 0

    def listen(self, number: int, port: int) -> None:
        """Listen on `port`, or on any free one if it is 0."""
        try:
            bound = self.bind(number, "127.0.0.1", port, socket.AF_INET)
        except OSError:
            bound = 0  # This reports the failure.
        if port and bound:
            with suppress(OSError):  # Some clients take localhost to mean only this address.
                self.bind(number, "::1", port, socket.AF_INET6)
        send(LISTENING, number, bound.to_bytes(2, "big"))

    def bind(self, number: int, address: str, port: int, family: socket.AddressFamily) -> int:
        listener = socket.create_server((address, port), family=family, backlog=1024)
        listener.setblocking(False)
        self.listeners[listener] = number
        return int(listener.getsockname()[1])

    def watched(self) -> Iterator[tuple[int, int]]:
        """Yield the descriptors to poll, each with its events."""
        if len(self.connections) < MAX_CHANNELS:
            for listener in self.listeners:
                yield listener.fileno(), select.POLLIN
        for connection in self.connections.values():
            if connection.events():
                yield connection.peer.fileno(), connection.events()

    def forward(self, ready: set[int]) -> None:
        for connection in self.connections.values():
            if connection.peer.fileno() in ready:
                connection.forward()
        for listener, number in self.listeners.items():
            if listener.fileno() in ready and len(self.connections) < MAX_CHANNELS:
                with suppress(OSError):  # The client may already have left.
                    self.accept(number, listener)

    def accept(self, number: int, listener: socket.socket) -> None:
        peer, _ = listener.accept()
        peer.setblocking(False)
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.opened += 1
        self.connections[self.opened] = Connection(self.opened, peer)
        send(OPENED, self.opened, number.to_bytes(4, "big"))

    def handle_frame(self, kind: int, number: int, payload: bytes) -> None:
        connection = self.connections[number]
        if kind == DATA:
            connection.unwritten = payload
        elif kind == TAKEN:
            connection.may_read = True
        elif kind == END:
            with suppress(OSError):
                connection.peer.shutdown(socket.SHUT_WR)
        elif kind == CLOSE:
            self.connections.pop(number).peer.close()
