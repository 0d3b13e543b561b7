"""Stores what the user has allowed each skill, in their data folder. See docs/network.md."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from skillkit.config import data_dir
from skillkit.files import locked, read_record, write_atomically


class Permissions(BaseModel):
    """What a skill asks for or is given. The operators are those of sets, applied to each kind."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    network: frozenset[str] = frozenset()
    secrets: frozenset[str] = frozenset()
    """Each is written as NAME@DOMAIN. Values are never kept."""
    packages: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.network or self.secrets or self.packages)

    def __or__(self, other: "Permissions") -> "Permissions":
        return Permissions(**{kind: mine | getattr(other, kind) for kind, mine in self})

    def __sub__(self, other: "Permissions") -> "Permissions":
        return Permissions(**{kind: mine - getattr(other, kind) for kind, mine in self})

    def listed(self) -> dict[str, list[str]]:
        return {kind: sorted(entries) for kind, entries in self}


class Grant(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    name: str
    """This is only for display, since anyone can give a skill any name."""
    permissions: Permissions


class _Store(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    format: Literal[1] = 1
    grants: dict[str, Grant] = {}


def grants_file() -> Path:
    return data_dir() / "grants.json"


def read_grants() -> Mapping[str, Grant]:
    """Return the grants by source, which is a skill's address or its absolute path."""
    return _read().grants


def remember(source: str, name: str, permissions: Permissions) -> None:
    """Add to what the skill from `source` has been given."""
    with _editing() as grants:
        earlier = grants[source].permissions if source in grants else Permissions()
        grants[source] = Grant(name=name, permissions=earlier | permissions)


def revoke(sources: Sequence[str]) -> None:
    with _editing() as grants:
        for source in sources:
            grants.pop(source, None)


def _read() -> _Store:
    way_out = "delete the file to be asked for each grant again"
    return read_record(grants_file(), _Store, way_out=way_out) or _Store()


@contextmanager
def _editing() -> Iterator[dict[str, Grant]]:
    with locked(grants_file().with_suffix(".lock")):
        store = _read()
        yield store.grants
        write_atomically(grants_file(), store.model_dump_json(indent=2).encode(), private=True)
