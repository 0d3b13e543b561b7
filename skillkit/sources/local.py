"""Skills in folders and zips. They are copied, so that a later edit cannot change a run."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from skillkit.bundle.files.disk import open_named
from skillkit.config import user_path
from skillkit.sources.protocol import FetchedSkill, Location, Ref, Source


@dataclass(frozen=True)
class PathRef(Ref):
    kind = "path"

    path: str

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(text)

    @classmethod
    def from_location(cls, location: Location) -> Self:
        return cls(location.address)

    @property
    def location(self) -> Location:
        return Location(self.path)

    @property
    def canonical(self) -> str:
        return self.path

    @property
    def place(self) -> tuple[str, ...]:
        return self.kind, os.path.normpath(self.path)

    def local_path(self, base: Path = Path()) -> Path:
        path = user_path(self.path)
        return path if path.is_absolute() else base / path


class LocalSource(Source[PathRef]):
    ref_type = PathRef

    def fetch(
        self, refs: Sequence[PathRef], digests: Mapping[PathRef, str]
    ) -> dict[PathRef, list[FetchedSkill]]:
        found = {}
        for ref in refs:
            with open_named(ref.local_path(self.options.base)) as bundle:
                found[ref] = [self.options.cache.add(bundle, PathRef(ref.path))]
        return found
