"""Chooses the namespace in which a local skill is published."""

from pathlib import Path

from skillkit.bundle import DEFAULT_NAMESPACE, is_valid_name
from skillkit.config.project import ProjectFiles
from skillkit.errors import ConfigError


class NamespaceChooser:
    """Gives each skill the namespace that the user named, or else that of its project."""

    def __init__(self, named: str | None) -> None:
        self._named = named
        self._files = ProjectFiles()

    def namespace_of(self, skill: Path | None) -> str:
        """Return a skill's namespace. `skill` is None if it is not on this machine's disk."""
        if self._named:
            return self._named
        for file in self._files.above(skill) if skill else ():
            if file.namespace is None:
                continue
            if not is_valid_name(file.namespace):
                raise ConfigError(
                    f"{file.path}: {file.namespace!r} cannot be the name of a namespace",
                    hint="Use a-z, 0-9 and single hyphens.",
                )
            return file.namespace
        return DEFAULT_NAMESPACE
