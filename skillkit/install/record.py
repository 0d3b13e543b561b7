"""The targets' folders, and the record in each of what an install put there."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from skillkit.bundle import is_valid_name
from skillkit.errors import ConfigError
from skillkit.files import real_path
from skillkit.project.location import TARGETS
from skillkit.transaction import LockedRoot

RECORD_FILE = ".skillkit-installed.json"
_RECORD_FORMAT = 1


def used_folders(root: LockedRoot, targets: Iterable[str]) -> dict[Path, bool]:
    """Return each real folder that any install may have used, and whether `targets` lead to it."""
    chosen = {root.follow(TARGETS[target]): True for target in targets}
    others = (real_path(root.path / folder) for folder in TARGETS.values())
    return chosen | {folder: folder in chosen for folder in others if root.allows(folder)}


def read_record(folder: Path) -> dict[str, str]:
    """Return the digest of each skill that was installed in a target's folder, by name."""
    path = folder / RECORD_FILE
    if not path.is_file():
        return {}
    try:
        record = json.loads(path.read_bytes())
    except ValueError:
        record = None
    match record:
        case {"format": number, "skills": dict(skills)} if number == _RECORD_FORMAT and all(
            is_valid_name(name) and isinstance(digest, str) for name, digest in skills.items()
        ):
            return skills
    raise ConfigError(
        f"{path} is damaged, or was written by a newer skillkit",
        hint="Upgrade skillkit, or delete that file: folders that match the lock are adopted.",
    )


def render_record(skills: Mapping[str, str]) -> bytes:
    record = {"format": _RECORD_FORMAT, "skills": skills}
    return f"{json.dumps(record, indent=2, sort_keys=True)}\n".encode()
