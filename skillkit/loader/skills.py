"""What `load` returns."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from skillkit import loader
from skillkit.config import user_path
from skillkit.loader.catalog import CONTAINER_ROOT, fits, render_catalog
from skillkit.loader.skill import LoadedSkill, saved_pin

if TYPE_CHECKING:
    from openai.types.responses import InlineSkillParam, LocalSkillParam

# Each mount slows a container's start, and a command line holds only so many.
MOST_MOUNTS = 16


class Skills(Sequence[LoadedSkill]):
    """Skills with distinct names, in the order asked for. `[]` and `in` also take a name."""

    def __init__(self, skills: Iterable[LoadedSkill] = (), *, warnings: Iterable[str] = ()) -> None:
        self._skills = tuple(skills)
        self._by_name = {skill.name: skill for skill in self._skills}
        self._offered = [skill for skill in self._skills if skill.implicit]
        self.warnings: Sequence[str] = tuple(warnings)
        """What the loader forgave, left out or assumed. Show these to the user."""

    def get(self, name: str) -> LoadedSkill | None:
        return self._by_name.get(name)

    def catalog(
        self, root: str | os.PathLike[str] = CONTAINER_ROOT, budget: int | None = None
    ) -> str:
        """Return the catalog for a model that finds each skill at `root/<name>`.

        Past `budget` tokens, it lists the first few and sends the model to the search tool.
        """
        return render_catalog(self._offered, root, budget)

    def fits(self, budget: int) -> bool:
        """Return whether the whole catalog is within `budget` tokens, and so needs no search."""
        return fits(self._offered, budget)

    def search(self, query: str) -> list[LoadedSkill]:
        """Return the skills that the model may choose and that match `query`, best first."""
        return loader.search.search(self._offered, query)

    def mounts(self) -> Sequence[tuple[Path, str]]:
        """Return what to mount read-only, and where, to have each skill at `/skills/<name>`."""
        if len(self) > MOST_MOUNTS:
            return [(loader.tree.tree_of(self._skills), CONTAINER_ROOT)]
        return [(skill.folder, f"{CONTAINER_ROOT}/{skill.name}") for skill in self]

    def pins(self) -> list[dict[str, Any]]:
        """Return JSON from which `load_pinned` gives these same skills."""
        return list(map(saved_pin, self))

    def stage(self, into: str | os.PathLike[str]) -> None:
        """Copy each skill to `into/<name>`: all of them, or none.

        Only a folder that an earlier call wrote, and nobody has changed since, is replaced.
        """
        loader.staging.stage_skills(self._skills, user_path(into))

    def as_local_shell(self, root: str | os.PathLike[str] | None = None) -> list["LocalSkillParam"]:
        """Return `skills` for OpenAI's `local` shell, each at `root/<name>` or in the cache."""
        return loader.openai.as_local_shell(self._offered, root)

    def as_inline(self) -> list["InlineSkillParam"]:
        """Return `skills` for OpenAI's hosted containers, each with its files as a zip."""
        return loader.openai.as_inline(self._offered)

    def __or__(self, other: "Skills") -> "Skills":
        """Join two sets. Of two skills with one name, the left is kept."""
        distinct, shadowed = first_of_each_name([*self, *other])
        return Skills(distinct, warnings=[*self.warnings, *other.warnings, *shadowed])

    def __iter__(self) -> Iterator[LoadedSkill]:
        return iter(self._skills)

    def __contains__(self, skill: object) -> bool:
        return skill in (self._by_name if isinstance(skill, str) else self._skills)

    @overload
    def __getitem__(self, index: int | str) -> LoadedSkill: ...
    @overload
    def __getitem__(self, index: slice) -> "Skills": ...
    def __getitem__(self, index: int | str | slice) -> "LoadedSkill | Skills":
        if isinstance(index, str):
            return self._by_name[index]
        if isinstance(index, slice):
            return Skills(self._skills[index], warnings=self.warnings)
        return self._skills[index]

    def __len__(self) -> int:
        return len(self._skills)

    def __repr__(self) -> str:
        return f"<Skills {[skill.name for skill in self._skills]}>"


def first_of_each_name(skills: Iterable[LoadedSkill]) -> tuple[list[LoadedSkill], list[str]]:
    """Return the skills to keep, and a warning for each other one that is not a mere copy."""
    kept: dict[str, LoadedSkill] = {}
    warnings = []
    for skill in skills:
        first = kept.setdefault(skill.name, skill)
        if first.digest != skill.digest:
            warnings.append(f"skipped {skill.ref}: {first.ref} is also named {skill.name}")
    return list(kept.values()), warnings
