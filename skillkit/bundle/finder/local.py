"""Opens folders and zips as sources of skills."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from skillkit.bundle.files.bundle import Bundle
from skillkit.bundle.files.disk import LocalPath, OpenedPath, open_path
from skillkit.bundle.files.folder import FolderTree, WorkTrees
from skillkit.bundle.files.tree import base_name
from skillkit.bundle.finder.search import SkillFolder, Spot
from skillkit.bundle.finder.source import SkillSource
from skillkit.errors import BundleError


class LocalSkill(NamedTuple):
    """A skill to check, valid or not, with the path by which a user would name it."""

    path: Path
    found: SkillFolder | BundleError
    """Its folder, or why the path could not be opened."""
    aliases: Sequence[Path] = ()
    precedence: tuple[int, int] = (0, 0)
    """Of several skills with one name, the lowest keeps it."""

    @property
    def place_on_disk(self) -> str | None:
        """Its folder's real path, unless it is in a zip or could not be opened."""
        match self.found:
            case SkillFolder(tree=FolderTree(), place=place):
                return place
        return None

    def read(self) -> Bundle:
        if isinstance(self.found, BundleError):
            raise self.found
        bundle = self.found.read()
        if not self.place_on_disk:
            _ = bundle.digest  # Damage in a zip shows only when every byte is read.
        return bundle


class LocalSources(ExitStack):
    """Opens each folder or zip once, and keeps it open until the block ends."""

    def __init__(self) -> None:
        super().__init__()
        self.notices: list[str] = []
        """What `distinct_skills` has to say of the sources that it searched."""
        self.without_skills: list[Path] = []
        """The paths in which `distinct_skills` found no SKILL.md."""
        self._opened: dict[Path, OpenedPath] = {}
        self._attached: dict[Path, SkillSource] = {}
        self._work_trees: WorkTrees = {}

    def attach(self, path: Path, source: SkillSource) -> None:
        """Let `path` stand in `distinct_skills` for a source that is not on disk."""
        self._attached[path] = source

    def open(self, path: Path, *, single: bool = False, exclude: Sequence[str] = ()) -> SkillSource:
        """Search a folder, a zip or `SOURCE#FOLDER`. A path to a SKILL.md implies `single`."""
        source, folder, names_skill_file = LocalPath.parse(path)
        if not (opened := self._opened.get(source)):
            opened = self._opened[source] = self.enter_context(open_path(source, self._work_trees))
        return SkillSource(
            opened.tree,
            opened.top,
            Spot(opened.place_of(folder), folder),
            base_name(folder) or opened.name,
            reference=lambda each: str(path_in(source, each)),
            single=single or names_skill_file,
            exclude=exclude,
        )

    def distinct_skills(self, paths: Iterable[Path]) -> list[LocalSkill]:
        """Return each skill at or under `paths` once, however many paths and links lead to it."""
        skills: dict[object, LocalSkill] = {}
        for number, path in enumerate(paths):
            for skill in self._skills_at(path, number):
                skills.setdefault(skill.place_on_disk or skill.path, skill)
        return list(skills.values())

    def _skills_at(self, path: Path, number: int) -> Iterator[LocalSkill]:
        try:
            source = self._attached.get(path) or self.open(path)
        except BundleError as error:
            yield LocalSkill(path, error)
            return
        self.notices += [f"{path}: {notice}" for notice in source.notices]
        if not source.folders:
            self.without_skills.append(path)
        top = LocalPath.parse(path).source
        ranks = {each.folder: rank for rank, each in enumerate(source.by_precedence())}
        # A folder with no skill under it is taken for one, so that it cannot pass in silence.
        for found in source.folders or [source.start]:
            is_named = found.folder == source.start.folder
            yield LocalSkill(
                path if is_named and path not in self._attached else path_in(top, found.folder),
                found,
                [path_in(top, each) for each in found.aliases],
                (number, ranks.get(found.folder, 0)),
            )


def path_in(source: Path, folder: str) -> Path:
    """Return the path by which a user would name a folder of a local source."""
    return Path(f"{source}#{folder}") if folder and source.is_file() else source / folder


def find_skills(path: Path) -> list[Path]:
    """Return each distinct skill folder at or under `path`. Any other path is returned as it is."""
    if not path.is_dir():
        return [path]
    with LocalSources() as sources:
        return [path / each.folder for each in sources.open(path).folders]
