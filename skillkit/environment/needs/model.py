"""The record of one thing that a skill needs, and of where the skill shows it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

Kind = Literal["python", "npm", "program"]
Evidence = Literal["declared", "script", "install-line", "example"]
STRONGEST_FIRST: tuple[Evidence, ...] = get_args(Evidence)
USERS_OWN = "--with"
"""The `file` of a package that the user asked for, and not a skill."""


@dataclass(frozen=True, kw_only=True)
class Need:
    """A Python package, an npm package or a program."""

    kind: Kind
    name: str
    """The normalised name of the package, without extras or a version, or of the command."""
    requirement: str
    """What to give the installer, such as `markitdown[pptx]>=0.1` or `docx@^9`."""
    evidence: Evidence
    file: str
    """The file that shows the need, relative to the skill's folder."""
    line: int
    guess: bool = False
    """Whether the name is only assumed from the name of an imported module."""


@dataclass(frozen=True)
class Needs:
    """All that one skill needs, strongest evidence first."""

    found: Sequence[Need] = ()
    warnings: Sequence[str] = ()
    """One message for each declaration that was refused, with its place and the way out."""
