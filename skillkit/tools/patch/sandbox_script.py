"""Read and write a patch's files from inside the sandbox, where its guards hold.

The container's own Python runs this source, so it must work on 3.8 with the standard library
alone. It takes one JSON request on stdin, and prints a JSON result or error.
"""

from __future__ import annotations

import binascii
import errno
import json
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any


class RefusedError(Exception):
    """A file cannot be read or changed."""


def read(paths: dict[str, bool], room: int) -> dict[str, Any]:
    """Describe each path, with its content where `paths` asks for that."""
    files = {}
    for path, content_wanted in paths.items():
        with _errors_for(path):
            real = Path(os.path.realpath(path))
            file = files[path] = {
                "real_path": str(real),
                "is_link": Path(path).is_symlink(),
                "stamp": _stamp(real),
            }
            if file["stamp"] is None:
                continue
            status = real.stat()
            if not stat.S_ISREG(status.st_mode):
                raise OSError(errno.EINVAL, "it is not a regular file")
            file["mode"] = stat.S_IMODE(status.st_mode)
            if content_wanted:
                room -= status.st_size
                if room < 0:
                    raise OSError(errno.EFBIG, "it is too large to patch; use a command")
                file["content"] = binascii.b2a_base64(real.read_bytes(), newline=False).decode()
    return files


def write(changes: list[dict[str, Any]]) -> dict[str, Any]:
    """Make all the changes or none: stage the new files, then swap them in by renaming."""
    with ExitStack() as undo:
        staged = [_stage(change, undo) for change in changes]
        backups = [_swap(change, staged[number], undo) for number, change in enumerate(changes)]
        undo.pop_all()
    for backup in filter(None, backups):
        with suppress(OSError):
            backup.unlink()
    return {}


def _stage(change: dict[str, Any], undo: ExitStack) -> Path | None:
    path = Path(change["real_path"])
    with _errors_for(change["path"]):
        if change["content"] is None:
            return None
        if path.exists():
            # A rename would replace a file that is marked read-only.
            os.close(os.open(path, os.O_WRONLY | os.O_NONBLOCK))
        for folder in reversed(path.parents):
            if not folder.exists():
                folder.mkdir()
                undo.callback(folder.rmdir)
        staged = _name_beside(path)
        with staged.open("xb") as file:
            undo.callback(staged.unlink, missing_ok=True)
            if change["mode"] is not None:
                os.fchmod(file.fileno(), change["mode"])
            file.write(binascii.a2b_base64(change["content"]))
        return staged


def _swap(change: dict[str, Any], staged: Path | None, undo: ExitStack) -> Path | None:
    """Put `staged` in place, and return where the old file now is."""
    path, backup = Path(change["real_path"]), None
    with _errors_for(change["path"]):
        if _stamp(path) != change["stamp"]:
            raise OSError(errno.EAGAIN, "it changed meanwhile; read it again")
        if change["stamp"] is not None:
            backup = path.rename(_name_beside(path))
            undo.callback(backup.rename, path)
        if staged:
            staged.rename(path)
            undo.callback(path.unlink)
    return backup


def _stamp(path: Path) -> str | None:
    """Return what tells this version of a file from any other, or None if there is no file."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"


def _name_beside(path: Path) -> Path:
    return path.with_name(f".skillkit-patch-{os.urandom(8).hex()}")


@contextmanager
def _errors_for(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RefusedError(f"{path}: {error.strerror}") from error


def main() -> None:
    request = json.loads(sys.stdin.buffer.read())
    try:
        files = write(**request) if "changes" in request else read(**request)
        json.dump({"files": files}, sys.stdout)
    except RefusedError as error:
        json.dump({"error": str(error)}, sys.stdout)


if __name__ == "__main__":
    main()
