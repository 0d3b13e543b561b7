"""Repairs the text of a SKILL.md by the smallest edits, each parsed again before it is kept."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice

import yaml

from skillkit.bundle.findings import InvalidSkillError
from skillkit.bundle.frontmatter.document import Document, read_document
from skillkit.bundle.frontmatter.header import Value, with_value
from skillkit.bundle.frontmatter.quoting import (
    LINE_END,
    as_scalar,
    find_bare_values,
    quote,
    respace,
    unfold,
)
from skillkit.bundle.frontmatter.skill import has_valid_name, usable_name
from skillkit.bundle.names import slug

# Every edit costs a reading of the file, so a hostile one must not ask for thousands.
_MAX_EDITS = 200
_PROSE_KEYS = ("description", "when_to_use", "compatibility", "argument-hint")
_MAP_KEYS = ("metadata", "hooks")
_INDENTED_KEY = re.compile(r"[\r\n]\s+(?:name|description|license|metadata|version|allowed-tools):")
_COMMENT = re.compile(r"(?P<gap>[ \t]+)(?P<text>#[^\r\n]*)")
_REST_OF_LINE = re.compile(r"[ \t]*(?P<comment>#[^\r\n]*)?(?:\r\n|\r|\n)")

Keys = tuple[str, ...]


@dataclass(frozen=True)
class Fix:
    """A repair. `file` is relative to the skill, and `line` is where the fault was."""

    rule: str
    file: str
    line: int | None
    summary: str


@dataclass(frozen=True)
class _Edit:
    """A replacement of a span, which is counted from the start of the frontmatter, with `new`."""

    rule: str
    summary: str
    start: int
    end: int
    new: str
    fields: Value  # The whole frontmatter must parse as this afterwards.


def repair(
    path: str, data: bytes, *, folder_name: str | None, skip: Collection[str] = ()
) -> tuple[bytes, list[Fix]]:
    """Return the repaired file and its fixes. A file that cannot be parsed is left as it was."""
    try:
        document, fixes = _read_respaced(path, data, skip)
    except InvalidSkillError:
        return data, []
    # Edits add and remove lines, so this keeps the original number of each.
    origins = list(range(1, len(LINE_END.findall(document.text)) + 2))
    refused: set[tuple[int, str]] = set()
    for _ in range(_MAX_EDITS):
        edits = _edits(document, folder_name)
        wanted = (e for e in edits if e.rule not in skip and (e.start, e.new) not in refused)
        edit = next(wanted, None)
        if edit is None:
            break
        text = document.text
        start, end = document.header_start + edit.start, document.header_start + edit.end
        edited = text[:start] + edit.new + text[end:]
        if edited != text and (repaired := document.edited(edited, edit.fields)):
            row = len(LINE_END.findall(text, 0, start))
            fixes.append(Fix(edit.rule, path, origins[row], edit.summary))
            growth = len(LINE_END.findall(edit.new)) - len(LINE_END.findall(text, start, end))
            origins[row : row + max(-growth, 0)] = [origins[row]] * growth
            document = repaired
        else:
            refused.add((edit.start, edit.new))
    return document.text.encode(), sorted(fixes, key=lambda fix: fix.line or 0)


def _read_respaced(path: str, data: bytes, skip: Collection[str]) -> tuple[Document, list[Fix]]:
    """Parse the file, first repairing its spacing, since that hides every other fault."""
    try:
        return read_document(path, data), []
    except InvalidSkillError as failure:
        numbers = [f.line for f in failure.findings if f.rule == "bad-spacing" and f.line]
        if not numbers or "bad-spacing" in skip:
            raise
    lines = data.splitlines(keepends=True)
    for number in numbers:
        lines[number - 1] = respace(lines[number - 1].decode()).encode()
    fixes = [Fix("bad-spacing", path, number, "put plain spaces in") for number in numbers]
    return read_document(path, b"".join(lines)), fixes


def _edits(document: Document, folder_name: str | None) -> Iterator[_Edit]:
    yield from _strip_start(document)
    if not document.text.startswith(document.header.text, document.header_start):
        # The nodes' positions are those of the quoted text, so nothing else can be placed yet.
        yield from _quote_bare_values(document)
        return
    yield from _drop_duplicate_keys(document)
    yield from _lowercase_keys(document)
    yield from _quote_cut_values(document)
    yield from _quote_description(document)
    yield from _repair_name(document, folder_name)


def _strip_start(document: Document) -> Iterator[_Edit]:
    lead, offset = document.text[: document.text.index("---")], document.header_start
    marks, fields = len(lead) - len(lead.lstrip("\ufeff")), dict(document.fields)
    if marks:
        summary = "removed the byte order mark"
        yield _Edit("byte-order-mark", summary, -offset, marks - offset, "", fields)
    if len(lead) > marks:
        summary = "removed the blank space before ---"
        yield _Edit("late-frontmatter", summary, marks - offset, len(lead) - offset, "", fields)


def _quote_bare_values(document: Document) -> Iterator[_Edit]:
    source = document.text[document.header_start :]
    rows = len(LINE_END.findall(document.header.text))
    *_, last = islice(LINE_END.finditer(source), rows)
    source = source[: last.end()]
    rules = {finding.line: finding.rule for finding in document.findings}
    for value in find_bare_values(source):
        written = source[value.start : value.end]
        if value.key in _MAP_KEYS or _INDENTED_KEY.search(written):
            continue  # Broken structure, which quotes would only hide.
        rule = rules[document.header_line + len(LINE_END.findall(source, 0, value.start))]
        summary, fields = f"quoted the {value.key}", dict(document.fields)
        yield _Edit(rule, summary, value.start, value.end, value.quoted, fields)


def _drop_duplicate_keys(document: Document) -> Iterator[_Edit]:
    text = document.header.text
    seen = set()
    for keys, key, value in _entries(document):
        written = text[key.start_mark.index : _end_of(value)].rstrip()
        meaning = (keys, value.value if isinstance(value, yaml.ScalarNode) else written)
        start = key.start_mark.index
        rest = _REST_OF_LINE.match(text, start + len(written))
        if meaning in seen and rest:
            if rest["comment"]:
                end = rest.start("comment")
            else:
                start, end = start - key.start_mark.column, rest.end()
            summary = f'removed the repeated "{key.value}"'
            yield _Edit("duplicate-key", summary, start, end, "", dict(document.fields))
        seen.add(meaning)


def _lowercase_keys(document: Document) -> Iterator[_Edit]:
    for key, _ in document.header.entries():
        meant = key.value.lower()
        if meant in ("name", "description") and meant not in document.fields:
            fields = dict(document.fields)
            fields[meant] = fields.pop(key.value)
            start, end = key.start_mark.index, key.end_mark.index
            summary = f'renamed "{key.value}" to "{meant}"'
            yield _Edit(f"missing-{meant}", summary, start, end, meant, fields)


def _quote_cut_values(document: Document) -> Iterator[_Edit]:
    text = document.header.text
    for keys, key, value in _entries(document):
        if not isinstance(value, yaml.ScalarNode) or value.style:
            continue
        comment = _COMMENT.match(text, value.end_mark.index)
        if comment and _is_cut(key.value, value.value, comment):
            start = value.start_mark.index if value.value else comment.start("text")
            end = comment.start("text") + len(comment["text"].rstrip(" \t"))
            whole = (value.value + comment[0]).strip(" \t")
            fields = with_value(document.fields, keys, whole)
            summary = f"quoted the whole {key.value}"
            yield _Edit("cut-at-hash", summary, start, end, quote(text[start:end]), fields)


def _is_cut(key: str, value: str, comment: re.Match[str]) -> bool:
    """Return whether what YAML takes for a comment is surely the rest of the value."""
    set_apart = comment["gap"] != " "
    if comment["text"][1:2].strip():  # As in "#12" or "#general".
        is_prose = key in _PROSE_KEYS or (" " in value and key not in ("name", "allowed-tools"))
        return is_prose and (key == "description" or not set_apart)
    return key == "description" and not set_apart and value[-1:] not in ".!?"


def _quote_description(document: Document) -> Iterator[_Edit]:
    """Quote a description that YAML reads as a list (`[Beta]`) or a map (`Use when: asked`)."""
    _, node = document.header.entry("description") or (None, None)
    if not isinstance(node, yaml.CollectionNode) or not node.value:
        return
    is_sentence = isinstance(node, yaml.MappingNode) and " " in node.value[0][0].value
    if node.flow_style or is_sentence:
        start, end = node.start_mark.index, _end_of(node)
        written = document.header.text[start:end]
        fields = {**document.fields, "description": unfold(written)}
        summary = "quoted the description"
        yield _Edit("invalid-description", summary, start, end, quote(written), fields)


def _repair_name(document: Document, folder_name: str | None) -> Iterator[_Edit]:
    written, text = document.fields.get("name", ""), document.header.text
    if has_valid_name(document):
        return
    if not slug(f"{written} {folder_name or ''}"):
        return
    name = usable_name(document, folder_name)
    new = as_scalar(name)
    if entry := document.header.entry("name"):
        start = entry[1].start_mark.index
        old = text[start : _end_of(entry[1])].rstrip()
        if old.startswith(("'", '"')):
            new = f"{old[0]}{name}{old[0]}"
        end, new = start + len(old), new if old else f" {new}"
    elif document.header.root and not get_close_matches("name", document.fields, cutoff=0.75):
        start = end = 0
        indent = " " * document.header.root.start_mark.column
        new = f"{LINE_END.findall(text)[0]}{indent}name: {new}"
    else:
        return
    rule = "invalid-name" if written else "missing-name"
    fields = {**document.fields, "name": name}
    yield _Edit(rule, f"set the name to {name}", start, end, new, fields)


def _entries(document: Document, *keys: str) -> Iterator[tuple[Keys, yaml.Node, yaml.Node]]:
    """Yield every entry of the frontmatter and of the maps within it, with its path of keys."""
    for key, value in document.header.entries(*keys):
        yield (*keys, key.value), key, value
        if isinstance(value, yaml.MappingNode) and document.key(*keys, key.value) is key:
            yield from _entries(document, *keys, key.value)


def _end_of(node: yaml.Node) -> int:
    """Return where a node's text ends. A block's own mark lies past the comments after it."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return int(node.end_mark.index)
