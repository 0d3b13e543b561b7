"""Keeps a sandbox running after the request that started it has ended."""

import asyncio
import logging
from contextlib import AbstractAsyncContextManager

from skillkit.agent.container import Container
from skillkit.errors import SandboxError

logger = logging.getLogger(__name__)

ANSWER_SECONDS = 10


class ContainerTask:
    """Holds a container open in a task of its own, which no request's cancellation reaches."""

    def __init__(self, opening: AbstractAsyncContextManager[Container]) -> None:
        self._opened: asyncio.Future[Container | Exception] = asyncio.Future()
        self._stopping = asyncio.Event()
        self._task = asyncio.create_task(self._hold(opening))

    async def container(self) -> Container:
        outcome = await asyncio.shield(self._opened)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async def is_alive(self) -> bool:
        """Return whether it still runs commands. The kernel may have killed it for its memory."""
        outcome = await asyncio.shield(self._opened)
        if isinstance(outcome, Exception) or self._stopping.is_set():
            return False
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                process = await outcome.sandbox.start("exit")
                while await process.read():
                    pass
        except (SandboxError, TimeoutError):
            return False
        return True

    async def stop(self) -> None:
        self._stopping.set()
        await asyncio.shield(self._task)

    async def _hold(self, opening: AbstractAsyncContextManager[Container]) -> None:
        try:
            async with opening as container:
                self._opened.set_result(container)
                await self._stopping.wait()
        except Exception as error:  # noqa: BLE001 - `container` raises it in the request.
            if self._opened.done():
                logger.warning("a container did not stop cleanly: %s", error)
            else:
                self._opened.set_result(error)
