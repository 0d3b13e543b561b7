"""Reads the user's AGENTS.md, and then the project's from its root down to the workspace."""

import errno
import html
import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from skillkit import config
from skillkit.agent.prompt.sections import escape_tags
from skillkit.errors import ConfigError
from skillkit.loader.discovery import up_to_root
from skillkit.sandbox.workspace import private_files, private_folders

NAMES = ("AGENTS.override.md", "AGENTS.md")
MOST_BYTES = 32 * 1024

_PREAMBLE = (
    "Standing instructions from the user and their project. Where they disagree, a later file "
    "beats an earlier one, and the user's messages beat all."
)
_CUT = "\n[The rest of this file is left out.]"


class AgentsMd(NamedTuple):
    text: str
    warnings: Sequence[str]


class _File(NamedTuple):
    path: Path
    label: str
    content: bytes


class _UnusableError(Exception):
    """A file must be left out. The message gives the cause and the way out."""


def read_agents_md(
    workspace: Path, fallbacks: Sequence[str] = (), *, window: int | None = None
) -> AgentsMd:
    """Return the files as text for the prompt. `workspace` is a resolved path on the host."""
    _check_names(fallbacks)
    warnings: list[str] = []
    files = list(_chain(workspace, fallbacks, warnings))
    # At four bytes to a token, this is a quarter of a small window.
    budget = min(MOST_BYTES, window or MOST_BYTES)
    share = _largest_share([len(file.content) for file in files], budget)
    entries = []
    for file in files:
        text = file.content[:share].decode(errors="ignore")
        if len(file.content) > share:
            text += _CUT
            warnings.append(
                f"the model gets only the first {share:,} bytes of {file.path}: AGENTS.md files "
                f"share {budget:,}. Shorten it, or move its details into a skill."
            )
        entries.append(f'<agents_file path="{html.escape(file.label)}">\n{text}\n</agents_file>')
    return AgentsMd("\n".join([_PREAMBLE, *entries]) if entries else "", warnings)


def _check_names(fallbacks: Sequence[str]) -> None:
    for name in fallbacks:
        if name in ("", ".", "..") or "/" in name or "\0" in name:
            raise ConfigError(
                f"project_doc_fallbacks has {name!r}, which is not the name of a file",
                hint='Give names without a folder, such as "CLAUDE.md".',
            )


def _chain(workspace: Path, fallbacks: Sequence[str], warnings: list[str]) -> Iterator[_File]:
    """Yield the first file in each folder that is not empty."""
    places = [
        (config.config_dir(), True),
        *((each, False) for each in reversed(up_to_root(workspace))),
    ]
    for folder, is_global in places:
        for name in dict.fromkeys(NAMES if is_global else (*NAMES, *fallbacks)):
            path = folder / name
            if not os.path.lexists(path):
                continue
            try:
                text = _read(Path(os.path.realpath(path)) if is_global else _confined(path))
            except _UnusableError as reason:
                warnings.append(f"{path} is left out of the prompt: {reason}")
                continue
            if text:
                label = f"(global) {name}" if is_global else os.path.relpath(path, workspace)
                content = escape_tags(text, "agents_file", "available_skills", "skill").encode()
                yield _File(path, label, content)
                break


def _confined(path: Path) -> Path:
    """Return where a project's file really is. Commands can plant links, and this is the host."""
    try:
        target = Path(os.path.normpath(path.parent / path.readlink()))
    except OSError:
        target = path
    if not target.is_relative_to(path.parent):
        raise _UnusableError("it links out of its folder. Put a copy in its place.")
    # A workspace may hold these, hidden from commands, on a disk that ignores case.
    spelling = Path(str(target).casefold())
    for private in private_folders() | private_files():
        if target != path and spelling.is_relative_to(str(private).casefold()):
            raise _UnusableError("it links to skillkit's own files. Remove the link.")
    return target


def _read(path: Path) -> str:
    try:
        with open(path, encoding="utf-8-sig", opener=_open_without_links) as file:
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                raise _UnusableError("it is not a regular file.")
            text = file.read(2 * MOST_BYTES)
    except UnicodeDecodeError:
        text = "\0"
    except OSError as error:
        if error.errno in (errno.ELOOP, errno.ENOTDIR):
            raise _UnusableError("it links to another link. Link to the file itself.") from error
        raise _UnusableError(f"{error.strerror}.") from error
    if "\0" in text:
        raise _UnusableError("it is not UTF-8 text. Save it as UTF-8.")
    return text.strip()


def _open_without_links(path: str, flags: int) -> int:
    """Open `path` one name at a time, so that a job cannot swap in a link after the check."""
    root, *folders, name = Path(path).parts
    passing = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
    parent = os.open(root, passing)
    try:
        for folder in folders:
            passed, parent = parent, os.open(folder, passing, dir_fd=parent)
            os.close(passed)
        return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
    finally:
        os.close(parent)


def _largest_share(sizes: Sequence[int], budget: int) -> int:
    """Return the most bytes that one file may take, so that no long file crowds out a short one."""
    for whole, size in enumerate(sorted(sizes)):
        share = budget // (len(sizes) - whole)
        if size > share:
            return share
        budget -= size
    return max(sizes, default=0)
