"""Defines the `skillkit exec` command."""

import asyncio
import codecs
import os
import shlex
import sys
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any, TextIO

import click

from skillkit.agent import open_container
from skillkit.agent.container import configure_container
from skillkit.cli import output
from skillkit.cli.agent.options import skill_options
from skillkit.cli.container_options import container_options, take_container
from skillkit.cli.help import SectionedCommand, section
from skillkit.cli.options import offline_option, registry_option, run_interruptibly
from skillkit.errors import SandboxError
from skillkit.loader import load_workspace
from skillkit.sandbox import Process, check_workspace
from skillkit.tools import Approvals
from skillkit.tools.shell.commits import GitRouter

_CHUNK = 1 << 16


@click.command("exec", cls=SectionedCommand, context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True)
@skill_options
@section("Skills", registry_option, offline_option)
@container_options
def execute(
    command: tuple[str, ...], refs: tuple[str, ...], no_discover: bool, **flags: Any
) -> None:
    """Run a command in the container that `run` would give an agent.

    Its input, output and exit code are passed on. For a pipe or a variable, use a shell:

    \b
      skillkit exec --skill ./pdf --install-deps -- sh -c 'ls /skills/* | head'
    """
    workspace = check_workspace(flags.pop("workspace"))
    options, consent = take_container(flags)
    skills = load_workspace(
        workspace,
        refs,
        installed=not no_discover,
        registry=flags["registry"],
        offline=options.offline,
    )
    options = consent(skills, configure_container(options, flags)[0])

    async def run() -> int | None:
        async with open_container(skills, workspace, options) as container:
            output.warn_all([*skills.warnings, *container.warnings])
            line, git = shlex.join(command), container.git_access(Approvals("never"))
            route = await GitRouter(container.sandbox, git).route([line]) if git else None
            process = await (route or container.sandbox).start(line, stdin=True)
            try:
                exit_code = await _connect_streams(process)
            finally:  # After Ctrl-C, its commits are published before the container closes.
                process.kill()
                with suppress(SandboxError):
                    while printed := await process.read():
                        if printed.stream == "stderr":
                            _writer(sys.stderr)(printed.data)
            output.warn_all(dict.fromkeys(container.network.take_denials()))
            return exit_code

    sys.exit(run_interruptibly(run))


async def _connect_streams(process: Process) -> int | None:
    """Connect the process to our own standard streams until it ends, and return its exit code."""
    # A daemon thread, because a read from a terminal or an idle pipe cannot be cancelled.
    threading.Thread(target=_feed, args=(process, asyncio.get_running_loop()), daemon=True).start()
    writers = {"stdout": _writer(sys.stdout), "stderr": _writer(sys.stderr)}
    while printed := await process.read():
        writers[printed.stream](printed.data)
    return process.exit_code


def _feed(process: Process, loop: asyncio.AbstractEventLoop) -> None:
    async def write(data: bytes) -> bool:
        await process.write(data, close=not data)
        return bool(data) and process.exit_code is None

    # The command may end first, and the loop with it.
    with suppress(SandboxError, RuntimeError, CancelledError):
        while asyncio.run_coroutine_threadsafe(write(_read_input()), loop).result():
            pass


def _read_input() -> bytes:
    try:
        return os.read(sys.stdin.fileno(), _CHUNK)
    except OSError:
        return b""


def _writer(stream: TextIO) -> Callable[[bytes], None]:
    """Return a function that writes to `stream`. Only for a terminal are control codes escaped."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace") if stream.isatty() else None

    def write(data: bytes) -> None:
        stream.buffer.write(output.printable(decoder.decode(data)).encode() if decoder else data)
        stream.buffer.flush()

    return write
