"""Lets work that runs several things at once report through one stream."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Iterable
from typing import Any, TypeVar

T = TypeVar("T")


async def relay(
    work: Callable[[Callable[[T], Awaitable[None]]], Coroutine[Any, Any, None]],
) -> AsyncGenerator[T, None]:
    """Yield what `work` emits, then raise what it raised.

    An emit returns only when the reader has asked for the next value, so the work never runs
    ahead of it: a reader that stops at an event has prevented what would have followed.
    """
    mailbox: asyncio.Queue[tuple[T, asyncio.Event] | None] = asyncio.Queue()

    async def emit(value: T) -> None:
        handled = asyncio.Event()
        mailbox.put_nowait((value, handled))
        await handled.wait()

    task = asyncio.create_task(work(emit))
    task.add_done_callback(lambda _: mailbox.put_nowait(None))
    try:
        while delivery := await mailbox.get():
            value, handled = delivery
            yield value
            handled.set()
        task.result()
    finally:
        await _stop([task])


async def run_concurrently(work: Iterable[Coroutine[Any, Any, None]]) -> None:
    """Run `work` as a task group does, but raise a failure itself and not an exception group."""
    tasks = [asyncio.create_task(coroutine) for coroutine in work]
    try:
        if tasks:  # `gather` would pass a cancellation on, and a second cuts a clean-up short.
            await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION)
        for task in tasks:
            if task.done():
                task.result()
    finally:
        await _stop(tasks)


async def _stop(tasks: Iterable[asyncio.Task[Any]]) -> None:
    running = [task for task in tasks if task.cancel()]
    await asyncio.gather(*running, return_exceptions=True)
