#!/usr/bin/env python3
"""Group a log's errors into patterns, ranked by count, in one pass over the file."""

from __future__ import annotations

import argparse
import gzip
import json
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from typing import TextIO

from entries import ERRORS, WARNINGS, Entry, parse, read_entries

LONGEST_LINE = 16_000
LONGEST_SHOWN = 300
MOST_PATTERNS = 20_000
VARIABLE = re.compile(
    # A status code and logfmt's message say what went wrong, so they are not masked.
    r"""(?P<kept>(?:HTTP(?:/[\d.]+"?)?|\bstatus)[ =:]+\d{3}\b|\b(?:msg|message|err|error)=")"""
    r"""|(?P<text>(?<![\w"])"(?![A-Z]+ /)[^"\s][^"]*"|(?<!\w)'[^']*'(?!\w))"""
    r"|(?P<id>\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b|\b0x[0-9a-fA-F]+\b)"
    r"|(?P<ip>\b\d{1,3}(?:\.\d{1,3}){3}\b)"
    r"|(?P<email>(?<![\w.+-])[\w.+-]+@[\w.-]+)"
    # Hashes share a mask with numbers because some hashes have only digits.
    r"|(?P<n>(?<![^\W_])(?=[a-fA-F]*\d)[0-9a-fA-F]{6,}\b|\d+(?:\.\d+)?)"
)


@dataclass(frozen=True)
class Sighting:
    line: int
    time: str


@dataclass
class Pattern:
    pattern: str
    level: str
    count: int
    first: Sighting
    last: Sighting
    example: str


@dataclass
class Summary:
    matched: int = 0
    ungrouped: int = 0
    patterns: list[Pattern] = field(default_factory=list)


def open_log(name: str) -> TextIO:
    if name.endswith(".gz"):
        return gzip.open(name, "rt", encoding="utf-8", errors="replace")
    source = sys.stdin.fileno() if name == "-" else name
    return open(source, encoding="utf-8", errors="replace")  # noqa: PTH123


def read_lines(log: TextIO) -> Iterator[str]:
    while start := log.readline(LONGEST_LINE):
        if start.startswith("\ufffd\ufffd") and "\0" in start:
            raise OSError("it is UTF-16; convert it with `iconv -f utf-16 -t utf-8`")
        rest = start
        while rest and not rest.endswith("\n"):
            rest = log.readline(LONGEST_LINE)
        yield start.lstrip("\ufeff")  # Joined logs have a byte order mark for each file.


def pattern_of(entry: Entry) -> str:
    masked = VARIABLE.sub(lambda match: match["kept"] or f"<{match.lastgroup}>", entry.message)
    pattern = " ".join(masked.replace("[]", "").split())[:LONGEST_SHOWN]
    return f"{pattern} [{entry.exception[-LONGEST_SHOWN:]}]" if entry.exception else pattern


def summarise(entries: Iterable[Entry]) -> Summary:
    summary = Summary()
    patterns: dict[tuple[str, str], Pattern] = {}
    for entry in entries:
        summary.matched += 1
        text, seen = pattern_of(entry), Sighting(entry.line, entry.time)
        if pattern := patterns.get((entry.level, text)):
            pattern.count += 1
            pattern.last = seen
        elif len(patterns) < MOST_PATTERNS:
            example = entry.text[:LONGEST_SHOWN]
            patterns[entry.level, text] = Pattern(text, entry.level, 1, seen, seen, example)
        else:
            summary.ungrouped += 1
    summary.patterns = sorted(patterns.values(), key=lambda pattern: -pattern.count)
    return summary


def describe(summary: Summary, top: int) -> Iterator[str]:
    if not summary.matched:
        yield "No entries matched. If this log marks errors in its own way, pass --match REGEX."
        return
    yield f"Entries: {summary.matched:,}. Patterns: {len(summary.patterns):,}."
    if summary.ungrouped:
        yield f"Entries past the limit on patterns: {summary.ungrouped:,}. Narrow with --match."
    for rank, pattern in enumerate(summary.patterns[:top], 1):
        yield ""
        share = pattern.count / summary.matched
        yield f"{rank}. {pattern.count:,} ({share:.1%})  {pattern.pattern}"
        yield f"   first:   line {pattern.first.line}  {pattern.first.time}".rstrip()
        yield f"   last:    line {pattern.last.line}  {pattern.last.time}".rstrip()
        yield f"   example: {pattern.example}"
    if len(summary.patterns) > top:
        yield ""
        yield f"Patterns not shown: {len(summary.patterns) - top:,}. Raise --top to see them."


def regular_expression(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"not a regular expression: {error}") from error


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", help="a log file, a .gz of one, or - for standard input")
    parser.add_argument("--top", type=int, default=10, metavar="N", help="default: %(default)s")
    parser.add_argument("--json", action="store_true", help="print every pattern as JSON")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--warnings", action="store_true", help="count warnings too")
    choice.add_argument(
        "--match", type=regular_expression, metavar="REGEX", help="pick lines by this, not by level"
    )
    arguments = parser.parse_args()
    if arguments.top < 1:
        parser.error("--top must be 1 or more")
    return arguments


def select(lines: Iterable[str], arguments: argparse.Namespace) -> Iterator[Entry]:
    if arguments.match:
        numbered = enumerate(map(str.rstrip, lines), 1)
        return (parse(number, text) for number, text in numbered if arguments.match.search(text))
    levels = ERRORS | WARNINGS if arguments.warnings else ERRORS
    return (entry for entry in read_entries(lines) if entry.level in levels)


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    arguments = parse_arguments()
    try:
        with open_log(arguments.log) as log:
            summary = summarise(select(read_lines(log), arguments))
    except (OSError, EOFError, zlib.error) as error:
        sys.exit(f"Cannot read {arguments.log}: {error}. Pass a UTF-8 log, or a whole .gz of one.")
    if arguments.json:
        print(json.dumps(asdict(summary), indent=2))
        return
    for line in describe(summary, arguments.top):
        # A log can hold terminal control codes.
        print("".join(char if char.isprintable() else " " for char in line))


if __name__ == "__main__":
    main()
