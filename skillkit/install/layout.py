"""Where agents look for skills, and where an install may write."""

import os
from collections.abc import Iterable
from pathlib import Path

from skillkit.errors import ConfigError

# The same folders serve a project and, under the home folder, a user.
TARGETS = {"agents": Path(".agents/skills"), "claude": Path(".claude/skills")}


class Layout:
    """A project's links came with its repository, so they must stay inside it.

    Links in the home folder are the user's own, and often lead to a folder of dotfiles.
    """

    def __init__(self, root: Path) -> None:
        self.root = _real(root)
        self.is_home = self.root == _real(Path.home())

    def folders(self, targets: Iterable[str]) -> list[Path]:
        """The targets' real folders. One that two targets share is listed once."""
        folders = []
        for target in targets:
            if target not in TARGETS:
                raise ConfigError(
                    f"there is no target {target!r}", hint=f"Choose from: {', '.join(TARGETS)}."
                )
            folders.append(self.follow(self.root / TARGETS[target]))
        return list(dict.fromkeys(folders))

    def reachable_folders(self) -> list[Path]:
        """Every folder that an earlier install, with other targets, may have written to."""
        folders = (_real(self.root / folder) for folder in TARGETS.values())
        return list(dict.fromkeys(filter(self.allows, folders)))

    def follow(self, path: Path) -> Path:
        """Where a write to `path` would land."""
        if not self.allows(real := _real(path)):
            raise ConfigError(
                f"{self.show(path)} leads to {real}, which is outside the project's own files",
                hint="Replace the link with a real folder or file, or use --user.",
            )
        return real

    def allows(self, real: Path) -> bool:
        if self.is_home:
            return True
        return self.root in real.parents and ".git" not in Path(self.show(real).lower()).parts

    def show(self, path: Path) -> str:
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Unlike `resolve`, this bears a loop of links.
