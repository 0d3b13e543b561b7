"""Read git's settings: the paths that they name, and those of the user's that commands need."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from skillkit.config import user_path
from skillkit.errors import SandboxError
from skillkit.sandbox.git.program import git
from skillkit.sandbox.host.files import read_head

MAX_FILE_BYTES = 1 << 20
MAX_INCLUDES = 100
PATTERN_FILES = {"core.excludesfile": "ignore", "core.attributesfile": "attributes"}
_INCLUDE = re.compile(r"include\.path|includeif\..*\.path")

Setting = tuple[str, str]


def settings_in(file: Path, *words: bytes) -> list[Setting]:
    """Return a file's settings without following includes, or none if it has none of `words`."""
    text = read_head(file, MAX_FILE_BYTES).lower()
    if len(text) < MAX_FILE_BYTES and not any(word in text for word in words):
        return []  # The usual case, which starts no process.
    return _list_settings("config", f"--file={file}", "--no-includes")


def user_settings(git_dir: Path | None = None) -> dict[str, str]:
    """Return the user's settings: those that hold in the repository `git_dir`, if one is given."""
    return dict(_list_settings(*([f"--git-dir={git_dir}"] if git_dir else []), "config"))


def user_paths() -> list[Path]:
    """Return the user's own files of settings and patterns, and the paths that they name."""
    chosen = os.environ.get("GIT_CONFIG_GLOBAL")
    files = [Path(chosen)] if chosen else [user_path("~/.gitconfig"), _user_folder() / "config"]
    files.append(Path("/etc/gitconfig"))
    return [*files, *pattern_files({}).values(), *named_paths(files, *PATTERN_FILES)]


def pattern_files(settings: Mapping[str, str]) -> dict[str, Path]:
    """Return the user's own ignore and attributes files, by the setting that names each."""
    return {
        key: user_path(settings.get(key) or _user_folder() / name)
        for key, name in PATTERN_FILES.items()
    }


def _user_folder() -> Path:
    return user_path(os.environ.get("XDG_CONFIG_HOME") or "~/.config") / "git"


def named_paths(files: Iterable[Path], *more_keys: str) -> Iterator[Path]:
    """Yield each file that `files` include, under any condition, and each `core.hooksPath`.

    A relative path starts at the top of the working tree, as git has it for hooks.
    """
    keys = ["core.hookspath", *more_keys]
    words = [b"include", *(key.partition(".")[2].encode() for key in keys)]
    queue, seen = list(files), set[str]()
    while queue and len(seen) < MAX_INCLUDES:
        file = queue.pop()
        if (real := os.path.realpath(file)) in seen:
            continue
        seen.add(real)
        for key, value in settings_in(file, *words):
            if key in keys:
                yield user_path(value)
            elif _INCLUDE.fullmatch(key):
                queue.append(file.parent / user_path(value))
                yield queue[-1]


def _list_settings(*command: str) -> list[Setting]:
    try:
        records = git(*command, "--list", "--null")
    except SandboxError:
        return []  # Git obeys no settings that it cannot read, and neither can an absent git.
    pairs = (record.partition("\n") for record in records)
    return [(key, value if given else "true") for key, given, value in pairs]
