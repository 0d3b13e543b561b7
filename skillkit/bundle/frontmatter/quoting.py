"""Finds the values that YAML cannot read because their author took them for plain text."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import yaml

from skillkit.bundle.frontmatter.header import parse_header

LINE_END = re.compile(r"\r\n|\r|\n")

_LINE = re.compile(r"(?P<indent> *)(?P<content>[^\r\n]*)(?:\r\n|\r|\n|\Z)")
_KEY = re.compile(r"(?P<key>\w[\w.-]*):[ \t]+(?=[^\s#])")
_TEXT_BELOW_KEY = re.compile(r"(?P<key>description):[ \t]*[\r\n]+ +(?=[^\s#])")
_TRAILING_COMMENT = re.compile(r"(?<![ \t])[ \t]+# [^\r\n]*\Z")
_BLOCK_SCALAR = re.compile(r"[|>][-+\d]*[ \t]*(?:#.*)?")


@dataclass(frozen=True)
class BareValue:
    """A value that needs quotes: what it says, that in quotes, and its span in the frontmatter."""

    key: str
    text: str
    quoted: str
    start: int
    end: int


def find_bare_values(header: str) -> list[BareValue]:
    """Every `key: value`, at any depth, that is not YAML when taken alone."""
    found = []
    for key, end, following in _inline_entries(header):
        source = header[key.end() : end]
        lines = LINE_END.split(source)
        # With the comments that follow: inside quotes, a line that starts with # is text.
        entry = header[key.start() : following]
        if not _BLOCK_SCALAR.fullmatch(lines[0]) and not _is_yaml(entry):
            if key["key"] != "description":
                source = _TRAILING_COMMENT.sub("", source)
            text = _without_outer_quotes(source)
            span = key.end(), key.end() + len(source)
            found.append(BareValue(key["key"], unfold(text), quote(text), *span))
    return found


def quote_values(header: str, values: Sequence[BareValue]) -> str:
    """`header` with the values quoted, and every key still on the line where it was."""
    pieces, position = [], 0
    for value in values:
        pieces += [header[position : value.start], value.quoted]
        position = value.end
    return "".join([*pieces, header[position:]])


def quote(text: str) -> str:
    """Plain text in the quotes that need the fewest escapes, on the lines that it had."""
    if ('"' in text or "\\" in text) and "'" not in text and unfold(text).isprintable():
        return f"'{text}'"
    return '"' + re.sub(r'["\\\x00-\x08\x0b\x0c\x0e-\x1f]', _escape, text) + '"'


def as_scalar(name: str) -> str:
    """A skill's name, quoted if other readers of YAML would take it for a number or the like."""
    return yaml.safe_dump(name).partition("\n")[0]


def unfold(text: str) -> str:
    """Text that runs over several lines, as one."""
    return " ".join(filter(None, map(str.strip, LINE_END.split(text))))


def _escape(character: re.Match[str]) -> str:
    return json.dumps(character[0])[1:-1]


def _inline_entries(header: str) -> Iterator[tuple[re.Match[str], int, int]]:
    """Each key with a value on its line, where that value ends, and where the next entry starts."""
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


def _is_yaml(text: str) -> bool:
    try:
        parse_header(text)
    except yaml.YAMLError:
        return False
    return True


def _without_outer_quotes(text: str) -> str:
    """`'it's here'` was meant as quoted text; `"this" or "that"` was not."""
    mark, inner = text[:1], text[1:-1]
    if len(text) < 2 or mark not in "'\"" or text[-1] != mark:
        return text
    closes_early = re.match(rf"[^{mark}]*[^\s{mark}\\]{mark}(?!\w)", inner)
    return text if closes_early and inner.count(mark) % 2 == 0 else inner


_AFTER_KEY = re.compile(r"^(?P<key>[A-Za-z][\w-]*:)(?=[^\s/])|^(?P<nested>\s*[\w-]+:)\xa0+ *")
_INDENT = re.compile(r"^[ \t\xa0]+")
_OPENS_A_BLOCK = re.compile(r":\s*(?:[|>][-+]?\s*)?$")


def find_bad_spacing(header: str) -> Iterator[tuple[int, str]]:
    """The line, from 0, and the cause of each fault that `respace` mends."""
    in_block = False
    for row, line in enumerate(LINE_END.split(header)):
        indent = "".join(_INDENT.findall(line))
        if not line.strip():
            continue
        if not indent:
            in_block = bool(_OPENS_A_BLOCK.search(line))
        if indent.strip(" ") and not in_block:
            continue  # It may not have been meant to be indented at all.
        if "\t" in indent:
            yield row, "this line is indented with a tab"
        elif "\xa0" in indent or ((key := _AFTER_KEY.match(line)) and key["nested"]):
            yield row, "this line has a no-break space (U+00A0) in place of a space"
        elif key:
            yield row, f'there is no space after "{key["key"]}"'


def respace(line: str) -> str:
    line = _INDENT.sub(lambda indent: indent[0].replace("\t", "  ").replace("\xa0", " "), line)
    return _AFTER_KEY.sub(r"\g<key>\g<nested> ", line)
