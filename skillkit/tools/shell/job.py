"""Follow one running command, and read its output whether or not anyone is watching."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from skillkit.errors import SandboxError
from skillkit.sandbox import Process
from skillkit.tools.events import CommandOutput, Stream
from skillkit.tools.protocol import Emit
from skillkit.tools.shell.decoder import OutputDecoder
from skillkit.tools.shell.overflow import OutputBuffer

LIVE_CHARACTERS = 200_000
LIVE_PIECES = 2000
KILL_SECONDS = 10
KILLED = 128 + 9
STREAMS: tuple[Stream, ...] = ("stdout", "stderr")


class Job:
    def __init__(
        self,
        command: str,
        process: Process,
        *,
        ceiling: int,
        timeout: float | None,
        stdin: bool = False,
        merge_streams: bool = True,
    ) -> None:
        self.command = command
        self.timeout = timeout
        self.input_open = stdin
        self.number: int | None = None
        self.lock = asyncio.Lock()  # Calls made together take turns at the same job.
        self._process = process
        self._ceiling = ceiling
        self._merge_streams = merge_streams
        self._backlogs = {stream: OutputBuffer(ceiling) for stream in STREAMS}
        self._decoders = {stream: OutputDecoder() for stream in STREAMS}
        self._live: deque[tuple[Stream, str]] = deque()
        self._live_room = LIVE_CHARACTERS
        self._changed = asyncio.Event()
        self._started = time.monotonic()
        self._ended: float | None = None
        self._killed = self._timed_out = False
        self._writes: set[asyncio.Task[None]] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._reader = asyncio.create_task(self._read())
        self._reader.add_done_callback(self._end)
        if timeout is not None:
            self._schedule(timeout, self._time_out)

    @property
    def running(self) -> bool:
        return self._ended is None

    @property
    def exit_code(self) -> int | None:
        """This is None unless the command ended by itself, as it may just before it is killed."""
        code = self._process.exit_code
        return None if self._killed and code == KILLED else code

    @property
    def stopped(self) -> bool:
        return self._killed and not self._timed_out and self.exit_code is None

    @property
    def seconds(self) -> float:
        return (self._ended or time.monotonic()) - self._started

    async def watch(
        self, call_id: str, emit: Emit, *, seconds: float | None, pause: float | None = None
    ) -> None:
        """Pass output on until the command ends, `seconds` pass, or its output has a `pause`."""
        clock = asyncio.get_running_loop().time
        latest = deadline = None if seconds is None else clock() + seconds
        while True:
            self._changed.clear()
            last_round = not self.running or (deadline is not None and clock() >= deadline)
            if last_round:
                self._flush()
            pieces, self._live = self._live, deque()
            for stream, text in pieces:
                await emit(CommandOutput(call_id=call_id, stream=stream, text=text))
            if last_round and (self.running or not self._live):
                break
            with suppress(TimeoutError):
                async with asyncio.timeout_at(deadline):
                    await self._changed.wait()
            if self._live and pause is not None and latest is not None:
                deadline = min(latest, clock() + pause)
        if not self.running and not self._reader.cancelled():
            self._reader.result()  # Raises if the sandbox was lost.

    def take(self, stream: Stream = "stdout") -> OutputBuffer:
        """Return the output since the last call. Merged streams count as stdout."""
        backlog, self._backlogs[stream] = self._backlogs[stream], OutputBuffer(self._ceiling)
        self._live.clear()
        self._live_room = LIVE_CHARACTERS
        return backlog

    def write(self, text: str, *, close: bool) -> None:
        """Queue input. The command may never read it, so nobody waits for that."""
        self.input_open = not close
        task = asyncio.create_task(self._write(text.encode(), close))
        self._writes.add(task)
        task.add_done_callback(self._writes.discard)

    def stop(self) -> None:
        if self.running and not self._killed:
            self._killed = True
            self._process.kill()
            self._schedule(KILL_SECONDS, self._reader.cancel)  # The sandbox may never confirm it.

    def discard(self) -> None:
        """Stop the command and let go of its output."""
        self.stop()
        for backlog in self._backlogs.values():
            backlog.close()

    async def close(self) -> None:
        self.discard()
        await asyncio.wait([self._reader, *self._writes])

    async def _read(self) -> None:
        while output := await self._process.read():
            self._add(output.stream, self._decoders[output.stream].decode(output.data))
        self._flush(final=True)

    def _flush(self, *, final: bool = False) -> None:
        for stream, decoder in self._decoders.items():
            self._add(stream, decoder.flush(final=final))

    def _add(self, stream: Stream, text: str) -> None:
        self._backlogs["stdout" if self._merge_streams else stream].add(text)
        if live := text[: self._live_room]:
            self._live_room -= len(live)
            if self._live and self._live[-1][0] == stream:
                live = self._live.pop()[1] + live
            self._live.append((stream, live))
            if len(self._live) >= LIVE_PIECES:
                self._live_room = 0
            self._changed.set()

    async def _write(self, data: bytes, close: bool) -> None:
        with suppress(SandboxError):  # The reader meets the same failure, and reports it.
            await self._process.write(data, close=close)

    def _time_out(self) -> None:
        self._timed_out = True
        self.stop()

    def _schedule(self, delay: float, action: Callable[[], object]) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(delay, action)

    def _end(self, reader: asyncio.Task[None]) -> None:
        self._ended = time.monotonic()
        if not reader.cancelled():
            reader.exception()  # Not to be logged as unheard: the sandbox's next use raises it.
        for pending in (self._timer, *self._writes):
            if pending:
                pending.cancel()
        self._changed.set()
