"""`skills.lock`: the exact skills that a manifest was resolved to."""

import json
import re
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, ValidationError

from skillkit.bundle import is_valid_name, normalise_label
from skillkit.client.pinned import DIGEST, Pinned
from skillkit.config.table import Table, faults
from skillkit.errors import ConfigError

LOCK_FILE = "skills.lock"
FORMAT = 1

_HEADER = f"# Written by skillkit from skills.toml. Commit it; do not edit it.\nformat = {FORMAT}\n"
_HINT = f"Restore it from git, or delete it and run `skillkit install` to write a new {LOCK_FILE}."
_CONFLICT = re.compile(r"^<{7} ", re.MULTILINE)


@dataclass(frozen=True)
class Locked:
    pin: Pinned
    wanted: str | None = None
    """The manifest's reference when this was resolved; None if only other skills ask for it."""
    required_by: tuple[str, ...] = ()


class _Entry(Table):
    name: str
    wanted: str | None = None
    required_by: tuple[str, ...] = ()
    registry: str | None = None
    git: str | None = None
    path: str | None = None
    within: str = ""
    version: Annotated[str, Field(pattern="^[0-9a-f]*$")] = ""
    label: str | None = None
    digest: str


class _File(Table):
    format: Literal[1]
    skill: tuple[_Entry, ...] = ()


def read_lock(path: Path) -> dict[str, Locked]:
    """By name. A missing file locks nothing."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        if _CONFLICT.search(text):
            raise ConfigError(
                f"{path} has a merge conflict",
                hint=f"Take one side (git checkout --ours {LOCK_FILE}), then run: skillkit install",
            )
        document = tomllib.loads(text)
        if isinstance(found := document.get("format"), int) and found > FORMAT:
            raise ConfigError(
                f"{path} has format {found}, and this skillkit reads format {FORMAT}",
                hint="Upgrade skillkit.",
            )
        entries = _File.model_validate(document).skill
        locked = {entry.name: _locked(entry) for entry in entries}
    except FileNotFoundError:
        return {}
    except ValidationError as error:
        raise ConfigError(f"{path} is damaged: {faults(error)}", hint=_HINT) from error
    except ValueError as error:
        raise ConfigError(f"{path} is damaged: {error}", hint=_HINT) from error
    if len(locked) < len(entries):
        raise ConfigError(f"{path} is damaged: it lists a skill twice", hint=_HINT)
    return locked


def render_lock(skills: Iterable[Locked]) -> bytes:
    """The same skills always give the same bytes: no dates, and no order but that of names."""
    tables = ("".join(_lines(each)) for each in sorted(skills, key=lambda each: each.pin.name))
    return "\n[[skill]]\n".join([_HEADER, *tables]).encode()


def _lines(locked: Locked) -> Iterator[str]:
    pin = locked.pin
    fields = {
        "name": pin.name,
        "wanted": locked.wanted,
        "required_by": sorted(locked.required_by),
        pin.kind: pin.source,
        "within": pin.within,
        "version": pin.version,
        "label": pin.label,
        "digest": pin.digest,
    }
    for key, value in fields.items():
        if value:
            yield toml_line(key, value)


def toml_line(key: str, value: str | list[str]) -> str:
    # JSON's strings are TOML's too, but for DEL.
    quoted = json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
    return f"{key} = {quoted}\n"


def _locked(entry: _Entry) -> Locked:
    kinds: tuple[Literal["registry", "git", "path"], ...] = ("registry", "git", "path")
    given = [kind for kind in kinds if getattr(entry, kind)]
    if len(given) != 1:
        raise ValueError(f"{entry.name} needs exactly one of registry, git and path")
    (kind,) = given
    # These become file names.
    if not all(map(is_valid_name, (entry.name, *entry.required_by))):
        raise ValueError(f"the entry {entry.name!r} holds something that is not a name")
    if not DIGEST.fullmatch(entry.digest):
        raise ValueError(f"the digest of {entry.name} is not a SHA-256 digest")
    if kind != "path" and not entry.version:
        raise ValueError(f"{entry.name} has no version")
    if entry.label is not None and normalise_label(entry.label) != entry.label:
        raise ValueError(f"the label of {entry.name} is not a version")
    pin = Pinned(
        name=entry.name,
        digest=entry.digest,
        kind=kind,
        source=getattr(entry, kind),
        within=entry.within,
        version=entry.version,
        label=entry.label,
    )
    return Locked(pin, entry.wanted, entry.required_by)
