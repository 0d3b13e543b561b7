"""The repairs of frontmatter that YAML reads, but not as it was meant. Each yields edits."""

import re
from collections.abc import Iterator

import yaml

from skillkit.bundle.frontmatter.edits import Edit, Fault
from skillkit.bundle.frontmatter.header import Header, Keys, Value, end_of
from skillkit.bundle.frontmatter.quoting import (
    COMMENT,
    LINE_END,
    PROSE_KEYS,
    in_curly_quotes,
    quote,
    unfold,
)

REQUIRED_KEYS = ("name", "description")

_TAG_OR_ANCHOR = re.compile(r"(?:!(?!!)|&(?P<anchor>\S+))")
_NOT_TEXT = Fault(
    "invalid-description",
    "quoted the description",
    "YAML reads the description as a list or a map, not as text",
    "Write it as one text, in quotes.",
)


def lowercase_keys(header: Header, known: tuple[str, ...] = REQUIRED_KEYS) -> Iterator[Edit]:
    """Put the `known` keys in lower case, where they are not also there in it."""
    for key, _ in header.entries():
        meant = key.value.lower()
        if meant in known and meant not in header.fields:
            message = f'"{key.value}" has capitals, so agents see no {meant}'
            summary = f'renamed "{key.value}" to "{meant}"'
            rule = "key-case" if meant in REQUIRED_KEYS else "unknown-key"
            fault = Fault(rule, summary, message, f'Write "{meant}".')
            value = header.fields[key.value]
            changes: dict[Keys, Value | None] = {(key.value,): None, (meant,): value}
            yield Edit(fault, key.start_mark.index, key.end_mark.index, meant, changes)


def quote_cut_values(header: Header) -> Iterator[Edit]:
    """Quote each value whose end YAML takes for a comment."""
    if "#" not in header.text:
        return
    for keys, value in _plain_values(header):
        comment = COMMENT.match(header.text, value.end_mark.index)
        if comment and _is_cut(keys[-1], value.value, comment):
            start = value.start_mark.index if value.value else comment.start("text")
            end = comment.start("text") + len(comment["text"].rstrip(" \t"))
            written, whole = header.text[start:end], (value.value + comment[0]).strip(" \t")
            if in_curly_quotes(whole):
                written, whole = written[1:-1], whole[1:-1]
            fault = cut_at_hash(keys[-1], comment["text"])
            yield Edit(fault, start, end, quote(written), {keys: whole})


def cut_at_hash(key: str, comment: str) -> Fault:
    return Fault(
        "cut-at-hash",
        f"quoted the whole {key}",
        f'YAML cuts the {key} at " #" and drops "{comment}"',
        "Quote the whole value, or move the comment to a line of its own.",
    )


def straighten_quotes(header: Header) -> Iterator[Edit]:
    """Put straight quotes for the curly ones around a value."""
    if header.text.isascii():
        return
    for keys, value in _plain_values(header):
        if in_curly_quotes(value.value):
            start, end = value.start_mark.index, value.end_mark.index
            message = f"the {keys[-1]} is in curly quotes, which YAML takes for a part of it"
            summary = f"straightened the quotes of the {keys[-1]}"
            # An error keeps out of registries a label that older releases would not read.
            rule = "unquoted-value" if keys[-1] == "version" else "curly-quotes"
            fault = Fault(rule, summary, message, 'Use straight ones: "text".')
            new = quote(header.text[start + 1 : end - 1])
            yield Edit(fault, start, end, new, {keys: value.value[1:-1]})


def quote_marked_description(header: Header) -> Iterator[Edit]:
    """Quote a description whose first word YAML takes for a tag or an anchor."""
    _, node = header.entry("description") or (None, None)
    if not isinstance(node, yaml.ScalarNode) or node.style:
        return
    start, end = node.start_mark.index, node.end_mark.index
    mark = _TAG_OR_ANCHOR.match(written := header.text[start:end])
    if mark and not (mark["anchor"] and f"*{mark['anchor']}" in header.text):
        message = f'the description starts with "{written[0]}", so YAML drops its first word'
        fault = Fault("unquoted-value", "quoted the description", message, "Quote the whole value.")
        yield Edit(fault, start, end, quote(written), {("description",): unfold(written)})


def make_description_text(header: Header) -> Iterator[Edit]:
    """Quote a description that YAML reads as a list or a map."""
    key, node = header.entry("description") or (None, None)
    if not (key and isinstance(node, yaml.CollectionNode) and node.value):
        return
    start, end = node.start_mark.index, end_of(node)
    if text := _meant_text(node, header.text[start:end]):
        # A list may start at its key's margin, but a text may not.
        is_below = LINE_END.search(header.text, key.end_mark.index, start)
        indent = " " * (key.start_mark.column + 2 - node.start_mark.column) if is_below else ""
        yield Edit(_NOT_TEXT, start, end, indent + quote(text), {("description",): unfold(text)})


def _meant_text(node: yaml.CollectionNode, written: str) -> str | None:
    """Return the text that was meant by a list or a map, or None if that is in doubt."""
    if isinstance(node, yaml.MappingNode):
        is_sentence = " " in node.value[0][0].value  # As in "Use when: asked".
        return written if node.flow_style or is_sentence else None
    if node.flow_style and written[1] not in "'\"":  # As in "[Beta]".
        return written
    items = [unfold(each.value) for each in node.value if isinstance(each, yaml.ScalarNode)]
    has_comment = written.count("#") != "".join(items).count("#")
    if has_comment or len(items) < len(node.value) or not all(items):
        return None
    return re.sub(r"(?<=[.!?;:,\u3002]); ", " ", "; ".join(items))


def _plain_values(header: Header) -> Iterator[tuple[Keys, yaml.Node]]:
    for keys, (_, value) in header.index.items():
        if isinstance(value, yaml.ScalarNode) and not value.style:
            yield keys, value


def _is_cut(key: str, value: str, comment: re.Match[str]) -> bool:
    """Return whether what YAML takes for a comment is surely the rest of the value."""
    if key in ("name", "allowed-tools") or key.startswith("skillkit-"):
        return False  # A comment must not become a request for access.
    set_apart = comment["gap"] != " "
    if comment["text"][1:2].strip():  # As in "#12" or "#general".
        is_prose = key in PROSE_KEYS or " " in value
        return is_prose and (key == "description" or not set_apart)
    return key == "description" and not set_apart and value[-1:] not in ".!?"
