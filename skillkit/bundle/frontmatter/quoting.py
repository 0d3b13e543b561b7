"""Finds the values that YAML cannot read without quotes, and quotes text."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

import yaml

from skillkit.bundle.frontmatter.header import parse_header

LINE_END = re.compile(r"\r\n|\r|\n")
COMMENT = re.compile(r"(?P<gap>[ \t]+)(?P<text>#[^\r\n]*)")
PROSE_KEYS = ("description", "when_to_use", "compatibility", "argument-hint")

_LINE = re.compile(r"(?P<indent> *)(?P<content>[^\r\n]*)(?:\r\n|\r|\n|\Z)")
_KEY = re.compile(r"(?P<key>\w[\w.-]*):[ \t]+(?=[^\s#])")
_TEXT_BELOW_KEY = re.compile(r"(?P<key>[Dd]escription):[ \t]*[\r\n]+ +(?=[^\s#])")
_TRAILING_COMMENT = re.compile(r"(?<![ \t])[ \t]+# [^\r\n]*\Z")
_BLOCK_SCALAR = re.compile(r"[|>][-+\d]*[ \t]*(?:#.*)?")
_NEEDS_ESCAPE = re.compile(r'["\\\x00-\x08\x0b\x0c\x0e-\x1f]')
# Editors and keyboards differ in which way they turn the quotes, and often leave one straight.
_CURLY_QUOTED = re.compile(
    r'["\u201c-\u201e][^\u201c-\u201e]+[\u201c\u201d]|[\u201c-\u201e][^"\u201c-\u201e]+"'
    r"|\u2018[^\u2018]+\u2019"
)


@dataclass(frozen=True)
class BareValue:
    """A value that needs quotes, with its quoted form and its span in the frontmatter."""

    key: str
    quoted: str
    start: int
    end: int


def find_bare_values(header: str) -> list[BareValue]:
    """Return every `key: value`, at any depth, that is not valid YAML when taken alone."""
    found = []
    for key, end, following in _inline_entries(header):
        source = header[key.end() : end]
        lines = LINE_END.split(source)
        # With the comments that follow: inside quotes, a line that starts with # is text.
        entry = header[key.start() : following]
        if not _BLOCK_SCALAR.fullmatch(lines[0]) and not is_yaml_map(entry):
            if key["key"].lower() != "description":
                source = _TRAILING_COMMENT.sub("", source)
            text = _without_outer_quotes(source)
            span = key.end(), key.end() + len(source)
            found.append(BareValue(key["key"], quote(text), *span))
    return found


def quote(text: str) -> str:
    """Put plain text in the quotes that need the fewest escapes, keeping its line breaks."""
    if ('"' in text or "\\" in text) and "'" not in text and unfold(text).isprintable():
        return f"'{text}'"
    return '"' + _NEEDS_ESCAPE.sub(lambda match: json.dumps(match[0])[1:-1], text) + '"'


def as_scalar(name: str) -> str:
    """Return a skill's name, quoted if other parsers would take it for a number or the like."""
    return yaml.safe_dump(name, allow_unicode=True).partition("\n")[0]


def unfold(text: str) -> str:
    """Join the lines of a text with spaces."""
    return " ".join(filter(None, map(str.strip, LINE_END.split(text))))


def line_at(text: str, offset: int) -> int:
    """Return the line, counted from 1, of a place in a text with line ends of any kind."""
    returns = text.count("\r", 0, offset)
    return 1 + text.count("\n", 0, offset) + (returns and returns - text.count("\r\n", 0, offset))


def in_curly_quotes(text: str) -> bool:
    """Return whether one pair of curly quotes encloses the whole of `text`."""
    return _CURLY_QUOTED.fullmatch(text) is not None


def is_yaml_map(text: str) -> bool:
    try:
        return bool(parse_header(text).fields)
    except yaml.YAMLError:
        return False


def _inline_entries(header: str) -> Iterator[tuple[re.Match[str], int, int]]:
    """Yield each key that has an inline value, with the value's end and the next entry's start."""
    key, indent, end = None, 0, 0
    for line in _LINE.finditer(header):
        content = line["content"].rstrip()
        if not content or content.startswith("#"):
            continue
        if key is None or len(line["indent"]) <= indent:
            if key:
                yield key, end, line.start()
            start, stop = line.span("content")
            key = _KEY.match(header, start, stop) or _TEXT_BELOW_KEY.match(header, start)
            indent = len(line["indent"])
        end = line.start("content") + len(content)
    if key:
        yield key, end, len(header)


def _without_outer_quotes(text: str) -> str:
    """Strip the quotes that were meant to enclose a value: `'it's here'`, but not `"a" or "b"`."""
    mark, inner = text[:1], text[1:-1]
    if in_curly_quotes(text):
        return inner
    if len(text) < 2 or mark not in "'\"" or text[-1] != mark:
        return text
    closes_early = re.match(rf"[^{mark}]*[^\s{mark}\\]{mark}(?!\w)", inner)
    return text if closes_early and inner.count(mark) % 2 == 0 else inner
