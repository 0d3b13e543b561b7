"""Shows a run in the terminal as it happens."""

import os
import sys
from typing import Any

import click

from skillkit.agent import events
from skillkit.cli import output
from skillkit.model import Usage
from skillkit.sandbox import Changes

LIVE_LINES = 30
LINE_WIDTH = 400
FILES_LISTED = 20


class CommandView:
    """One command's first lines, each whole, so that commands running together stay legible."""

    def __init__(self, tag: str) -> None:
        self.tag = tag
        self._unfinished = {"stdout": "", "stderr": ""}
        self._lines = 0

    def add(self, stream: str, text: str) -> None:
        *lines, rest = (self._unfinished[stream] + text).split("\n")
        self._unfinished[stream] = rest[: LINE_WIDTH + 1]
        for line in lines:
            self._lines += 1
            if self._lines <= LIVE_LINES:
                cut = "…" if len(line) > LINE_WIDTH else ""
                self.note(line.removesuffix("\r")[:LINE_WIDTH] + cut, dim=True)

    def finish(self, whole_output: str) -> None:
        for stream in [stream for stream, rest in self._unfinished.items() if rest]:
            self.add(stream, "\n")
        if self._lines > LIVE_LINES:
            # A command's last lines are the ones that say how it went.
            last = whole_output.splitlines()[-min(3, self._lines - LIVE_LINES) :]
            for line in ["…", *last]:
                self.note(line[:LINE_WIDTH], dim=True)

    def note(self, text: str, **style: Any) -> None:
        output.note(f"  {self.tag}{text}", **style)


class Transcript:
    """Progress goes to stderr. The answer goes to stdout, once even if both are one screen."""

    def __init__(self) -> None:
        self._one_screen = os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())
        self._commands: dict[str, CommandView] = {}
        self._streamed = False
        self._mid_line = False
        self._usage = Usage()
        self._steps = 0

    def show(self, event: events.Event) -> None:
        match event:
            case events.TextDelta(text):
                self._streamed = True
                self._write(text)
            case events.ReasoningDelta(text):
                self._write(text, dim=True, italic=True)
            case events.ModelReplied():
                self._replied(event)
            case events.CallFailed(tool=tool, reason=reason):
                output.warn(f"the model's call to {tool} failed: {reason}")
            case events.TurnEnded(answer=answer) if answer and not self._one_screen:
                output.result(answer)
            case _:
                self._show_work(event)

    def end(self, files: Changes) -> None:
        """Sum up, however the turn ended."""
        self._end_line()
        if not self._steps:
            return
        output.note()
        for verb, paths in (
            ("Made", files.added),
            ("Changed", files.changed),
            ("Deleted", files.deleted),
        ):
            if paths:
                more = len(paths) - FILES_LISTED
                listed = ", ".join(paths[:FILES_LISTED])
                output.note(f"{verb}: {listed}" + (f" and {more:,} more" if more > 0 else ""))
        if not files.complete:
            output.note("The workspace could not be read in full, so there may be more changes.")
        output.note(f"{output.count(self._steps, 'step')}, {describe_usage(self._usage)}", dim=True)

    def _show_work(self, event: events.Event) -> None:
        match event:
            case events.CommandStarted(call_id=call_id, command=command):
                self._open(call_id, "$ " + command.replace("\n", "\n> "))
            case events.JobResumed(call_id=call_id, job=job, action=action, input=text):
                self._open(call_id, f"job {job}: {action} {text}".rstrip())
            case events.CommandBackgrounded(call_id=call_id, job=job, output=text):
                self._commands[call_id].finish(text)
                self._commands[call_id].note(f"still running, as job {job}", fg="yellow")
            case events.NetworkRequest():
                self._end_line()
                output.note(f"  {describe_request(event)}", fg="blue" if event.allowed else "red")
            case events.CommandOutput(call_id=call_id, stream=stream, text=text):
                self._commands[call_id].add(stream, text)
            case events.CommandFinished():
                self._finished(event)

    def _replied(self, event: events.ModelReplied) -> None:
        if event.text and not self._streamed:
            self._write(event.text)
        self._end_line()
        self._streamed = False
        self._commands.clear()
        self._usage += event.usage
        self._steps += 1

    def _open(self, call_id: str, title: str) -> None:
        tag = f"[{len(self._commands) + 1}] " if self._commands else ""
        self._commands[call_id] = CommandView(tag)
        output.note(tag + title, fg="cyan")

    def _finished(self, event: events.CommandFinished) -> None:
        view = self._commands[event.call_id]
        view.finish(event.output)
        if event.exit_code != 0 and not event.stopped:
            outcome = "timed out" if event.exit_code is None else f"exit {event.exit_code}"
            view.note(f"{outcome} after {event.seconds:.1f} s", fg="red")

    def _write(self, text: str, **style: Any) -> None:
        click.echo(output.styled(text, **style), nl=False, err=True)
        self._mid_line = not text.endswith("\n") if text else self._mid_line

    def _end_line(self) -> None:
        if self._mid_line:
            self._write("\n")


def describe_request(request: events.NetworkRequest) -> str:
    outcome = request.status if request.allowed else f"denied: {request.reason}"
    place = f"{request.host}:{request.port}{request.path}"
    return f"network: {request.method} {place} {outcome or request.reason}".rstrip()


def describe_usage(usage: Usage) -> str:
    cached = (
        f", {usage.cached_tokens / usage.input_tokens:.0%} cached" if usage.input_tokens else ""
    )
    return (
        f"{output.count(usage.total_tokens, 'token')} "
        f"({usage.input_tokens:,} in{cached}; {usage.output_tokens:,} out)"
    )
