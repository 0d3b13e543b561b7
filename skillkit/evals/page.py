"""Renders the runs of an eval as one HTML page that loads nothing and runs no script."""

import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from skillkit.evals import wording
from skillkit.evals.results import Run
from skillkit.evals.summary import by_case, summarise
from skillkit.model.items import CALLS, OUTPUTS, Item, parse_arguments
from skillkit.text import printable

# Where the Responses API puts the text of a part, or of a command's result.
_TEXT_FIELDS = ("text", "refusal", "stdout", "stderr")


class TranscriptEntry(NamedTuple):
    heading: str
    text: str
    folded: bool = False


def as_html(*runs: Run, unfinished: Sequence[Run] = ()) -> str:
    """Render `runs`, and name the `unfinished` ones that were to follow them."""
    templates = Environment(
        loader=PackageLoader("skillkit.evals"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("report.html").render(
        runs=[(summarise(run), by_case(run)) for run in runs],
        unfinished=unfinished,
        started=datetime.fromtimestamp(min(run.started_at for run in runs), UTC),
        words=wording,
        entry_for=_entry,
    )
    return printable(page)


def _entry(item: Item) -> TranscriptEntry:
    kind = item.get("type")
    if kind == "message":
        role = str(item.get("role", kind))
        return TranscriptEntry(
            role, _text(item.get("content")), folded=role in ("system", "developer")
        )
    if kind in CALLS:
        arguments = item.get("action") or item.get("arguments")
        return TranscriptEntry(f"call: {item.get('name', 'shell')}", _arguments(arguments))
    if kind in OUTPUTS:
        return TranscriptEntry("result", _text(item.get("output")))
    if kind == "reasoning":
        return TranscriptEntry(kind, _text(item.get("content") or item.get("summary")), folded=True)
    return TranscriptEntry(str(kind), _json(item), folded=True)


def _text(content: Any) -> str:
    """Return the text of `content`. An unknown shape is shown as JSON, and never dropped."""
    match content:
        case None:
            return ""
        case str():
            return content
        case list():
            return "\n".join(map(_text, content))
        case {"type": "input_image"}:
            return "[image]"
        case dict() if any(field in content for field in _TEXT_FIELDS):
            lines = [str(content[field]).rstrip() for field in _TEXT_FIELDS if content.get(field)]
            return "\n".join([*lines, *_ending(content.get("outcome"))])
    return _json(content)


def _ending(outcome: object) -> list[str]:
    match outcome:
        case {"exit_code": code}:
            return [f"[exit code {code}]"]
        case {"type": kind}:
            return [f"[{kind}]"]
    return []


def _arguments(arguments: Any) -> str:
    """Return a call's arguments one to a line, so that a script is shown without escapes."""
    fields = parse_arguments(arguments) if isinstance(arguments, str) else arguments
    with suppress(RecursionError):
        if isinstance(fields, dict):
            return "\n".join(f"{name}: {_text(value)}" for name, value in fields.items())
    return _text(arguments)


def _json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)
