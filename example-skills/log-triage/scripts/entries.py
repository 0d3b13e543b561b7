"""Turn the lines of a log into entries, each with a level, a time and a message."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

ERRORS = {"ERROR", "ERR", "FATAL", "CRITICAL", "CRIT", "SEVERE", "PANIC", "ALERT", "EMERG"}
WARNINGS = {"WARNING", "WARN"}
LEVELS = "|".join(sorted(ERRORS | WARNINGS | {"INFO", "NOTICE", "DEBUG", "TRACE", "LOG"}))
# In lower case a level counts only where it is marked as one, unlike in "no error found".
LEVEL = re.compile(
    rf"\b({LEVELS})\b|(?i:level=\"?({LEVELS})\b|[\[:]({LEVELS}) *\]|\b({LEVELS})[:\t])"
)
TIME = re.compile(
    r"\d{4}[-/]\d\d[-/]\d\d[T\s]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
    r"|\d\d/[A-Z][a-z]{2}/\d{4}:\d\d:\d\d:\d\d(?: [+-]\d{4})?"
    r"|[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d"
)
EXCEPTION = re.compile(r"(?:Caused by: )?([\w.$]+(?:Error|Exception)|Exception)(?::|$)")
TRACEBACK = "Traceback (most recent call last):"
CHAINED = ("During handling of the above exception", "The above exception was")
COLOUR = re.compile(r"\x1b\[[\d;]*m")
# The numbers that pino and Bunyan write.
NUMBERED_LEVELS = {"40": "WARN", "50": "ERROR", "60": "FATAL"}


@dataclass
class Entry:
    line: int
    text: str
    time: str
    level: str
    message: str
    exception: str = ""


def parse_json(number: int, text: str) -> Entry:
    record = json.loads(text)

    def field(*names: str) -> str:
        return next((str(record[name]) for name in names if name in record), "")

    level = field("level", "severity", "levelname", "log.level").upper()
    time = field("time", "timestamp", "@timestamp", "ts", "asctime")
    message = field("message", "msg", "event", "error") or text
    return Entry(number, text, time, NUMBERED_LEVELS.get(level, level), message)


def parse(number: int, text: str) -> Entry:
    if text.startswith("{"):
        with suppress(ValueError, RecursionError):
            return parse_json(number, text)
    time, level = TIME.search(text), LEVEL.search(text)
    message = text.replace(time[0], "", 1) if time else text
    name = "".join(level.groups("")).upper() if level else ""
    return Entry(number, text, time[0] if time else "", name, message)


def read_entries(lines: Iterable[str]) -> Iterator[Entry]:
    """Yield the log's entries, folding each stack trace into the entry that it follows."""
    entry = None
    chained = False
    for number, line in enumerate(lines, 1):
        text = COLOUR.sub("", line).rstrip()
        if not text:
            continue
        following = parse(number, text)
        if text == TRACEBACK:
            # A traceback that no logged problem introduces is a crash in its own right.
            if entry and entry.level in ERRORS | WARNINGS and (chained or not entry.exception):
                chained = False
                continue
            following = Entry(number, text, "", "ERROR", "Traceback")
        elif entry and entry.level and absorb(entry, following):
            chained = text.startswith(CHAINED)
            continue
        if entry:
            yield entry
        entry = following
    if entry:
        yield entry


def absorb(entry: Entry, following: Entry) -> bool:
    """Take the following line into `entry` if it is part of it, and say whether it was."""
    text = following.text
    if exception := EXCEPTION.match(text):
        entry.exception = exception[1]
        return True
    if text.startswith("{"):
        return False
    if text[0].isspace():
        return not following.time
    return not following.level and not following.time
