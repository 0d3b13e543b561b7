"""Follow one sandboxed command from the host: its output, its input and its exit."""

import asyncio
from collections import deque
from collections.abc import Callable

from skillkit.errors import SandboxError
from skillkit.sandbox.protocol import Output
from skillkit.sandbox.supervisor import frames


class SupervisedProcess:
    """This `Process` is fed the supervisor's frames, and answers through `send`."""

    def __init__(self, send: Callable[[int, bytes], None], *, stdin: bool) -> None:
        self.exit_code: int | None = None
        self._send = send
        self._failure: SandboxError | None = None
        self._changed = asyncio.Event()
        self._unread: deque[Output] = deque()
        self._credit = frames.WINDOW
        self._credit_owed = 0
        self._input_open = stdin
        self._input_in_flight = False
        self._writing = asyncio.Lock()

    async def read(self) -> Output | None:
        if self._unread:
            await asyncio.sleep(0)  # Or a flood would starve timeouts.
        await self._until(lambda: bool(self._unread))
        if not self._unread:
            return None
        output = self._unread.popleft()
        self._credit_owed += len(output.data) + frames.FRAME_COST
        if self._credit_owed >= frames.WINDOW // 4:
            self._tell(frames.CREDIT, frames.AMOUNT.pack(self._credit_owed))
            self._credit += self._credit_owed
            self._credit_owed = 0
        return output

    async def write(self, data: bytes, *, close: bool = False) -> None:
        async with self._writing:
            if not self._input_open:
                raise SandboxError(
                    "the command's input is not open",
                    hint="Start it with stdin=True, and close its input only in the last write.",
                )
            for offset in range(0, len(data), frames.CHUNK):
                await self._until(lambda: not self._input_in_flight)
                self._input_in_flight = True
                self._tell(frames.INPUT, data[offset : offset + frames.CHUNK])
            await self._until(lambda: not self._input_in_flight)
            if close:
                self._input_open = False
                self._tell(frames.CLOSE_INPUT)

    def kill(self) -> None:
        self._tell(frames.KILL)

    def accept(self, kind: int, payload: bytes) -> bool:
        """Handle a frame from the supervisor. Return False if it breaks the protocol."""
        if kind in (frames.STDOUT, frames.STDERR) and payload and self._credit > 0:
            self._credit -= len(payload) + frames.FRAME_COST
            self._unread.append(Output("stdout" if kind == frames.STDOUT else "stderr", payload))
        elif kind == frames.INPUT_TAKEN and self._input_in_flight:
            self._input_in_flight = False
        elif kind == frames.EXIT and len(payload) == 1:
            self.exit_code = payload[0]
        else:
            return False
        self._changed.set()
        return True

    def fail(self, error: SandboxError) -> None:
        self._failure = error
        self._changed.set()

    def _tell(self, kind: int, payload: bytes = b"") -> None:
        if self.exit_code is None:
            self._send(kind, payload)

    async def _until(self, condition: Callable[[], bool]) -> None:
        """Wait for `condition`, or for the command to exit."""
        while not condition() and self.exit_code is None:
            if self._failure:
                raise self._failure
            self._changed.clear()
            await self._changed.wait()
