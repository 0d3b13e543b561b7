"""Where a project's files are."""

import os
from pathlib import Path

from skillkit import config

MANIFEST_FILE = "skills.toml"


def find_root(start: Path) -> Path | None:
    """Return the nearest folder with a manifest at or above `start`, within its git repository."""
    start = start.resolve()
    for folder in (start, *start.parents):
        # SKILLKIT_HOME may be a folder above, and its manifest is the user's.
        if os.path.lexists(folder / MANIFEST_FILE) and folder != config.config_dir():
            return folder
        if os.path.lexists(folder / ".git"):
            break
    return None
