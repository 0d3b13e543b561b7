"""Repairs the text of a SKILL.md: as the lenient reader does, and in what only `--fix` changes."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial

import yaml

from skillkit.bundle.findings import InvalidSkillError
from skillkit.bundle.frontmatter import values
from skillkit.bundle.frontmatter.document import read_document
from skillkit.bundle.frontmatter.edits import Edit, Fault
from skillkit.bundle.frontmatter.header import Header, Keys, end_of
from skillkit.bundle.frontmatter.quoting import LINE_END, as_scalar, quote
from skillkit.bundle.frontmatter.repairs import VALUE_REPAIRS, ValueRepair
from skillkit.bundle.frontmatter.skill import has_valid_name, metadata_of, text_of
from skillkit.bundle.names import slug

# Capitals in any other key may be all that keeps an agent from acting on it.
_HARMLESS_KEYS = ("license", "compatibility", "metadata", "version")
_REST_OF_LINE = re.compile(r"[ \t]*(?P<comment>#[^\r\n]*)?(?:\r\n|\r|\n)")


@dataclass(frozen=True)
class Fix:
    """A repair. `file` is relative to the skill, and `line` is where the fault was."""

    rule: str
    file: str
    line: int | None
    summary: str


def repair(
    path: str, data: bytes, *, folder_name: str | None, skip: Collection[str] = ()
) -> tuple[bytes, list[Fix]]:
    """Return the repaired file and its fixes. One whose meaning is in doubt stays as it was."""
    repairs: list[ValueRepair] = [
        *VALUE_REPAIRS,
        partial(values.lowercase_keys, known=_HARMLESS_KEYS),
        _join_metadata_lists,
        partial(_repair_name, folder_name),
        _drop_duplicate_keys,
    ]
    try:
        document = read_document(path, data, repairs=repairs, skip=skip)
    except InvalidSkillError:
        return data, []
    if any(fault.rule in skip or not fault.certain for _, fault in document.faults):
        return data, []
    fixes = [Fix(fault.rule, path, max(line, 1), fault.summary) for line, fault in document.faults]
    text = document.header.text.join(document.around_header)
    return text.encode(), sorted(fixes, key=lambda fix: fix.line or 0)


def _drop_duplicate_keys(header: Header) -> Iterator[Edit]:
    seen = set()
    for keys, key, value in _entries(header):
        written = header.text[key.start_mark.index : end_of(value)].rstrip()
        meaning = (keys, value.value if isinstance(value, yaml.ScalarNode) else written)
        start = key.start_mark.index
        rest = _REST_OF_LINE.match(header.text, start + len(written))
        if meaning in seen and rest:
            if rest["comment"]:
                end = rest.start("comment")
            else:
                start, end = start - key.start_mark.column, rest.end()
            fault = Fault("duplicate-key", f'removed the repeated "{key.value}"')
            yield Edit(fault, start, end, "")
        seen.add(meaning)


def _join_metadata_lists(header: Header) -> Iterator[Edit]:
    texts = metadata_of(header.fields)
    for key, node in header.entries("metadata"):
        if isinstance(node, yaml.SequenceNode) and key.value in texts:
            start, end, text = key.end_mark.index, end_of(node), texts[key.value]
            if header.text.count("#", start, end) == text.count("#"):  # No comment is lost.
                fault = Fault("invalid-field", f"wrote metadata.{key.value} as one text")
                yield Edit(fault, start, end, f": {quote(text)}", {("metadata", key.value): text})


def _repair_name(folder_name: str | None, header: Header) -> Iterator[Edit]:
    written, text = header.fields.get("name", ""), header.text
    name = slug(text_of(header, "name")) or slug(folder_name or "")
    if has_valid_name(header) or not name:
        return
    new = as_scalar(name)
    if entry := header.entry("name"):
        start = entry[1].start_mark.index
        old = text[start : end_of(entry[1])].rstrip(" \t\r\n")
        if old.startswith(("'", '"')):
            new = f"{old[0]}{name}{old[0]}"
        end, new = start + len(old), new if old else f" {new}"
    elif header.root and not get_close_matches("name", header.fields, cutoff=0.75):
        start = end = 0
        new = f"{LINE_END.findall(text)[0]}{' ' * header.root.start_mark.column}name: {new}"
    else:
        return
    fault = Fault("invalid-name" if written else "missing-name", f"set the name to {name}")
    yield Edit(fault, start, end, new, {("name",): name})


def _entries(header: Header, *keys: str) -> Iterator[tuple[Keys, yaml.Node, yaml.Node]]:
    """Yield every entry of the frontmatter and of the maps within it, with its path of keys."""
    for key, value in header.entries(*keys):
        yield (*keys, key.value), key, value
        if isinstance(value, yaml.MappingNode) and header.entry(*keys, key.value) == (key, value):
            yield from _entries(header, *keys, key.value)
