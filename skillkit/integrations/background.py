"""Keeps a toolbox open on a thread of its own, for callers on any thread or event loop.

A framework's synchronous entry points start a loop for each run, or call tools from a pool of
threads. A container belongs to one loop, and has to outlast those.
"""

import asyncio
import atexit
import threading
import weakref
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, suppress
from contextvars import Context
from typing import Any

from skillkit.errors import SandboxError
from skillkit.integrations.toolbox import Toolbox, ToolResult, closed_error, describe_loss

Opener = Callable[[], AbstractAsyncContextManager[Toolbox]]

CALLS_END_SECONDS = 5


class BackgroundToolbox:
    """Opens its toolbox at the first use, and again after the sandbox is lost.

    It closes at `close`, when it is garbage, or when the program ends.
    """

    def __init__(self, opener: Opener) -> None:
        self._opener = opener
        self._lock = threading.Lock()
        self._thread: _ToolboxThread | None = None
        self._is_closed = False

    def open(self) -> Future[Toolbox]:
        """Start to open the toolbox, unless that has been done."""
        return self._current_thread().opened

    async def instructions(self) -> str:
        return (await asyncio.wrap_future(self.open())).instructions

    def call(self, name: str, arguments: str | Mapping[str, Any]) -> ToolResult:
        thread = self._current_thread()
        thread.opened.result()
        calling = self._start_call(thread, name, arguments)
        try:
            return calling.result()
        except SandboxError as error:
            return self._discard(thread, error)
        finally:
            calling.cancel()  # After Ctrl-C, this stops the command.

    async def acall(self, name: str, arguments: str | Mapping[str, Any]) -> ToolResult:
        thread = self._current_thread()
        await asyncio.wrap_future(thread.opened)
        try:
            return await asyncio.wrap_future(self._start_call(thread, name, arguments))
        except SandboxError as error:
            return await asyncio.to_thread(self._discard, thread, error)

    def close(self) -> None:
        """Stop every command, and wait until nothing of the container is left."""
        with self._lock:
            self._is_closed = True
            thread, self._thread = self._thread, None
        if thread:
            thread.close()

    def _start_call(
        self, thread: "_ToolboxThread", name: str, arguments: str | Mapping[str, Any]
    ) -> Future[ToolResult]:
        with self._lock:  # A call that reached the loop after its end would never be answered.
            if thread is self._thread:
                calling = thread.opened.result().call(name, arguments)
                return asyncio.run_coroutine_threadsafe(calling, thread.loop)
        refused: Future[ToolResult] = Future()
        refused.set_exception(SandboxError("the sandbox was lost"))
        return refused

    def _discard(self, thread: "_ToolboxThread", error: SandboxError) -> ToolResult:
        """Close a sandbox that has failed, and return what the model must know to go on."""
        with self._lock:
            if self._is_closed:
                raise closed_error() from error
            if thread is self._thread:
                self._thread = None
        thread.close()
        return ToolResult([f"Error: {describe_loss(error)}"], is_error=True)

    def _current_thread(self) -> "_ToolboxThread":
        with self._lock:
            if self._is_closed:
                raise closed_error()
            # A failure to open, such as a registry's outage, must not last as long as the program.
            if not (self._thread and self._thread.is_usable):
                self._thread = _ToolboxThread(self._opener, owner=self)
            return self._thread


class _ToolboxThread:
    def __init__(self, opener: Opener, owner: BackgroundToolbox) -> None:
        self.opened: Future[Toolbox] = Future()
        # Many may wait for it, so none of them may cancel it.
        self.opened.set_running_or_notify_cancel()
        self.loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._holding = self.loop.create_task(self._hold(opener), context=Context())
        self._thread = threading.Thread(target=self._run, name="skillkit-toolbox", daemon=True)
        # The finalizer must not wait for the thread, on which the collector may be running.
        self._finalizer = weakref.finalize(owner, self._start_closing)
        atexit.register(self.close)
        self._thread.start()

    @property
    def is_usable(self) -> bool:
        """This is False after a failure to open, and in a forked child, which has no thread."""
        return self._thread.is_alive() and not (self.opened.done() and self.opened.exception())

    def _start_closing(self) -> None:
        if self._thread.is_alive():
            with suppress(RuntimeError):  # The loop ends by itself if the toolbox cannot be opened.
                self.loop.call_soon_threadsafe(self._stop)

    def close(self) -> None:
        if not self._thread.is_alive():
            return
        self._start_closing()
        self._thread.join()
        if not self.opened.exception():
            self._holding.result()

    def _stop(self) -> None:
        if self.opened.done():
            self._closing.set()
        elif not self._holding.cancelling():  # A second one would interrupt its clean-up.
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
        self._finalizer.detach()
        atexit.unregister(self.close)
