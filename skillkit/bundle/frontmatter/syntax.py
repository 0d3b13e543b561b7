"""The repairs of frontmatter that YAML cannot read. Each takes its text and yields edits."""

import re
from collections.abc import Iterator

from skillkit.bundle.frontmatter.edits import Edit, Fault
from skillkit.bundle.frontmatter.quoting import (
    LINE_END,
    PROSE_KEYS,
    find_bare_values,
    is_yaml_map,
)

_LINE = re.compile(r"(?P<indent>[^\S\r\n]*)(?P<content>[^\r\n]*)(?:\r\n|\r|\n|\Z)")
_ENTRY = re.compile(r"(?P<key>[A-Za-z_][A-Za-z0-9_.-]*)(?P<colon> *[:\uff1a](?!/)\s*)(?P<value>.*)")
# A line that starts like this is never taken for prose: it might be a key that asks for access.
_NOT_PROSE = re.compile(r"""#|---|[&!?]|<<|\*\S+\s+:|(["']).*\1\s*:|[a-z_-]+\s+:""")
_BLOCK_SCALAR = re.compile(r"[|>][-+]?\s*")
_MAP_KEYS = ("metadata", "hooks")
_INDENTED_KEY = re.compile(
    r"[\r\n][ \t]+(?:name|description|license|metadata|version|allowed-tools):"
)
_WRAPPED = Fault(
    "wrapped-value",
    "indented the rest of the value",
    "a value goes on in a line that is not indented, so YAML cannot read it",
    "Indent each of its lines after the first.",
)


def indent_wrapped_lines(header: str) -> Iterator[Edit]:
    """Indent the lines of a description, or other prose, that go on at the left margin."""
    for first, *rest in _prose_entries(header):
        while rest and (not rest[-1]["content"] or _ENTRY.match(rest[-1]["content"])):
            rest.pop()  # "Author: Ann" at the end is more likely a key than a sentence.
        loose = [line for line in rest if line["content"] and not line["indent"].startswith(" ")]
        if loose and not is_yaml_map(header[first.start() : rest[-1].end()]):
            indent = next((line["indent"] for line in rest if line["indent"][:1] == " "), "  ")
            start, end = loose[0].start(), loose[-1].end()
            new = re.sub(r"(?<![^\r\n])(?! )[^\S\r\n]*(?=\S)", indent, header[start:end])
            yield Edit(_WRAPPED, start, end, new)


def put_plain_spaces(header: str) -> Iterator[Edit]:
    """Put plain spaces in indentation, and a plain colon and space after each key."""
    text_below: int | None = None  # Lines that are indented further than this belong to a value.
    in_block = False
    for line in _LINE.finditer(header):
        indent, content = line["indent"], line["content"]
        if not content or content.startswith("#"):
            continue
        spaces = "".join("  " if each in "\t\u3000" else " " for each in indent)
        is_text = text_below is not None and len(spaces) > text_below
        entry = None if is_text else _ENTRY.match(content)
        # After the spaces that indent it, a text may have what it likes.
        if indent != spaces and in_block and not (is_text and indent.startswith(" ")):
            cause = f"this line is indented with {_name_of(indent)}"
            yield Edit(_bad_spacing(cause), *line.span("indent"), spaces)
        if is_text:
            continue
        value = entry["value"].strip() if entry else ""
        text_below = len(spaces) if entry and (value or entry["key"] in PROSE_KEYS) else None
        if not indent:
            in_block = not value or bool(_BLOCK_SCALAR.fullmatch(value))
        if entry and (fault := _colon_fault(entry["key"], entry["colon"], value)):
            start, end = (line.start("content") + offset for offset in entry.span("colon"))
            yield Edit(fault, start, end, ": " if value else ":")


def quote_bare_values(header: str) -> Iterator[Edit]:
    """Quote each value that has punctuation which YAML takes for its own."""
    for value in find_bare_values(header):
        written = header[value.start : value.end]
        if written[0] in "'\"":
            rule, cause = "unquoted-value", "has quotes that do not enclose it properly"
        elif written[0] in "[]{}*&!|>%@`,?-":
            rule, cause = "unquoted-value", f'starts with "{written[0]}"'
        elif ": " in f"{' '.join(LINE_END.split(written))} ":
            rule, cause = "unquoted-colon", 'contains ": "'
        else:
            rule, cause = "unquoted-value", "contains characters that need quotes"
        message = f"the {value.key} {cause}, so YAML cannot read it"
        # Quotes would only hide a broken structure.
        certain = value.key not in _MAP_KEYS and not _INDENTED_KEY.search(written)
        fault = Fault(rule, f"quoted the {value.key}", message, "Quote the whole value.", certain)
        yield Edit(fault, value.start, value.end, value.quoted)


def _prose_entries(header: str) -> Iterator[list[re.Match[str]]]:
    """Yield the lines from each key whose value is prose to where that value must have ended."""
    lines: list[re.Match[str]] = []
    has_paragraphs = False
    for line in _LINE.finditer(header):
        content = line["content"]
        entry = None if line["indent"] else _ENTRY.match(content)
        is_key = entry and (entry["key"].islower() or entry["key"].lower() in ("name", *PROSE_KEYS))
        # After a gap or a heading, this may be the body of a file that lacks its closing fence.
        after_gap = lines and not lines[-1]["content"] and not has_paragraphs
        if is_key or (content and not line["indent"] and (after_gap or _NOT_PROSE.match(content))):
            if lines:
                yield lines
            lines = [line] if entry and entry["key"].lower() in PROSE_KEYS else []
            has_paragraphs = bool(entry and _BLOCK_SCALAR.fullmatch(entry["value"]))
        elif lines:
            lines.append(line)
    if lines:
        yield lines


def _colon_fault(key: str, colon: str, value: str) -> Fault | None:
    if "\uff1a" in colon:
        return _bad_spacing(f'the colon after "{key}" is a full-width one (U+FF1A)')
    gap = colon.partition(":")[2]
    if gap[:1].strip(" \t"):
        return _bad_spacing(f"this line has {_name_of(gap)} in place of a space")
    return _bad_spacing(f'there is no space after "{key}:"') if value and not gap else None


def _name_of(spaces: str) -> str:
    odd = spaces.lstrip(" ")[0]
    names = {"\t": "a tab", "\xa0": "a no-break space (U+00A0)"}
    return names.get(odd, f"the character U+{ord(odd):04X}")


def _bad_spacing(cause: str) -> Fault:
    message = f"the frontmatter is not valid YAML: {cause}"
    remedy = 'Write "key: value", and indent with plain spaces.'
    return Fault("bad-spacing", "put plain spaces in", message, remedy)
