"""Parses the YAML of the frontmatter, within limits. Every scalar stays text."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

import yaml

from skillkit.bundle.files.limits import KB, MAX_FRONTMATTER_BYTES, MAX_FRONTMATTER_DEPTH
from skillkit.errors import LimitError

Value: TypeAlias = "str | list[Value] | dict[str, Value]"
Entry: TypeAlias = tuple[yaml.Node, yaml.Node]  # A key and its value.
Keys: TypeAlias = tuple[str, ...]  # The keys that lead to a value.

_TOO_LARGE = f"the frontmatter is larger than the limit of {MAX_FRONTMATTER_BYTES // KB} KB"
_TOO_DEEP = f"the frontmatter is nested deeper than the limit of {MAX_FRONTMATTER_DEPTH} levels"
# Every list or map needs one of these to itself, so their number bounds the depth.
_MAY_OPEN = re.compile(r"[\[{:?]|-(?!\w)")


@dataclass(frozen=True)
class Header:
    """Parsed YAML: its `values`, and the nodes under `root` that say where in `text` they are."""

    text: str
    values: "Value | None"
    root: yaml.Node | None
    index: Mapping[Keys, Entry]

    @property
    def fields(self) -> dict[str, Value]:
        """Return the keys and values, of which there are none unless the YAML is a map."""
        return self.values if isinstance(self.values, dict) else {}

    def entries(self, *keys: str) -> list[Entry]:
        """Return the entries of the map at a path of keys, or an empty list if none is there."""
        entry = self.entry(*keys) if keys else (None, self.root)
        return entry[1].value if entry and isinstance(entry[1], yaml.MappingNode) else []

    def entry(self, *keys: str) -> Entry | None:
        """Return the entry at a path of keys. If a key is repeated, the last one counts."""
        return self.index.get(keys)


def parse_header(text: str) -> Header:
    """Parse the frontmatter's YAML, or raise `yaml.YAMLError` or `LimitError`."""
    if len(text.encode()) > MAX_FRONTMATTER_BYTES:
        raise LimitError(_TOO_LARGE)
    try:
        # Without an alias or many lists and maps, nothing can grow or nest past a limit.
        if "*" in text or len(_MAY_OPEN.findall(text)) > MAX_FRONTMATTER_DEPTH:
            _check_expansion(text)
    except yaml.scanner.ScannerError as failure:
        # libyaml reads ahead of its events, and may meet its own, higher limit first.
        if "nesting depth" in str(failure.problem):
            raise LimitError(_TOO_DEEP) from failure
        raise
    root = yaml.compose(text, Loader=yaml.CBaseLoader)
    values = yaml.constructor.BaseConstructor().construct_document(root) if root else None
    return Header(text, values, root, _index(root))


def with_value(fields: Mapping[str, Value], keys: Keys, new: "Value | None") -> dict[str, Value]:
    """Return a copy of `fields` with `new` at a path of keys, or with nothing there for None."""
    key, rest = keys[0], keys[1:]
    inner = fields.get(key)
    value = with_value(inner if isinstance(inner, dict) else {}, rest, new) if rest else new
    return {name: each for name, each in {**fields, key: value}.items() if each is not None}


def end_of(node: yaml.Node) -> int:
    """Return where a node's text ends. A block's own mark lies past the comments after it."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return int(node.end_mark.index)


def _index(node: yaml.Node | None, *above: str) -> dict[Keys, Entry]:
    if not isinstance(node, yaml.MappingNode):
        return {}
    index = {(*above, entry[0].value): entry for entry in node.value}
    for keys, (_, value) in list(index.items()):
        if isinstance(value, yaml.MappingNode):
            index |= _index(value, *keys)
    return index


@dataclass
class _Extent:
    """How large and deep a node is once its aliases are written out."""

    anchor: str | None = None
    size: int = 1
    depth: int = 0


def _check_expansion(text: str) -> None:
    """Apply the limits to the stream of events, before anything recurses or is built."""
    anchors: dict[str | None, _Extent] = {}
    unfinished = [_Extent()]
    for event in yaml.parse(text, Loader=yaml.CBaseLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            unfinished.append(_Extent(event.anchor, depth=1))
            if len(unfinished) - 1 > MAX_FRONTMATTER_DEPTH:
                raise LimitError(_TOO_DEEP)
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            node = unfinished.pop()
        elif isinstance(event, yaml.ScalarEvent):
            node = _Extent(event.anchor, size=len(event.value) or 1)
        elif isinstance(event, yaml.AliasEvent):
            node = anchors.get(event.anchor, _Extent())  # Loading refuses an unknown anchor.
        else:
            continue
        anchors[node.anchor] = node
        parent = unfinished[-1]
        parent.size += node.size
        parent.depth = max(parent.depth, node.depth + 1)
        if node.depth > MAX_FRONTMATTER_DEPTH:
            raise LimitError(_TOO_DEEP)
        if parent.size > MAX_FRONTMATTER_BYTES:
            raise LimitError(f"with its aliases written out, {_TOO_LARGE}")
