"""What `load` returns."""

import os
from collections.abc import Iterable, Sequence
from typing import overload

from skillkit.config import user_path
from skillkit.loader.catalog import CONTAINER_ROOT, render_catalog
from skillkit.loader.skill import LoadedSkill
from skillkit.loader.staging import stage_skills


class Skills(Sequence[LoadedSkill]):
    """Skills with distinct names, in the order asked for."""

    def __init__(self, skills: Iterable[LoadedSkill] = (), *, warnings: Iterable[str] = ()) -> None:
        self._skills = tuple(skills)
        self.warnings: Sequence[str] = tuple(warnings)
        """What the loader forgave, left out or assumed. Show these to the user."""

    def catalog(self, root: str | os.PathLike[str] = CONTAINER_ROOT) -> str:
        """Text for the model's context, given that it finds each skill at `root/<name>`."""
        return render_catalog(self._skills, root)

    def stage(self, into: str | os.PathLike[str]) -> None:
        """Copy each skill to `into/<name>`: all of them, or none.

        Only a folder that an earlier call wrote, and nobody has changed since, is replaced.
        """
        stage_skills(self._skills, user_path(into))

    @overload
    def __getitem__(self, index: int) -> LoadedSkill: ...
    @overload
    def __getitem__(self, index: slice) -> "Skills": ...
    def __getitem__(self, index: int | slice) -> "LoadedSkill | Skills":
        if isinstance(index, slice):
            return Skills(self._skills[index], warnings=self.warnings)
        return self._skills[index]

    def __len__(self) -> int:
        return len(self._skills)

    def __repr__(self) -> str:
        return f"<Skills {[skill.name for skill in self._skills]}>"
