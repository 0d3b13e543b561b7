"""Writes versions of skills, in folders and in git repositories."""

import subprocess
from pathlib import Path

from tests.support import needs
from tests.support.skills import make_skill, skill_md


def write_skill(parent: Path, name: str, version: str, files: dict | None = None, **access) -> Path:
    """Write a skill whose body names it and its version. `access` is what it asks for."""
    lines = "".join(f"  skillkit-{key}: {value}\n" for key, value in access.items())
    text = skill_md(name, version=version, body=f"This is {name} {version}.\n")
    text = text.replace("\n---\n", f"\n{lines}---\n")
    return make_skill(parent, name, files={"SKILL.md": text, **(files or {})})


def commit(folder: Path) -> str:
    """Commit all that is in the folder, and return the repository's URL."""
    git = [needs.program("git"), "-c", "user.name=Ann", "-c", "user.email=ann@example.invalid"]
    for arguments in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Change skills"]):
        subprocess.run([*git, *arguments], cwd=folder, check=True, capture_output=True)
    return folder.as_uri()
