"""Record one thing that a skill needs, and where the skill shows it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

Kind = Literal["python", "npm", "program"]
Evidence = Literal["declared", "script", "install-line", "example"]
STRONGEST_FIRST: tuple[Evidence, ...] = get_args(Evidence)
FROM_USER = "--with"
"""A package that the user asked for, and not a skill, has this as its `file`."""


@dataclass(frozen=True, kw_only=True)
class Need:
    """A need is a Python package, an npm package or a program."""

    kind: Kind
    name: str
    """This is the package's normalised name, without extras or a version, or the command."""
    requirement: str
    """The installer is given this, such as `markitdown[pptx]>=0.1` or `docx@^9`."""
    evidence: Evidence
    file: str
    """This file shows the need. Its path is relative to the skill's folder."""
    line: int
    guess: bool = False
    """This says whether the name is only assumed from the name of an imported module."""


@dataclass(frozen=True)
class Needs:
    """Lists all that one skill needs, strongest evidence first."""

    found: Sequence[Need] = ()
    warnings: Sequence[str] = ()
    """Each message describes a declaration that was refused, with its place and a hint."""
