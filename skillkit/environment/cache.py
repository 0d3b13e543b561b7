"""Where installed packages are kept, and how a folder of them comes to be there whole."""

import hashlib
import json
import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from skillkit.config import cache_dir

LAYOUT = 1  # Part of every key: raise it when the same input should give another folder.


def cache_path(*key: object) -> Path:
    """The place in the cache for whatever `key`, which must be JSON, describes."""
    digest = hashlib.sha256(json.dumps([LAYOUT, *key]).encode()).hexdigest()
    return cache_dir() / "environments" / digest[:32]


@asynccontextmanager
async def drafting(path: Path) -> AsyncIterator[Path]:
    """Wait for any other process that is working on `path`, then yield an empty folder."""
    import filelock  # Every run reads this module, and few install anything.

    path.parent.mkdir(parents=True, exist_ok=True)
    async with filelock.AsyncFileLock(path.with_suffix(".lock")):
        for abandoned in path.parent.glob(f"{path.name}.draft-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        # Named by process, since the installer of a killed skillkit may still write to its own.
        draft = path.with_suffix(f".draft-{os.getpid()}")
        draft.mkdir()
        try:
            yield draft
        finally:
            shutil.rmtree(draft, ignore_errors=True)
