"""Finds and reads `skillkit.toml`, in which a repository keeps the settings of its skills."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from skillkit.errors import ConfigError

PROJECT_FILE = "skillkit.toml"

_FORM = (
    'The file can start with a line such as namespace = "team". To switch rules off, write '
    'a line [validate], then a line such as: ignore = ["long-body"]'
)


@dataclass(frozen=True)
class ProjectFile:
    """What one `skillkit.toml` says. The code that uses a setting checks its meaning."""

    path: Path
    namespace: str | None
    ignored_rules: tuple[str, ...]


class ProjectFiles:
    """Finds the project files of many skills, and reads each file once."""

    def __init__(self) -> None:
        self._files: dict[str, ProjectFile | None] = {}
        self._parents: dict[str, str | None] = {}

    def above(self, skill: Path) -> Iterator[ProjectFile]:
        """Yield the files at and above a skill, nearest first, up to its repository's top."""
        folder: str | None = os.path.abspath(skill)  # noqa: PTH100 - `resolve` would follow links.
        while folder is not None:
            if folder not in self._files:
                self._visit(folder)
            if file := self._files[folder]:
                yield file
            folder = self._parents[folder]

    def _visit(self, folder: str) -> None:
        file, parent = f"{folder}/{PROJECT_FILE}", os.path.split(folder)[0]
        self._files[folder] = _read(Path(file)) if os.path.lexists(file) else None
        is_top = parent == folder or os.path.lexists(f"{folder}/.git")
        self._parents[folder] = None if is_top else parent


def _read(file: Path) -> ProjectFile:
    # pydantic is slow to import, and most skills have no project file.
    from pydantic import Field

    from skillkit.config.table import Table, read_table

    class Validate(Table):
        ignore: list[str] = Field(default_factory=list)

    class Project(Table):
        namespace: str | None = None
        rules: Validate = Field(default_factory=Validate, alias="validate")

    try:
        project = read_table(file, Project)
    except ConfigError as failure:
        raise ConfigError(failure.message, hint=_FORM) from failure
    return ProjectFile(file, project.namespace, tuple(project.rules.ignore))
