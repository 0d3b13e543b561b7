"""Name the cache's folders of installed packages, and let one process at a time build each."""

import asyncio
import hashlib
import json
import os
import shutil
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

from skillkit.config import cache_dir
from skillkit.files import locked

LAYOUT = 1  # Part of every key: raise it when the same input should give another folder.


def cache_path(*key: object) -> Path:
    """Return the place in the cache for whatever `key`, which must be JSON, describes."""
    digest = hashlib.sha256(json.dumps([LAYOUT, *key]).encode()).hexdigest()
    return cache_dir() / "environments" / digest[:32]


@asynccontextmanager
async def locked_scratch(path: Path) -> AsyncIterator[Path]:
    """Wait for any other process that is building `path`, then yield an empty folder beside it."""
    with ExitStack() as stack:
        while True:  # Polling, unlike a blocking wait, can be cancelled.
            with suppress(BlockingIOError):
                stack.enter_context(locked(path.with_suffix(".lock"), wait=False))
                break
            await asyncio.sleep(0.05)
        for abandoned in path.parent.glob(f"{path.name}.draft-*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        # Named by process, since the installer of a killed skillkit may still write to its own.
        scratch = path.with_suffix(f".draft-{os.getpid()}")
        scratch.mkdir()
        stack.callback(shutil.rmtree, scratch, ignore_errors=True)
        yield scratch
