"""Prints for the commands: results go to stdout, and everything else to stderr."""

import io
import json
import os
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import click

from skillkit.text import count as count
from skillkit.text import printable as printable

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")

# Windows would give a pipe or a file CRLF, and a code page that lacks most characters.
for _stream in (sys.stdout, sys.stderr):
    if os.name == "nt" and isinstance(_stream, io.TextIOWrapper):
        _stream.reconfigure(encoding="utf-8", errors=_stream.errors, newline="\n")


def one_line(text: str) -> str:
    return " ".join(text.split())


def styled(text: str, **style: Any) -> str:
    """Return `text` made printable, in the given `click.style` unless NO_COLOR is set."""
    safe = printable(text)
    return click.style(safe, **style) if style and not os.environ.get("NO_COLOR") else safe


def result(text: str = "", **style: Any) -> None:
    click.echo(styled(text, **style))


def note(text: str = "", **style: Any) -> None:
    click.echo(styled(text, **style), err=True)


def note_at_exit(text: str, **style: Any) -> None:
    """Print a note when the command ends, after any error, which should be read first."""
    click.get_current_context().find_root().call_on_close(lambda: note(text, **style))


def warn(text: str) -> None:
    click.echo(styled("warning: ", fg="yellow", bold=True) + printable(text), err=True)


def warn_all(texts: Iterable[str]) -> None:
    for text in texts:
        warn(text)


def error(text: str) -> None:
    click.echo(styled("error: ", fg="red", bold=True) + printable(text), err=True)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns, one line to a row and never wrapped, so that `grep` and `cut` work."""
    table = [[printable(one_line(str(cell))) for cell in row] for row in [headings, *rows]]
    widths = [max(map(_width, column)) for column in zip(*table, strict=True)]
    heading, *lines = ("  ".join(map(_padded, row, widths)).rstrip() for row in table)
    result(heading, bold=True)
    for line in lines:
        result(line)


def _padded(text: str, width: int) -> str:
    return text + " " * (width - _width(text))


def _width(text: str) -> int:
    """Return how many columns a text takes: two for a Chinese character, and none for an accent."""
    if text.isascii():
        return len(text)
    spacing = (each for each in text if unicodedata.category(each) != "Mn")
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in spacing)
