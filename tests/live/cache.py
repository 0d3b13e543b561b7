"""Keeps what is slow to set up in the user's cache folder, from one run to the next."""

import shutil

from filelock import FileLock
from platformdirs import user_cache_path


def cached(name, build):
    """The folder `name`, filled by `build(folder)` unless an earlier run finished doing so.

    A mark, not a rename, makes it all or nothing: a conda environment cannot be moved.
    """
    root = user_cache_path("skillkit-live", ensure_exists=True)
    folder = root / name
    finished = folder / ".finished"
    with FileLock(root / f"{name}.lock"):
        if not finished.exists():
            print(f"Setting up {folder}")
            shutil.rmtree(folder, ignore_errors=True)
            build(folder)
            finished.touch()
    return folder
