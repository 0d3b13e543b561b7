"""One skill, ready to be mounted or staged."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from skillkit.bundle import is_valid_name
from skillkit.client.pinned import DIGEST
from skillkit.errors import IntegrityError


@dataclass(frozen=True, kw_only=True)
class LoadedSkill:
    name: str
    description: str
    digest: str
    folder: Path
    """In the cache, and checked against `digest` by this load. Never write to it."""
    skill_file: str
    """The name of the SKILL.md in `folder`, in the author's own case."""
    ref: str
    """The reference that asked for it."""
    id: str | None
    """The registry's ID; `None` for a folder or zip."""
    version: str | None
    """The registry's version number; `None` for a folder or zip."""
    label: str | None
    """The semver label, if it has one."""
    metadata: Mapping[str, str] = field(compare=False, repr=False)
    frontmatter: Mapping[str, object] = field(compare=False, repr=False)
    implicit: bool = True
    """Whether the model may choose it. If not, only the user can, by name."""
    registry: str | None = field(default=None, compare=False)
    """The URL that it came from; `None` for a folder or zip."""
    path: str | None = field(default=None, compare=False)
    """The absolute path that it came from; `None` unless it is a folder or zip."""
    git: str | None = field(default=None, compare=False)
    """`URL@COMMIT#FOLDER`, if it came from a git repository."""

    def read_text(self) -> str:
        """The whole of its SKILL.md."""
        try:
            return (self.folder / self.skill_file).read_text("utf-8-sig", errors="replace")
        except OSError as error:
            raise IntegrityError(
                f"cannot read {self.name} in the cache: {error.strerror}",
                hint="Load it again, which mends the cache.",
            ) from error


@dataclass(frozen=True, kw_only=True)
class Pin:
    """What it takes to load the same content again. The fields are those of `LoadedSkill`."""

    name: str
    digest: str
    ref: str
    id: str | None = None
    version: str | None = None
    registry: str | None = None
    path: str | None = None
    git: str | None = None

    def __post_init__(self) -> None:
        if not (is_valid_name(self.name) and DIGEST.fullmatch(self.digest)):
            raise ValueError("both become paths, so the name and the digest must be well formed")
