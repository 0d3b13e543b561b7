"""Shows a run as JSON Lines, in the event shapes of `codex exec --json`."""

import itertools
import json
from dataclasses import asdict
from typing import Any

import click

from skillkit.agent import events
from skillkit.cli.agent.activity import reasoning_of, web_query
from skillkit.model import Usage, items
from skillkit.model.items import Item
from skillkit.sandbox import Changes

UNFINISHED_OUTPUT = 40_000
"""How many of its last characters are kept for a command that may never finish."""


class JsonEventView:
    """Prints one turn. Every item that is started is also completed, however the turn ends."""

    def __init__(self) -> None:
        self._ids = (f"item_{number}" for number in itertools.count())
        self._calls: dict[str, Item] = {}
        self._jobs: dict[int, Item] = {}
        self._plan: Item | None = None
        self._usage: Usage | None = None

    def show(self, event: events.Event) -> None:
        match event:
            case events.ModelReplied():
                self._replied(event)
            case events.Retrying(seconds=seconds, reason=reason):
                print_event("error", message=f"{reason}; trying again in {seconds:.1f} s")
            case events.NetworkRequest():
                self._whole("network_request", **asdict(event))
            case events.CallFailed(call_id=call_id, tool=tool, reason=reason):
                if call_id in self._calls:
                    _abandon(self._calls.pop(call_id), reason)
                self._whole("error", message=f"{tool}: {reason}")
            case events.Compacted(method=method, before=before, after=after):
                self._whole("compaction", method=method, tokens_before=before, tokens_after=after)
            case events.TurnEnded(reason="answered", usage=usage):
                self._usage = usage
            case _:
                self._show_command(event)
                self._show_other_tool(event)

    def end(self, files: Changes) -> None:
        for item in (*self._jobs.values(), *self._calls.values()):
            _abandon(item, "the turn ended before the call did")
        if self._plan:
            _change("item.completed", self._plan)
        kinds = {"add": files.added, "update": files.changed, "delete": files.deleted}
        if changes := [{"path": path, "kind": kind} for kind in kinds for path in kinds[kind]]:
            self._whole("file_change", changes=changes, status="completed")
        if usage := self._usage:
            tokens = {
                "input_tokens": usage.input_tokens,
                "cached_input_tokens": usage.cached_tokens,
                "cache_write_input_tokens": usage.cache_write_tokens,
                "output_tokens": usage.output_tokens,
                "reasoning_output_tokens": usage.reasoning_tokens,
            }
            print_event("turn.completed", usage=tokens)

    def _replied(self, event: events.ModelReplied) -> None:
        for item in event.items or [items.assistant_message(event.text)]:
            if text := items.text_of(item):
                phase = {"phase": item["phase"]} if item.get("phase") else {}
                self._whole("agent_message", text=text, **phase)
            elif text := reasoning_of(item):
                self._whole("reasoning", text=text)
            elif item["type"] == "web_search_call":
                self._whole("web_search", query=web_query(item))

    def _show_command(self, event: events.Event) -> None:
        match event:
            case events.CommandStarted(call_id=call_id, command=command):
                self._calls[call_id] = self._start(**_command(command, "in_progress"))
            case events.JobResumed(call_id=call_id, job=job, command=command):
                item = self._jobs.pop(job, None) or self._start(**_command(command, "in_progress"))
                self._calls[call_id] = item
            case events.CommandOutput(call_id=call_id, text=text):
                item = self._calls[call_id]
                item["aggregated_output"] = (item["aggregated_output"] + text)[-UNFINISHED_OUTPUT:]
            case events.CommandBackgrounded(call_id=call_id, job=job, output=text):
                item = self._calls.pop(call_id)
                if self._jobs.setdefault(job, item) is item:
                    _change("item.updated", item, aggregated_output=text)
                else:  # Two calls waited for one job at once, and it goes on as the other's item.
                    _change("item.completed", item, aggregated_output=text, status="completed")
            case events.CommandFinished(call_id=call_id, output=text, exit_code=code):
                _change(
                    "item.completed",
                    self._calls.pop(call_id),
                    aggregated_output=text,
                    exit_code=code,
                    status="completed" if code == 0 else "failed",
                )
            case events.CallDeclined(tool="shell", subject=command):
                self._whole(**_command(command, "declined"))
            case events.CallDeclined(tool=tool, subject=subject):
                self._whole("declined_call", tool=tool, subject=subject, status="declined")

    def _show_other_tool(self, event: events.Event) -> None:
        match event:
            case events.PlanUpdated(steps=steps):
                todo = [{"text": it.step, "completed": it.status == "completed"} for it in steps]
                if self._plan:
                    _change("item.updated", self._plan, items=todo)
                else:
                    self._plan = self._start("todo_list", items=todo)
            case events.PatchApplied(changes=changes):
                entries = [entry for change in changes for entry in _file_entries(change)]
                self._whole("file_change", changes=entries, status="completed")
            case events.ImageViewed(path=path):
                self._whole("image_view", path=path)
            case events.SkillsSearched(query=query, found=found):
                self._whole("skill_search", query=query, found=list(found))
            case events.McpCallStarted(call_id=call_id):
                self._calls[call_id] = self._start(
                    "mcp_tool_call",
                    server=event.server,
                    tool=event.tool,
                    arguments=dict(event.arguments),
                    result=None,
                    error=None,
                    status="in_progress",
                )
            case events.McpCallFinished(call_id=call_id, output=text, failed=True):
                _abandon(self._calls.pop(call_id), text)
            case events.McpCallFinished(call_id=call_id, output=text):
                result = {"content": [{"type": "text", "text": text}], "structured_content": None}
                item = self._calls.pop(call_id)
                _change("item.completed", item, result=result, status="completed")

    def _start(self, kind: str, **fields: object) -> Item:
        item = {"id": next(self._ids), "type": kind, **fields}
        print_event("item.started", item=item)
        return item

    def _whole(self, kind: str, **fields: object) -> None:
        print_event("item.completed", item={"id": next(self._ids), "type": kind, **fields})


def print_event(kind: str, **fields: object) -> None:
    click.echo(json.dumps({"type": kind, **fields}))


def _change(event: str, item: Item, **fields: object) -> None:
    item.update(fields)
    print_event(event, item=item)


def _abandon(item: Item, reason: str) -> None:
    if item["type"] == "mcp_tool_call":
        item["error"] = {"message": reason}
    _change("item.completed", item, status="failed")


def _file_entries(change: events.FileChange) -> list[dict[str, str]]:
    """Return a change in Codex's shape, in which a move is a deletion and an addition."""
    if change.moved_to:
        return [{"path": change.path, "kind": "delete"}, {"path": change.moved_to, "kind": "add"}]
    return [{"path": change.path, "kind": change.kind}]


def _command(command: str, status: str) -> dict[str, Any]:
    return {
        "kind": "command_execution",
        "command": command,
        "aggregated_output": "",
        "exit_code": None,
        "status": status,
    }
