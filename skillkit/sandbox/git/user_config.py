"""Give commands the user's git hooks, identity and those settings that are safe to share."""

import functools
import logging
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from skillkit.config import user_path
from skillkit.files import real_path
from skillkit.sandbox.git.repository import Repository
from skillkit.sandbox.git.settings import MAX_FILE_BYTES, pattern_files, user_settings
from skillkit.sandbox.host.files import read_head
from skillkit.sandbox.protocol import Mount
from skillkit.sandbox.workspace import private_files, private_folders

_HOOK = re.compile(r"(pre|post|prepare)-[a-z-]+|(commit|applypatch)-msg|reference-transaction")

logger = logging.getLogger("skillkit.sandbox.guarded")

# None of these names a program or a secret.
PASSED_ON = (
    *("core.autocrlf", "core.eol", "core.safecrlf", "core.quotepath", "core.abbrev"),
    *("diff.algorithm", "diff.renames", "status.showuntrackedfiles", "init.defaultbranch"),
    *("merge.conflictstyle", "merge.ff"),
)
# The folders above a mount belong to the container's root, and tidying is for the host's git.
# Files have another owner here, which must not make git read and filter each one again.
FIXED = (
    "[include]\npath = /etc/gitconfig\n[safe]\ndirectory = *\n"
    "[gc]\nauto = 0\n[maintenance]\nauto = false\n[core]\ncheckStat = minimal\n"
)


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


def write_preferences(folder: Path, shown_at: str, committing: Path | None) -> dict[str, str]:
    """Write the user's settings to `folder`, and return the variables that lead git to them.

    Commands see the folder at `shown_at`. `committing` is the git folder that they may change, if
    there is one.
    """
    settings = user_settings()
    chosen = {key: settings.get(key, "") for key in PASSED_ON}
    chosen = {key: value for key, value in chosen.items() if re.fullmatch(r"[\w./-]+", value)}
    folder.mkdir()
    for key, file in pattern_files(settings).items():
        (folder / key).write_bytes(read_head(file, MAX_FILE_BYTES))
        chosen[key] = f'"{shown_at}/{key}"'
    if committing and (hooks := settings.get("core.hookspath")):
        chosen["core.hookspath"] = _quoted(str(user_path(hooks)))
    lines = ["[{}]\n{} = {}\n".format(*key.split("."), value) for key, value in chosen.items()]
    # Without its program a required filter fails, so git cannot commit unfiltered content.
    for key, value in user_settings(committing).items() if committing else ():
        if required := re.fullmatch(r"filter\.(.+)\.required", key):
            lines.append(f"[filter {_quoted(required[1])}]\nrequired = {_quoted(value)}\n")
    (folder / "config").write_bytes(os.fsencode(FIXED + "".join(lines)))
    return {"GIT_CONFIG_SYSTEM": f"{shown_at}/config"}


def _quoted(text: str) -> str:
    return '"{}"'.format(re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", r"\n"))


def identity(git_dir: Path) -> dict[str, str]:
    """Return the variables that give a commit the name and email it would have on the host."""
    settings, variables = user_settings(git_dir), {}
    for role in ("author", "committer"):
        for field in ("name", "email"):
            name = f"GIT_{role}_{field}".upper()
            usual = settings.get(f"{role}.{field}") or settings.get(f"user.{field}")
            last_resort = os.environ.get("EMAIL") if field == "email" else None
            if value := os.environ.get(name) or usual or last_resort:
                variables[name] = value
    return variables
