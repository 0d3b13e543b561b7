import asyncio
import contextlib
import uuid
from pathlib import Path
from typing import NamedTuple

from skillkit.sandbox import SandboxSpec, open_sandbox
from tests.support import needs


class Result(NamedTuple):
    stdout: str
    stderr: str
    exit_code: int


async def finish(process):
    streams = {"stdout": bytearray(), "stderr": bytearray()}
    async with asyncio.timeout(30):
        while output := await process.read():
            streams[output.stream] += output.data
    return Result(streams["stdout"].decode(), streams["stderr"].decode(), process.exit_code)


async def run(sandbox, command, **options):
    return await finish(await sandbox.start(command, **options))


async def eventually(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


class Sleeper:
    """A long `sleep` that can be told from every other process on the machine."""

    def __init__(self):
        self.seconds = f"60.{uuid.uuid4().int}"
        self.command = f"sleep {self.seconds}"

    def count(self):
        found = 0
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with contextlib.suppress(OSError):
                found += path.read_bytes() == f"sleep\0{self.seconds}\0".encode()
        return found


def sandbox_in(workspace, **more):
    needs.program("bwrap")
    return open_sandbox(SandboxSpec(workspace=workspace, **more), backend="bubblewrap")
