"""Keeps a toolbox open on a thread of its own, for callers on any thread or event loop.

A framework's synchronous entry points start a loop for each run, or call tools from a pool of
threads. A container belongs to one loop, and has to outlast those.
"""

import asyncio
import atexit
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, suppress
from contextvars import Context
from typing import Any

from skillkit.integrations.toolbox import Toolbox, ToolResult, closed_error

Opener = Callable[[], AbstractAsyncContextManager[Toolbox]]

CALLS_END_SECONDS = 5


class BackgroundToolbox:
    """Opens its toolbox at the first use, and closes it at `close` or when the program ends."""

    def __init__(self, opener: Opener) -> None:
        self._opener = opener
        self._lock = threading.Lock()
        self._thread: _ToolboxThread | None = None
        self._is_closed = False

    def open(self) -> Future[Toolbox]:
        """Start to open the toolbox, unless that has been done."""
        with self._lock:
            return self._current_thread().opened

    def call(self, name: str, arguments: str | Mapping[str, Any]) -> ToolResult:
        toolbox = self.open().result()
        calling = self._start_call(toolbox, name, arguments)
        try:
            return calling.result()
        finally:
            calling.cancel()  # After Ctrl-C, this stops the command.

    async def acall(self, name: str, arguments: str | Mapping[str, Any]) -> ToolResult:
        toolbox = await asyncio.wrap_future(self.open())
        return await asyncio.wrap_future(self._start_call(toolbox, name, arguments))

    def close(self) -> None:
        """Stop every command, and wait until nothing of the container is left."""
        with self._lock:
            self._is_closed = True
            thread, self._thread = self._thread, None
        atexit.unregister(self.close)
        if thread:
            thread.close()

    def _start_call(
        self, toolbox: Toolbox, name: str, arguments: str | Mapping[str, Any]
    ) -> Future[ToolResult]:
        with self._lock:  # A call that reached the loop after its end would never be answered.
            loop = self._current_thread().loop
            return asyncio.run_coroutine_threadsafe(toolbox.call(name, arguments), loop)

    def _current_thread(self) -> "_ToolboxThread":
        if self._is_closed:
            raise closed_error()
        # A failure to open, such as a registry's outage, must not last as long as the program.
        if not (self._thread and self._thread.is_usable):
            self._thread = _ToolboxThread(self._opener)
            atexit.register(self.close)
        return self._thread


class _ToolboxThread:
    def __init__(self, opener: Opener) -> None:
        self.opened: Future[Toolbox] = Future()
        # Many may wait for it, so none of them may cancel it.
        self.opened.set_running_or_notify_cancel()
        self.loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._holding = self.loop.create_task(self._hold(opener), context=Context())
        self._thread = threading.Thread(target=self._run, name="skillkit-toolbox", daemon=True)
        self._thread.start()

    @property
    def is_usable(self) -> bool:
        """This is False after a failure to open, and in a forked child, which has no thread."""
        return self._thread.is_alive() and not (self.opened.done() and self.opened.exception())

    def close(self) -> None:
        if not self._thread.is_alive():
            return
        with suppress(RuntimeError):  # The loop ends by itself if the toolbox cannot be opened.
            self.loop.call_soon_threadsafe(self._stop)
        self._thread.join()
        if not self.opened.exception():
            self._holding.result()

    def _stop(self) -> None:
        if self.opened.done():
            self._closing.set()
        else:
            self._holding.cancel()

    async def _hold(self, opener: Opener) -> None:
        async with opener() as toolbox:
            self.opened.set_result(toolbox)
            await self._closing.wait()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self.loop) as runner:
            runner.run(asyncio.wait([self._holding]))
            if not self.opened.done():
                failure = None if self._holding.cancelled() else self._holding.exception()
                self.opened.set_exception(failure or closed_error())
            elif calls := asyncio.all_tasks(self.loop):
                # Without their sandbox they end at once, and say why. Cancelling would not.
                runner.run(asyncio.wait(calls, timeout=CALLS_END_SECONDS))
