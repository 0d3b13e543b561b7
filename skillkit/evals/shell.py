"""Runs a case's own commands in a trial's container, in bounded time and memory."""

import asyncio
from dataclasses import dataclass

from skillkit.agent.container import Container


@dataclass(frozen=True)
class Finished:
    exit_code: int | None
    """`None` if the command ran out of time."""
    output: bytes

    @property
    def succeeded(self) -> bool:
        return self.exit_code == 0

    @property
    def text(self) -> str:
        return self.output.decode("utf-8-sig", errors="replace")

    def __str__(self) -> str:
        ending = "It timed out" if self.exit_code is None else f"It exited with {self.exit_code}"
        return f"{ending}. {self.text}".strip()


async def run_command(
    container: Container, command: str, *, seconds: float = 60, keep: int = 4096
) -> Finished:
    """Run `command` in the workspace, and keep the last `keep` bytes of its output."""
    process = await container.sandbox.start(command)
    output = bytearray()
    try:
        async with asyncio.timeout(seconds):
            while chunk := await process.read():
                output += chunk.data
                del output[:-keep]
    except TimeoutError:
        return Finished(None, bytes(output))
    finally:
        process.kill()
    return Finished(process.exit_code, bytes(output))
