"""Shows a run as JSON Lines, in the event shapes of `codex exec --json`."""

import itertools
import json
from dataclasses import asdict

import click

from skillkit.agent import events
from skillkit.model import Usage
from skillkit.sandbox import Changes


class JsonEvents:
    def __init__(self) -> None:
        self._ids = (f"item_{number}" for number in itertools.count())
        self._commands: dict[str, str] = {}
        self._jobs: dict[int, str] = {}
        self._usage: Usage | None = None

    def show(self, event: events.Event) -> None:
        match event:
            case events.ModelReplied(text=text) if text:
                self._item("agent_message", text=text)
            case events.CommandStarted(call_id=call_id, command=command):
                self._commands[call_id] = next(self._ids)
                item = _command(self._commands[call_id], command, "", None, "in_progress")
                print_event("item.started", item=item)
            case events.JobResumed(call_id=call_id, job=job):
                self._commands[call_id] = self._jobs[job]
            case events.CommandBackgrounded(call_id=call_id, command=command, output=text):
                self._jobs[event.job] = self._commands[call_id]
                item = _command(self._commands[call_id], command, text, None, "in_progress")
                print_event("item.updated", item=item)
            case events.NetworkRequest():
                self._item("network_request", **asdict(event))
            case events.CommandFinished(command=command, output=text, exit_code=code):
                status = "completed" if code == 0 else "failed"
                item = _command(self._commands[event.call_id], command, text, code, status)
                print_event("item.completed", item=item)
            case events.CallFailed(tool=tool, reason=reason):
                self._item("error", message=f"{tool}: {reason}")
            case events.TurnEnded(reason="answered", usage=usage):
                self._usage = usage

    def end(self, files: Changes) -> None:
        kinds = {"add": files.added, "update": files.changed, "delete": files.deleted}
        if changes := [{"path": path, "kind": kind} for kind in kinds for path in kinds[kind]]:
            self._item("file_change", changes=changes, status="completed")
        if usage := self._usage:
            tokens = {
                "input_tokens": usage.input_tokens,
                "cached_input_tokens": usage.cached_tokens,
                "cache_write_input_tokens": usage.cache_write_tokens,
                "output_tokens": usage.output_tokens,
                "reasoning_output_tokens": usage.reasoning_tokens,
            }
            print_event("turn.completed", usage=tokens)

    def _item(self, kind: str, **fields: object) -> None:
        print_event("item.completed", item={"id": next(self._ids), "type": kind, **fields})


def print_event(kind: str, **fields: object) -> None:
    click.echo(json.dumps({"type": kind, **fields}))


def _command(
    item_id: str, command: str, output: str, exit_code: int | None, status: str
) -> dict[str, object]:
    return {
        "id": item_id,
        "type": "command_execution",
        "command": command,
        "aggregated_output": output,
        "exit_code": exit_code,
        "status": status,
    }
