"""`skills.lock`: the exact skills that a manifest was resolved to."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from skillkit.bundle import normalise_label
from skillkit.bundle.names import is_skill_name
from skillkit.errors import BadReferenceError, ConfigError
from skillkit.project.collections import CollectionName
from skillkit.sources import Pin, Ref
from skillkit.sources.kinds import KINDS, source_type
from skillkit.sources.protocol import Location

LOCK_FILE = "skills.lock"
_COLLECTIONS_FORMAT = 3
FORMAT = max(_COLLECTIONS_FORMAT, *(kind.lock_format for kind in KINDS.values()))
"""The newest format. A lock is written in the oldest one that can hold what it has."""

_HEADER = "# Written by skillkit from skills.toml. Commit it; do not edit it.\n"
_HINT = f"Restore it from git, or delete it and run `skillkit install` to write a new {LOCK_FILE}."
_CONFLICT = re.compile(r"^<{7} ", re.MULTILINE)
_TEXT_KEYS = {"name", "wanted", *KINDS, "within", "version", "label", "digest"}


@dataclass(frozen=True)
class LockEntry:
    pin: Pin
    wanted: str | None = None
    """The reference that the manifest or a collection gave, or None if only skills ask for it."""
    required_by: tuple[str, ...] = ()


class Lock(NamedTuple):
    entries: Mapping[str, LockEntry]
    members: Mapping[CollectionName, Sequence[Ref]]
    """What each followed collection held when it was last asked."""


def read_lock(path: Path) -> Lock:
    """Read and check a lock. A missing file locks nothing."""
    if not path.exists():
        return Lock({}, {})
    import tomllib  # Slow to import.

    try:
        text = path.read_text(encoding="utf-8-sig")
        if _CONFLICT.search(text):
            raise ConfigError(
                f"{path} has a merge conflict",
                hint=f"Take one side (git checkout --ours {LOCK_FILE}), then run: skillkit install",
            )
        document: dict[str, Any] = {"skill": []} | tomllib.loads(text)
        found, tables = document.pop("format", None), document.pop("skill")
        collections = document.pop("collections", {})
        if isinstance(found, int) and found > FORMAT:
            raise ConfigError(
                f"{path} has format {found}, and this skillkit reads up to format {FORMAT}",
                hint="Upgrade skillkit.",
            )
        if found not in range(1, FORMAT + 1) or not isinstance(tables, list) or document:
            raise ValueError("it must hold a format and [[skill]] tables, and nothing else")
        entries = {entry.pin.name: entry for entry in map(_entry, tables)}
        if len(entries) < len(tables):
            raise ValueError("it lists a skill twice")
        return Lock(entries, _members(collections))
    except (ValueError, BadReferenceError) as error:
        cause = str(error).partition("\n")[0]
        raise ConfigError(f"{path} is damaged: {cause}", hint=_HINT) from error


def render_lock(
    entries: Collection[LockEntry], members: Mapping[CollectionName, Sequence[Ref]] = {}
) -> bytes:
    """Return the lock's bytes, which have no dates and no order but that of names."""
    formats = [KINDS[each.pin.ref.kind].lock_format for each in entries]
    head = f"{_HEADER}format = {max([_COLLECTIONS_FORMAT if members else 1, *formats])}\n"
    if members:
        head += "\n[collections]\n"
    for name in sorted(members):  # A member to a line, so that git can merge them.
        listed = "".join(f"  {_quoted(text)},\n" for text in sorted(map(str, members[name])))
        head += f"{_quoted(str(name))} = [\n{listed}]\n"
    tables = ("".join(_lines(each)) for each in sorted(entries, key=lambda each: each.pin.name))
    return "\n[[skill]]\n".join([head, *tables]).encode()


def toml_line(key: str, value: str | list[str]) -> str:
    return f"{key if key.isascii() else _quoted(key)} = {_quoted(value)}\n"


def _quoted(value: str | list[str]) -> str:
    # JSON's strings are TOML's too, but for DEL.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _members(table: object) -> dict[CollectionName, tuple[Ref, ...]]:
    if not isinstance(table, dict) or not all(isinstance(each, list) for each in table.values()):
        raise ValueError("each collection must be a list of its members")
    names = map(CollectionName.parse, table)
    return {
        name: name.members(map(str, texts))
        for name, texts in zip(names, table.values(), strict=True)
    }


def _lines(entry: LockEntry) -> Iterator[str]:
    pin = entry.pin
    address, within, version = pin.ref.location
    fields = {
        "name": pin.name,
        "wanted": entry.wanted,
        "required_by": sorted(entry.required_by),
        pin.ref.kind: address,
        "within": within,
        "version": version,
        "label": pin.label,
        "digest": pin.digest,
    }
    return (toml_line(key, value) for key, value in fields.items() if value)


def _entry(table: object) -> LockEntry:
    if not isinstance(table, dict) or not {"name", "digest"} <= table.keys():
        raise ValueError("an entry has no name or no digest")
    name, required_by = table["name"], table.pop("required_by", [])
    for key, value in table.items():
        if key not in _TEXT_KEYS or not isinstance(value, str):
            raise ValueError(f"{name!r} cannot have {key} = {value!r}")
    if not isinstance(required_by, list) or not all(is_skill_name(str(n)) for n in required_by):
        raise ValueError(f"{name!r} is required by something that is not a name")
    if len(kinds := [kind for kind in KINDS if table.get(kind)]) != 1:
        raise ValueError(f"{name!r} needs exactly one of {', '.join(KINDS)}")
    if (label := table.get("label")) is not None and normalise_label(label) != label:
        raise ValueError(f"the label of {name!r} is not a version")
    location = Location(table[kinds[0]], table.get("within", ""), table.get("version", ""))
    pin = Pin(name, table["digest"], source_type(kinds[0]).ref_type.from_location(location), label)
    return LockEntry(pin, table.get("wanted"), tuple(map(str, required_by)))
