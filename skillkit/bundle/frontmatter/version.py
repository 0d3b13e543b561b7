"""Reads and changes the version in a SKILL.md."""

from contextlib import suppress

import yaml

from skillkit.bundle.findings import RULES, InvalidSkillError
from skillkit.bundle.frontmatter.document import Document, read_document
from skillkit.bundle.frontmatter.header import Header, parse_header, with_value
from skillkit.bundle.frontmatter.quoting import LINE_END
from skillkit.errors import BundleError, LimitError

# Where a version may stand. The first that is set counts.
VERSION_KEYS = (("metadata", "version"), ("version",))


def declared_version(document: Document) -> str | None:
    """Return the version as its author wrote it, if there is one."""
    entries = filter(None, (document.header.entry(*keys) for keys in VERSION_KEYS))
    values = (node.value for _, node in entries if isinstance(node, yaml.ScalarNode))
    return next(filter(None, values), None)


def with_version(document: Document, label: str) -> bytes:
    """Return the file with its version set to a normalised label, and no other byte changed."""
    if errors := [finding for finding in document.findings if finding.severity == "error"]:
        raise InvalidSkillError(errors)
    # Read as YAML reads it, so that what is only warned of stays as it is.
    saved = read_document(document.path, document.text.encode(), skip=RULES)
    header = saved.header
    places = [keys for keys in VERSION_KEYS if header.entry(*keys)]
    entries = filter(None, (header.entry(*keys) for keys in places))
    edits = [_replace(header, node, label) for _, node in entries] or [_add(header, label)]

    text = header.text
    for start, end, new in sorted(edits, reverse=True):
        text = text[:start] + new + text[end:]
    expected = header.fields
    for keys in places or VERSION_KEYS[:1]:
        expected = with_value(expected, keys, label)
    with suppress(yaml.YAMLError, LimitError):
        if parse_header(text).values == expected:
            return text.join(saved.around_header).encode()
    raise BundleError(
        f"cannot change the version in {document.path} without changing other values",
        hint=f'Edit it by hand: under metadata, write version: "{label}"',
    )


def _replace(header: Header, node: yaml.Node, label: str) -> tuple[int, int, str]:
    start = node.start_mark.index
    old = header.text[start : node.end_mark.index].rstrip()
    if not old:
        return start, start, f' "{label}"'
    quote = old[0] if old[0] in "'\"" else ""
    return start, start + len(old), f"{quote}{label}{quote}"


def _add(header: Header, label: str) -> tuple[int, int, str]:
    version = f'version: "{label}"'
    newline = LINE_END.findall(header.text)[0]
    indent = " " * header.root.start_mark.column if header.root else ""
    entry = header.entry("metadata")
    if entry is None:
        end = len(header.text)
        return end, end, f"{indent}metadata:{newline}{indent}  {version}{newline}"
    key, value = entry
    siblings = header.entries("metadata")
    if isinstance(value, yaml.MappingNode) and value.flow_style:
        inside = header.text.index("{", value.start_mark.index) + 1
        return inside, inside, f"{version}, " if siblings else version
    indent = " " * siblings[0][0].start_mark.column if siblings else f"{indent}  "
    next_line = next(LINE_END.finditer(header.text, key.end_mark.index)).end()
    return next_line, next_line, f"{indent}{version}{newline}"
