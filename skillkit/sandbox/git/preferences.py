"""The few of the user's own git settings that commands get. None names a program or a secret."""

import os
import re
from pathlib import Path

from skillkit.sandbox.git.settings import pattern_files, read_small, user_settings

PASSED_ON = (
    *("core.autocrlf", "core.eol", "core.safecrlf", "core.quotepath", "core.abbrev"),
    *("diff.algorithm", "diff.renames", "status.showuntrackedfiles", "init.defaultbranch"),
    *("merge.conflictstyle", "merge.ff"),
)
# The folders above a mount belong to the container's root, and tidying is for the host's git.
FIXED = (
    "[include]\npath = /etc/gitconfig\n[safe]\ndirectory = *\n"
    "[gc]\nauto = 0\n[maintenance]\nauto = false\n"
)


def write_preferences(folder: Path, shown_at: str) -> dict[str, str]:
    """Fill `folder`, which commands see as `shown_at`. Return the variables that lead git to it."""
    settings = user_settings()
    chosen = {key: settings.get(key, "") for key in PASSED_ON}
    chosen = {key: value for key, value in chosen.items() if re.fullmatch(r"[\w./-]+", value)}
    folder.mkdir()
    for key, file in pattern_files(settings).items():
        (folder / key).write_bytes(read_small(file))
        chosen[key] = f'"{shown_at}/{key}"'
    lines = ("[{}]\n{} = {}\n".format(*key.split("."), value) for key, value in chosen.items())
    (folder / "config").write_text(FIXED + "".join(lines), encoding="utf-8")
    return {"GIT_CONFIG_SYSTEM": f"{shown_at}/config"}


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
