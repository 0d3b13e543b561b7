"""What may be asked of a skill's version, and which versions will do."""

from dataclasses import dataclass, field

from skillkit.bundle import Label, Number, Range, Reference
from skillkit.bundle.frontmatter.access import read_access
from skillkit.client.pinned import Pinned
from skillkit.client.sources import Fetched


@dataclass(frozen=True)
class Wanted:
    ref: str
    """A name in a registry, a git reference or a path."""
    registry: str | None = None
    """For a name: where to look, in place of its namespace's registry."""


@dataclass(frozen=True)
class Candidate:
    pinned: Pinned
    fetched: Fetched = field(compare=False)

    def __str__(self) -> str:
        pin = self.pinned
        if pin.kind == "registry":
            return f"{pin.within}@{pin.label or pin.version}"
        return pin.name


@dataclass(frozen=True, kw_only=True)
class Demand:
    """A request for the skill called `name`: the user's if `wanted`, or else another skill's."""

    name: str
    wanted: Wanted | None = None
    reference: Reference = field(default_factory=Reference)
    """Always by name, even if it was asked for by ID."""
    registry: str = ""
    only: Candidate | None = None
    """A path or a git reference means one skill, and has no `reference` or `registry`."""

    @property
    def floats(self) -> bool:
        """Whether it leaves the choice of version to the registry."""
        return not (self.only or isinstance(self.reference.selector, Number | Label | Range))

    def allows(self, pin: Pinned) -> bool:
        if self.only:
            return pin.digest == self.only.pinned.digest
        if pin.kind == "registry":
            if (pin.source, pin.within) != (self.registry, full_name(self.reference)):
                return False
        elif self.wanted:
            return False  # The user's own copy stands in only for what another skill requires.
        match self.reference.selector:
            case Number(number):
                return pin.kind == "registry" and pin.version == str(number)
            case Label(label):
                return pin.label == label
            case Range() as wanted:
                return bool(pin.label and wanted.best([pin.label]))
        return True

    def __str__(self) -> str:
        return self.wanted.ref if self.wanted else str(self.reference)


def full_name(reference: Reference) -> str:
    return f"{reference.namespace}/{reference.name}"


def requirements(fetched: Fetched) -> tuple[Reference, ...]:
    """Only ever names in a registry: a skill cannot send its user to a path or a repository."""
    return read_access(fetched.skill.metadata).requires
