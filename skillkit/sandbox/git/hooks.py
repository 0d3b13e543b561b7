"""Shows a repository's hooks to a command that commits, or warns that they will not run."""

import functools
import logging
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from skillkit.config import user_path
from skillkit.sandbox.git.repository import Repository
from skillkit.sandbox.git.settings import user_settings
from skillkit.sandbox.hostfiles import real_path
from skillkit.sandbox.interface import Mount
from skillkit.sandbox.workspace import private_files, private_folders

_HOOK = re.compile(r"(pre|post|prepare)-[a-z-]+|(commit|applypatch)-msg|reference-transaction")

logger = logging.getLogger("skillkit.sandbox.guarded")


def hook_overlays(repository: Repository, shown: Sequence[Path]) -> list[Mount]:
    """Return a mount for a folder of hooks in the working tree, if it is not among `shown`.

    The project chooses the folder, so one outside its own tree is never mounted.
    """
    top, common = repository.top, repository.common_dir
    setting = user_settings(repository.git_dir).get("core.hookspath")
    folder = top / user_path(setting) if setting else common / "hooks"
    hooks: list[Path] = []
    with suppress(OSError):
        hooks = [one for one in folder.iterdir() if _HOOK.fullmatch(one.name)]
    hooks = [hook for hook in hooks if os.access(hook, os.X_OK)]

    visible = [*shown, common]
    needed = folder.parent if folder.name == "_" else folder  # Husky's hooks call those above.
    others = [*visible, *private_folders(), *private_files()]
    apart = not any(one.is_relative_to(needed) or needed.is_relative_to(one) for one in others)
    added = [needed] if hooks and apart and top in needed.parents else []
    added = [one for one in added if real_path(one) == one]
    # Only the user's own setting is passed on with their home folder spelled out.
    lost = setting and setting[0] == "~" and setting != user_settings().get("core.hookspath")
    for path in (way for hook in hooks for way in (Path(os.path.normpath(hook)), real_path(hook))):
        if lost or not any(map(path.is_relative_to, [*visible, *added])):
            _warn_once(path.parent)
    return [Mount(one, str(one)) for one in added]


@functools.cache
def _warn_once(folder: Path) -> None:
    logger.warning(
        "Git's hooks in %r do not run, because commands cannot see them. "
        "Show them with --mount, and name them in core.hooksPath by their real path.",
        str(folder),
    )
