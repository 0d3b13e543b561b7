"""The `shell` tool: runs one command in the sandbox."""

import asyncio
import codecs
import time

from pydantic import Field

from skillkit.sandbox import Process, Sandbox
from skillkit.tools.events import CommandFinished, CommandOutput, CommandStarted
from skillkit.tools.excerpt import Excerpt
from skillkit.tools.protocol import Arguments, Emit, FunctionTool

DEFAULT_TIMEOUT = 120
MAX_TIMEOUT = 3600
OUTPUT_LIMIT = 32_000
LIVE_OUTPUT_LIMIT = 200_000
KILLED = 128 + 9


class ShellArguments(Arguments):
    command: str
    timeout_seconds: float = Field(default=DEFAULT_TIMEOUT, gt=0)


class ShellTool(FunctionTool[ShellArguments]):
    name = "shell"
    description = (
        "Run a shell command and get its exit code and output. Each call starts a new shell in "
        "the workspace; files and background processes last between calls."
    )
    arguments = ShellArguments

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox

    async def run(self, arguments: ShellArguments, call_id: str, emit: Emit) -> str:
        timeout = min(arguments.timeout_seconds, MAX_TIMEOUT)
        output = Excerpt(OUTPUT_LIMIT)
        await emit(CommandStarted(call_id=call_id, command=arguments.command))
        started = time.monotonic()
        process = await self._sandbox.start(arguments.command)
        try:
            async with asyncio.timeout(timeout):
                await _collect(process, output, call_id, emit)
            exit_code = process.exit_code
        except TimeoutError:
            # It may have ended in time while a slow viewer kept us from noticing.
            process.kill()
            await _collect(process, output, call_id, emit)
            exit_code = None if process.exit_code == KILLED else process.exit_code
        finally:
            process.kill()
        outcome = f"Exit code: {exit_code}"
        if exit_code is None:
            outcome = f"Timed out after {timeout:g} seconds and was stopped."
        await emit(
            CommandFinished(
                call_id=call_id,
                command=arguments.command,
                output=str(output),
                exit_code=exit_code,
                seconds=time.monotonic() - started,
            )
        )
        return f"{outcome}\n{output}"


async def _collect(process: Process, output: Excerpt, call_id: str, emit: Emit) -> None:
    # A character's bytes can be split between two reads.
    decoder = codecs.getincrementaldecoder("utf-8")
    decoders = {"stdout": decoder("replace"), "stderr": decoder("replace")}
    while chunk := await process.read():
        text = decoders[chunk.stream].decode(chunk.data)
        live = text[: max(0, LIVE_OUTPUT_LIMIT - output.length)]
        output.add(text)
        if live:
            await emit(CommandOutput(call_id=call_id, stream=chunk.stream, text=live))
    for unfinished in decoders.values():
        output.add(unfinished.decode(b"", final=True))
