"""The skills of a source, as the finder lists them, with where each is from and is to go."""

import os
from dataclasses import dataclass
from pathlib import Path

from skillkit.bundle.files.folder import FolderTree
from skillkit.bundle.finder.search import SkillFolder
from skillkit.bundle.finder.source import SkillSource, SkippedSkill
from skillkit.release.namespaces import NamespaceChooser
from skillkit.sources import Ref, parse_ref, path_ref
from skillkit.sources.kinds import is_name
from skillkit.sources.protocol import OpenedSource


@dataclass(frozen=True)
class Candidate:
    """A folder with a SKILL.md, which may not be a valid one."""

    source: SkillSource
    found: SkillFolder
    path: Path
    """What messages call it: its path on this machine, or else its folder in the repository."""
    namespace: str
    repository: str | None = None
    commit: str | None = None
    """The commit that it is read from. A skill on disk or in a zip has none."""

    @property
    def folder(self) -> str:
        return self.found.folder

    @property
    def folders(self) -> tuple[str, ...]:
        """Its own folder, and those of its links and exact copies."""
        return self.found.folder, *self.found.aliases

    @property
    def on_disk(self) -> Path | None:
        return Path(self.found.place or "/") if isinstance(self.found.tree, FolderTree) else None


def source_ref(text: str) -> Ref:
    """Parse a source of files. No published skill is one, so a bare name means a folder."""
    return path_ref(text) if is_name(text) or os.path.lexists(text) else parse_ref(text)


def excluded_from(source: SkillSource) -> list[SkippedSkill]:
    """Return the skills that patterns left out, or raise if the source is past a limit."""
    return [each for each in source.skipped if each.cause == "excluded"]


def candidates_of(opened: OpenedSource, namespaces: NamespaceChooser) -> list[Candidate]:
    """Return a source's skills, in the order in which they claim their names.

    A folder with no skill in it stands for itself, so that validation says what it lacks.
    """
    source, commit = opened.content, opened.commit
    repository = opened.ref.location.address if commit else None
    candidates = []
    for found in source.by_precedence() or ([] if source.skipped else [source.start]):
        path = Path(found.folder if commit else source.reference(found.folder))
        namespace = namespaces.namespace_of(None if commit else path)
        candidates.append(Candidate(source, found, path, namespace, repository, commit))
    return candidates
