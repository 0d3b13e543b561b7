"""Shows a diff in a terminal. Whatever a reader could not see in it is spelled out."""

import json
import re
from collections.abc import Iterator

import click

from skillkit.bundle.diff.compare import Diff, FileChange
from skillkit.bundle.frontmatter.header import Value
from skillkit.cli.output import count, styled

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
_ACCESS_COLOURS = {"added": "red", "removed": "green"}  # More access is the risk.
_MARKS = {"added": "+", "removed": "-", "changed": "~"}
_BEYOND_ASCII = re.compile(r"[^\t -~]")
# Variation selectors and Hangul fillers, which show as nothing although they count as printable.
_BLANK = re.compile("[\u034f\u115f\u1160\u3164\uffa0\ufe00-\ufe0d\U000e0100-\U000e01ef]")


def print_diff(diff: Diff, *, old: str, new: str, stat: bool) -> None:
    if diff.identical:
        click.echo(_escaped(f"No differences between {old} and {new}"))
        return
    lines = [_heading(f"Comparing {old} with {new}"), *_summary(diff)]
    if not stat:
        lines += (line for file in diff.files if file.hunks for line in _patch(file))
    click.echo("\n".join(lines))


def _summary(diff: Diff) -> Iterator[str]:
    if diff.metadata:
        yield from ("", _heading("Metadata"))
    for field in diff.metadata:
        yield _escaped(f"  {'.'.join(field.keys)}: {_value(field.old)} -> {_value(field.new)}")
    if diff.access:
        yield from ("", _heading("Requested access"))
    for access in diff.access:
        line = _escaped(f"{_MARKS[access.status]} {access.kind}: {access.value}")
        yield "  " + styled(line, fg=_ACCESS_COLOURS[access.status])
    yield from ("", _heading("Files"))
    for file in diff.files:
        yield "  " + _marked(f"{_MARKS[file.status]} {file.path} ({', '.join(_details(file))})")


def _details(file: FileChange) -> Iterator[str]:
    if file.content == "text":
        yield f"+{file.lines_added:,} -{file.lines_removed:,}" if file.hunks else "empty"
    elif file.content in ("binary", "too-large"):
        yield "binary" if file.content == "binary" else "too large to show"
        yield " -> ".join(count(side.size, "byte") for side in (file.old, file.new) if side)
    if file.line_ends:
        only = "only " if file.content == "line-ends" else ""
        yield f"{only}line ends: {' -> '.join(file.line_ends)}"
    was_executable = bool(file.old and file.old.executable)
    if file.new and file.new.executable != was_executable:
        yield "no longer executable" if was_executable else "now executable"


def _patch(file: FileChange) -> Iterator[str]:
    yield ""
    yield _heading(f"--- a/{file.path}" if file.old else "--- /dev/null")
    yield _heading(f"+++ b/{file.path}" if file.new else "+++ /dev/null")
    for hunk in file.hunks:
        yield from map(_marked, (hunk.heading, *hunk.lines))


def _value(value: "Value | None") -> str:
    return "(none)" if value is None else json.dumps(value, ensure_ascii=False)


def _heading(text: str) -> str:
    return styled(_escaped(text), bold=True)


def _marked(line: str) -> str:
    colour = _COLOURS.get(line[0])
    return styled(_escaped(line), fg=colour) if colour else _escaped(line)


def _escaped(text: str) -> str:
    return _BEYOND_ASCII.sub(_escape, text)


def _escape(match: re.Match[str]) -> str:
    character = match[0]
    is_visible = character.isprintable() and not _BLANK.match(character)
    return character if is_visible else ascii(character)[1:-1]
