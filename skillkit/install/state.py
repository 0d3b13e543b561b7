"""What is on disk, and which of it an install put there."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from skillkit.bundle import Bundle
from skillkit.bundle.files.paths import path_fault
from skillkit.client.disk import LITTER, walk
from skillkit.errors import ConfigError

RECORD_FILE = ".skillkit-installed.json"
_RECORD_FORMAT = 1


@dataclass(frozen=True)
class Contents:
    """What stands at a path. If that is no folder, its one entry is called `.`."""

    bundle: Bundle
    oddities: tuple[str, ...]
    """What no skill can hold: links, devices, and files with impossible names."""

    @property
    def is_empty(self) -> bool:
        return not (self.bundle.files or self.oddities)

    @property
    def fingerprint(self) -> str | None:
        """A skill's digest if these are exactly its files; None if there is nothing to lose."""
        if self.is_empty:
            return None
        return " ".join([self.bundle.digest, *map(ascii, self.oddities)])


def survey(place: Path) -> Contents:
    """Follows no link and, unlike `read_folder`, passes over no `.env`: it is somebody's work."""
    files, oddities = [], []
    for name, file in walk(place, LITTER) if os.path.lexists(place) else ():
        if file and (name == "." or not path_fault(name)):
            files.append(file)
        else:
            oddities.append(name)
    files.sort(key=lambda file: file.path)
    return Contents(Bundle(tuple(files)), tuple(sorted(oddities)))


def is_folder_name(name: str) -> bool:
    """Whether a skill of this name gets a folder of its own, apart from skillkit's files."""
    return not (path_fault(name) or "/" in name or name.startswith("."))


def read_record(folder: Path) -> dict[str, str]:
    """The digest of each skill that was installed in a target's folder, by name."""
    path = folder / RECORD_FILE
    if not path.is_file():
        return {}
    try:
        record = json.loads(path.read_bytes())
    except ValueError:
        record = None
    match record:
        case {"format": number, "skills": dict(skills)} if number == _RECORD_FORMAT and all(
            is_folder_name(name) and isinstance(digest, str) for name, digest in skills.items()
        ):
            return skills
    raise ConfigError(
        f"{path} is damaged, or was written by a newer skillkit",
        hint="Upgrade skillkit, or delete that file: folders that match the lock are adopted.",
    )


def render_record(skills: Mapping[str, str]) -> bytes:
    record = {"format": _RECORD_FORMAT, "skills": skills}
    return f"{json.dumps(record, indent=2, sort_keys=True)}\n".encode()
