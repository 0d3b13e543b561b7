"""The few of the user's own git settings that commands get. None names a program or a secret."""

import os
import re
from pathlib import Path

from skillkit.config import user_path
from skillkit.sandbox.git.settings import pattern_files, read_small, user_settings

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


def write_preferences(folder: Path, shown_at: str, committing: Path | None) -> dict[str, str]:
    """Fill `folder`, which commands see as `shown_at`. Return the variables that lead git to it.

    `committing` is the git folder that commands may change, if there is one.
    """
    settings = user_settings()
    chosen = {key: settings.get(key, "") for key in PASSED_ON}
    chosen = {key: value for key, value in chosen.items() if re.fullmatch(r"[\w./-]+", value)}
    folder.mkdir()
    for key, file in pattern_files(settings).items():
        (folder / key).write_bytes(read_small(file))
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
