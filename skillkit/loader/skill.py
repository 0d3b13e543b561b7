"""One skill, ready to be mounted or staged."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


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
