"""Run one of skillkit's own short commands in a sandbox."""

import asyncio
from collections.abc import Iterable
from typing import NamedTuple

from skillkit.sandbox.protocol import Sandbox

CAPTURE_SECONDS = 60


class CaptureResult(NamedTuple):
    stdout: bytes
    exit_code: int | None
    """This is `None` if the command was stopped for taking too long or for writing too much."""


async def capture(
    sandbox: Sandbox,
    command: str,
    *,
    limit: int,
    stdin: Iterable[bytes] | None = None,
    seconds: float | None = None,
) -> CaptureResult:
    """Run `command` with bounded time and output, as other commands may have tampered with it."""
    process = await sandbox.start(command, stdin=stdin is not None)
    stdout = bytearray()
    try:
        async with asyncio.timeout(seconds or CAPTURE_SECONDS):
            if stdin is not None:
                for block in stdin:
                    await process.write(block)
                await process.write(b"", close=True)
            while len(stdout) <= limit and (output := await process.read()):
                if output.stream == "stdout":
                    stdout += output.data
    except TimeoutError:
        return CaptureResult(bytes(stdout), None)
    finally:
        process.kill()
    return CaptureResult(bytes(stdout[:limit]), process.exit_code if len(stdout) <= limit else None)
