"""Unpacked skills, each in a folder named after its digest."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from skillkit import config
from skillkit.bundle import Bundle
from skillkit.client.disk import read_verified, unpack_for_all
from skillkit.errors import ConfigError, IntegrityError
from skillkit.files import locked

# A release that changes the layout takes a new name, so that releases can share a machine.
LAYOUT = "skills-v1"


class Cache:
    def __init__(self) -> None:
        self.root = config.cache_dir() / LAYOUT

    def folder(self, digest: str) -> Path:
        return self.root / digest.replace(":", "/")

    def get(self, digest: str) -> Bundle | None:
        """The files, hashed just now; None if they are missing or damaged."""
        return read_verified(self.folder(digest), [digest])

    def put(self, bundle: Bundle) -> Path:
        """Store a bundle, or mend its copy. An intact copy may be mounted, and is never touched."""
        folder = self.folder(bundle.digest)
        if not read_verified(folder, [bundle.digest]):
            self._write(bundle, folder)
        return folder

    def _write(self, bundle: Bundle, folder: Path) -> None:
        digest, shelf = bundle.digest, folder.parent
        with writing_to(shelf), ExitStack() as clean_up:
            shelf.mkdir(parents=True, exist_ok=True)
            draft = _draft_in(shelf, clean_up)
            unpack_for_all(bundle, draft)
            if not read_verified(draft, [digest]):
                raise IntegrityError(
                    "a skill's files changed while they were copied to the cache",
                    hint=f"Try again. The disk of {self.root} must keep executable bits.",
                )
            with locked(shelf):
                if os.path.lexists(folder):
                    if self.get(digest):
                        return  # Another process was quicker.
                    folder.rename(_draft_in(shelf, clean_up) / "damaged")
                draft.rename(folder)


def _draft_in(folder: Path, clean_up: ExitStack) -> Path:
    draft = tempfile.mkdtemp(prefix=".draft-", dir=folder)
    clean_up.callback(shutil.rmtree, draft, ignore_errors=True)
    return Path(draft)


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ConfigError(
            f"cannot write to the cache in {folder}: {error.strerror}",
            hint="Make room or allow writing there, or set SKILLKIT_HOME to another folder.",
        ) from error
