"""Finds an agent by its name, and the folders in which it looks for skills."""

import os
from collections.abc import Iterable
from pathlib import Path

from skillkit.bundle.agents import TARGETS, Target
from skillkit.config import user_path
from skillkit.errors import ConfigError
from skillkit.files import real_path

OTHER_FOLDERS = tuple(
    f"{folder}/skills"
    for folder in (".codex", ".copilot", ".cursor", ".gemini", ".github", ".opencode")
)
"""Where the agents that read the shared folder also look, and so where people put skills."""
ALIASES = {
    "claude-code": "claude",
    "gemini-cli": "gemini",
    "github-copilot": "copilot",
    "kiro-cli": "kiro",
    "qwen-code": "qwen",
    "universal": "agents",
}
"""What `npx skills` calls the same agents."""


def target_name(text: str) -> str:
    """Return the key in `TARGETS` that `text` means, or raise `ConfigError`."""
    name = "-".join(text.lower().split())
    if (name := ALIASES.get(name, name)) not in TARGETS:
        raise ConfigError(
            f'there is no target "{text}"', hint=f"List one or more of: {', '.join(TARGETS)}"
        )
    return name


def target_folders(root: Path, names: Iterable[str] = TARGETS) -> dict[str, Path]:
    """Return each target's folder in the project at `root`, which may be the home folder."""
    if real_path(root) != real_path(Path.home()):
        return {name: root / TARGETS[name].folder for name in names}
    return {name: root / _user_folder(TARGETS[name]) for name in names}


def _user_folder(target: Target) -> Path:
    if target.variable and (home := os.environ.get(target.variable, "").strip()):
        return user_path(home).absolute() / target.moved_folder
    return Path(target.user_folder or target.folder)
