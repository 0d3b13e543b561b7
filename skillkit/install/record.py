"""The targets' folders, and the record in each of what an install put there."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from skillkit.bundle import Bundle
from skillkit.bundle.files.paths import INSTALL_RECORD
from skillkit.bundle.names import is_skill_name
from skillkit.errors import ConfigError
from skillkit.files import real_path
from skillkit.project.targets import target_folders
from skillkit.transaction import LockedRoot

_RECORD_FORMAT = 1


class Installed(NamedTuple):
    """One skill in a record."""

    digest: str
    files: Sequence[str] = ()
    """Each file as `MODE PATH`. The list counts only if those files give the digest."""

    @classmethod
    def of(cls, digest: str, bundle: Bundle) -> Self:
        return cls(digest, [f"{file.mode:o} {file.path}" for file in bundle.files])

    @property
    def executable(self) -> dict[str, bool]:
        """Whether each file is executable, by its path."""
        return {line[4:]: line.startswith("755") for line in self.files}


def used_folders(root: LockedRoot, targets: Iterable[str]) -> dict[Path, bool]:
    """Return each real folder that any install may have used, and whether `targets` lead to it."""
    folders = target_folders(root.path)
    chosen = {root.follow(folders[target]): True for target in targets}
    others = map(real_path, filter(Path.is_dir, dict.fromkeys(folders.values())))
    return chosen | {folder: folder in chosen for folder in others if root.allows(folder)}


def read_record(folder: Path) -> dict[str, Installed]:
    """Return the skills that were installed in a target's folder, by name."""
    path = folder / INSTALL_RECORD
    if not path.is_file():
        return {}
    try:
        record = {"files": {}} | json.loads(path.read_bytes())
    except (ValueError, TypeError):
        record = None
    match record:
        case {"format": number, "skills": dict(skills), "files": dict(files)} if (
            number == _RECORD_FORMAT
            and all(is_skill_name(name) and isinstance(skills[name], str) for name in skills)
            and all(isinstance(lines, list) for lines in files.values())
        ):
            return {
                name: Installed(digest, list(map(str, files.get(name, ()))))
                for name, digest in skills.items()
            }
    raise ConfigError(
        f"{path} is damaged, or was written by a newer skillkit",
        hint="Upgrade skillkit, or delete that file: folders that match the lock are adopted.",
    )


def render_record(skills: Mapping[str, Installed]) -> bytes:
    record = {
        "format": _RECORD_FORMAT,
        "skills": {name: each.digest for name, each in skills.items()},
        "files": {name: each.files for name, each in skills.items()},
    }
    return f"{json.dumps(record, indent=2, sort_keys=True)}\n".encode()
