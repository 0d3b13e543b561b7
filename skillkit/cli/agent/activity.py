"""Describes the agent's work, as opposed to its words, in lines for a terminal."""

import json
from typing import Any, Protocol

from skillkit.agent import events
from skillkit.cli import output
from skillkit.model import Usage
from skillkit.model.items import Item
from skillkit.sandbox import Changes
from skillkit.text import listing

LIVE_LINES = 30
LINE_WIDTH = 400
FILES_LISTED = 20
RESULT_LINES = 5

_PLAN_STEPS: dict[str, tuple[str, dict[str, Any]]] = {
    "completed": ("✔", {"dim": True}),
    "in_progress": ("▸", {"bold": True}),
    "pending": ("○", {}),
}
_DIFF_LINES: dict[str, dict[str, Any]] = {"+": {"fg": "green"}, "-": {"fg": "red"}}
_COMPACTION_CAUSES = {
    "threshold": ", which is near its limit",
    "overflow": ", which no longer fits the model",
}


class Note(Protocol):
    """Prints one line of untrusted text, in a `click.style`."""

    def __call__(self, text: str = "", **style: Any) -> None: ...


class CommandView:
    """Shows a command's first lines, each whole, so that concurrent commands stay legible."""

    def __init__(self, tag: str, note: Note) -> None:
        self._tag = tag
        self._note = note
        self._unfinished = {"stdout": "", "stderr": ""}
        self._lines = 0

    def add(self, stream: str, text: str) -> None:
        *lines, rest = (self._unfinished[stream] + text).split("\n")
        self._unfinished[stream] = rest[: LINE_WIDTH + 1]
        for line in lines:
            self._lines += 1
            if self._lines <= LIVE_LINES:
                self.note(_cut(line.removesuffix("\r")), dim=True)

    def finish(self, whole_output: str) -> None:
        for stream in [stream for stream, rest in self._unfinished.items() if rest]:
            self.add(stream, "\n")
        if self._lines > LIVE_LINES:
            # A command's last lines are the ones that say how it went.
            last = whole_output.splitlines()[-min(3, self._lines - LIVE_LINES) :]
            for line in ["…", *last]:
                self.note(_cut(line), dim=True)

    def note(self, text: str, **style: Any) -> None:
        self._note(f"  {self._tag}{text}", **style)


class ActivityView:
    """Shows one turn's calls, retries and compactions, and then its totals."""

    def __init__(self, note: Note) -> None:
        self._note = note
        self._calls: dict[str, CommandView] = {}
        self._usage = Usage()
        self._steps = 0

    def show(self, event: events.Event) -> None:
        match event:
            case events.ModelReplied():
                self._replied(event)
            case events.Retrying(seconds=seconds, reason=reason):
                self._note(f"{reason}; trying again in {seconds:.1f} s", fg="yellow")
            case events.CompactionStarted(cause=cause):
                why = _COMPACTION_CAUSES.get(cause, "")
                self._note(f"Compacting the conversation{why}…", fg="magenta")
            case events.Compacted(before=before, after=after):
                self._usage += event.usage
                self._note(f"  from about {before:,} tokens to {after:,}", dim=True)
            case events.NetworkRequest():
                self._note(f"  {describe_request(event)}", fg="blue" if event.allowed else "red")
            case events.CallFailed(tool=tool, reason=reason):
                self._note(f"warning: the model's call to {tool} failed: {reason}", fg="yellow")
            case events.CallDeclined(subject=subject):
                self._note(f"Declined: {_cut(output.one_line(subject))}", fg="yellow")
            case _:
                self._show_command(event)
                self._show_other_tool(event)

    def sum_up(self, files: Changes) -> None:
        if not self._steps:
            return
        self._note()
        for verb, paths in (
            ("Made", files.added),
            ("Changed", files.changed),
            ("Deleted", files.deleted),
        ):
            if paths:
                self._note(f"{verb}: {listing(paths, FILES_LISTED)}")
        if not files.complete:
            self._note("The workspace could not be read in full, so there may be more changes.")
        self._note(f"{output.count(self._steps, 'step')}, {describe_usage(self._usage)}", dim=True)

    def _replied(self, event: events.ModelReplied) -> None:
        self._calls.clear()
        self._usage += event.usage
        self._steps += 1
        for item in event.items:
            if item["type"] == "web_search_call":
                self._note(f"web search: {_cut(web_query(item))}", fg="cyan")

    def _show_command(self, event: events.Event) -> None:
        match event:
            case events.CommandStarted(call_id=call_id, command=command):
                self._open(call_id, "$ " + command.replace("\n", "\n> "))
            case events.JobResumed(call_id=call_id, job=job, action=action, input=text):
                self._open(call_id, f"job {job}: {action} {text}".rstrip())
            case events.CommandOutput(call_id=call_id, stream=stream, text=text):
                self._calls[call_id].add(stream, text)
            case events.CommandBackgrounded(call_id=call_id, job=job, output=text):
                self._calls[call_id].finish(text)
                self._calls[call_id].note(f"still running, as job {job}", fg="yellow")
            case events.CommandFinished(call_id=call_id, exit_code=code):
                self._calls[call_id].finish(event.output)
                if code != 0 and not event.stopped:
                    outcome = "timed out" if code is None else f"exit {code}"
                    self._calls[call_id].note(f"{outcome} after {event.seconds:.1f} s", fg="red")

    def _show_other_tool(self, event: events.Event) -> None:
        match event:
            case events.PlanUpdated(steps=steps, explanation=why):
                self._note(f"Plan: {output.one_line(why)}" if why else "Plan", fg="cyan")
                for step in steps:
                    mark, style = _PLAN_STEPS[step.status]
                    self._note(f"  {mark} {output.one_line(step.step)}", **style)
            case events.PatchApplied(changes=changes):
                for change in changes:
                    self._show_change(change)
            case events.ImageViewed(path=path):
                self._note(f"image: {path}", fg="cyan")
            case events.SkillsSearched(query=query, found=found):
                self._note(f"skill search: {_cut(output.one_line(query))}", fg="cyan")
                self._note(f"  {', '.join(found) or 'nothing found'}", dim=True)
            case events.McpCallStarted(call_id=call_id, server=server, tool=tool):
                arguments = json.dumps(dict(event.arguments), ensure_ascii=False)
                self._open(call_id, f"mcp: {server}.{tool} {_cut(arguments)}")
            case events.McpCallFinished(call_id=call_id, failed=failed):
                lines = event.output.splitlines()
                for line in lines[:RESULT_LINES] + ["…"] * (len(lines) > RESULT_LINES):
                    self._calls[call_id].note(_cut(line), fg="red" if failed else None, dim=True)

    def _show_change(self, change: events.FileChange) -> None:
        self._note(f"patch: {_cut(str(change))}", fg="cyan")
        lines = change.diff.split("\n") if change.diff else []
        for line in lines[:LIVE_LINES] + ["…"] * (len(lines) > LIVE_LINES):
            self._note(f"  {_cut(line)}", **_DIFF_LINES.get(line[:1], {"dim": True}))

    def _open(self, call_id: str, title: str) -> None:
        tag = f"[{len(self._calls) + 1}] " if self._calls else ""
        self._calls[call_id] = CommandView(tag, self._note)
        self._note(tag + title, fg="cyan")


def describe_request(request: events.NetworkRequest) -> str:
    outcome = request.status if request.allowed else f"denied: {request.reason}"
    place = f"{request.host}:{request.port}{request.path}"
    return f"network: {request.method} {place} {outcome or request.reason}".rstrip()


def describe_usage(usage: Usage) -> str:
    cached = f", {usage.cached_share:.0%} cached" if usage.input_tokens else ""
    return (
        f"{output.count(usage.total_tokens, 'token')} "
        f"({usage.input_tokens:,} in{cached}; {usage.output_tokens:,} out)"
    )


def web_query(item: Item) -> str:
    """Return what a `web_search_call` looked for, or the page that it opened."""
    match item.get("action"):
        case {"query": str(subject)} | {"queries": [str(subject), *_]} | {"url": str(subject)}:
            return subject
        case _:
            return ""


def reasoning_of(item: Item) -> str:
    """Return a `reasoning` item's summary or, if the endpoint writes none, its own text."""
    parts = item.get("summary") or item.get("content")
    if item["type"] != "reasoning" or not isinstance(parts, list):
        return ""
    texts = (part.get("text") for part in parts if isinstance(part, dict))
    return "\n\n".join(text for text in texts if isinstance(text, str) and text)


def _cut(line: str) -> str:
    return line[:LINE_WIDTH] + ("…" if len(line) > LINE_WIDTH else "")
