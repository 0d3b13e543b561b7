"""Finds the values that YAML cannot read because their author took them for plain text."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import yaml

from skillkit.bundle.header import parse_header

LINE_END = re.compile(r"\r\n|\r|\n")

_LINE = re.compile(r"(?P<indent> *)(?P<content>[^\r\n]*)(?:\r\n|\r|\n|\Z)")
_KEY = re.compile(r"(?P<key>\w[\w.-]*):[ \t]+(?=[^\s#])")
_BLOCK_SCALAR = re.compile(r"[|>][-+\d]*[ \t]*(?:#.*)?")


@dataclass(frozen=True)
class BareValue:
    """A value that needs quotes: what it says, and its span in the frontmatter."""

    key: str
    text: str
    start: int
    end: int


def find_bare_values(header: str) -> list[BareValue]:
    """Every `key: value`, at any depth, that is not YAML when taken alone."""
    found = []
    for key, end in _inline_entries(header):
        source = header[key.end() : end]
        lines = LINE_END.split(source)
        if not _BLOCK_SCALAR.fullmatch(lines[0]) and not _is_yaml(header[key.start() : end]):
            text = " ".join(filter(None, map(str.strip, lines)))
            found.append(BareValue(key["key"], _without_outer_quotes(text), key.end(), end))
    return found


def quote_values(header: str, values: Sequence[BareValue]) -> str:
    """`header` with the values quoted, and every key still on the line where it was."""
    pieces, position = [], 0
    for value in values:
        line_ends = LINE_END.findall(header, value.start, value.end)
        quoted = json.dumps(value.text, ensure_ascii=False)
        pieces += [header[position : value.start], quoted, *line_ends]
        position = value.end
    return "".join([*pieces, header[position:]])


def _inline_entries(header: str) -> Iterator[tuple[re.Match[str], int]]:
    """Each key with a value on its line, and where that value's more indented lines end."""
    key, indent, end = None, 0, 0
    for line in _LINE.finditer(header):
        content = line["content"].rstrip()
        if not content or content.startswith("#"):
            continue
        if key is None or len(line["indent"]) <= indent:
            if key:
                yield key, end
            key, indent = _KEY.match(header, *line.span("content")), len(line["indent"])
        end = line.start("content") + len(content)
    if key:
        yield key, end


def _is_yaml(text: str) -> bool:
    try:
        parse_header(text)
    except yaml.YAMLError:
        return False
    return True


def _without_outer_quotes(text: str) -> str:
    """`'it's here'` was meant as quoted text; its fault is the quote inside."""
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text
