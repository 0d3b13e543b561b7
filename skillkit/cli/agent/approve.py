"""Asks the user, on the terminal, whether a call may go ahead."""

import asyncio
import os
import sys
from collections.abc import Callable

import click

from skillkit.cli import output
from skillkit.tools import ApplyPatchTool
from skillkit.tools.approvals import ApprovalRequest, Ask

_QUESTIONS = {
    "command": "Run this command",
    "input": "Send this to a running command",
    "tool": "Call this tool, outside the sandbox",
    "network": "Let commands reach this host",
    "packages": "Let commands install these",
}
_LONG_LINES = 10
_LONG_CHARACTERS = 800

# One list for each question on the screen. A process has one terminal, so this is global.
_held: list[list[Callable[[], None]]] = []


def terminal_ask() -> Ask | None:
    """Return a function that asks on the terminal, or None if nobody could see it and answer."""
    return _ask if sys.stdin.isatty() and sys.stderr.isatty() else None


def between_questions(write: Callable[[], None]) -> None:
    """Write now, or once the open question is answered: no output may push it away or mimic it."""
    if _held:
        _held[-1].append(write)
    else:
        write()


async def _ask(request: ApprovalRequest) -> bool:
    _held.append([])
    try:
        return await _put_question(request)
    finally:
        for write in _held.pop():
            write()


async def _put_question(request: ApprovalRequest) -> bool:
    import termios  # Windows has none.

    lines = request.subject.split("\n")
    output.note("Approval needed", fg="yellow", bold=True)
    if request.reason:
        output.note(f"  {output.one_line(request.reason)}", italic=True)
    for line in lines:
        output.note(f"  │ {line}", fg="cyan")
    is_patch = request.kind == "tool" and lines[0] == ApplyPatchTool.name
    question = "Apply this patch" if is_patch else _QUESTIONS[request.kind]
    if len(lines) > _LONG_LINES or len(request.subject) > _LONG_CHARACTERS:
        # Its start may have scrolled out of sight.
        size = output.count(len(request.subject), "character")
        question += f" ({output.count(len(lines), 'line')}, {size})"
    while True:
        # Keys pressed before the question was there, or the rest of a paste, are no answer to it.
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
        click.echo(output.styled(f"{question}? [y/N] ", bold=True), nl=False, err=True)
        answer = (await _read_line()).strip().lower()
        if answer in ("y", "yes", "n", "no", ""):
            return answer.startswith("y")
        output.note("Answer y or n. Nothing else that you type here is sent.", dim=True)


async def _read_line() -> str:
    """Wait without a thread, so that other commands go on and Ctrl-C ends the wait."""
    loop, ready, descriptor = asyncio.get_running_loop(), asyncio.Event(), sys.stdin.fileno()
    loop.add_reader(descriptor, ready.set)
    line = b""
    try:
        await ready.wait()
        line = os.read(descriptor, 4096)
    finally:
        loop.remove_reader(descriptor)
        if not line.endswith(b"\n"):
            output.note()
    return line.decode(errors="replace")
