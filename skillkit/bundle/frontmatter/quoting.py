"""Finds and corrects the missing quotes and wrong spacing that make frontmatter invalid YAML."""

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
_NEEDS_ESCAPE = re.compile(r'["\\\x00-\x08\x0b\x0c\x0e-\x1f]')
_AFTER_KEY = re.compile(r"^(?P<key>[A-Za-z][\w-]*:)(?=[^\s/])|^(?P<nested>\s*[\w-]+:)\xa0+ *")
_INDENT = re.compile(r"^[ \t\xa0]+")
_OPENS_A_BLOCK = re.compile(r":\s*(?:[|>][-+]?\s*)?$")


@dataclass(frozen=True)
class BareValue:
    """A value that needs quotes, with its text, its quoted form and its span in the frontmatter."""

    key: str
    text: str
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
        if not _BLOCK_SCALAR.fullmatch(lines[0]) and not _is_yaml(entry):
            if key["key"] != "description":
                source = _TRAILING_COMMENT.sub("", source)
            text = _without_outer_quotes(source)
            span = key.end(), key.end() + len(source)
            found.append(BareValue(key["key"], unfold(text), quote(text), *span))
    return found


def quote_values(header: str, values: Sequence[BareValue]) -> str:
    """Return `header` with the values quoted, and every key still on the line where it was."""
    pieces, position = [], 0
    for value in values:
        pieces += [header[position : value.start], value.quoted]
        position = value.end
    return "".join([*pieces, header[position:]])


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


def find_bad_spacing(header: str) -> Iterator[tuple[int, str]]:
    """Yield the line, counted from 0, and the cause of each fault that `respace` corrects."""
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


def _is_yaml(text: str) -> bool:
    try:
        parse_header(text)
    except yaml.YAMLError:
        return False
    return True


def _without_outer_quotes(text: str) -> str:
    """Strip the quotes that were meant to enclose a value: `'it's here'`, but not `"a" or "b"`."""
    mark, inner = text[:1], text[1:-1]
    if len(text) < 2 or mark not in "'\"" or text[-1] != mark:
        return text
    closes_early = re.match(rf"[^{mark}]*[^\s{mark}\\]{mark}(?!\w)", inner)
    return text if closes_early and inner.count(mark) % 2 == 0 else inner
