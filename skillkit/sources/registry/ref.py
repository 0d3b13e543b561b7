"""References to published skills: a `Reference`, and the registry in which it resolves."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from skillkit import wire
from skillkit.bundle import Number, Reference, parse_reference
from skillkit.config import registry_url
from skillkit.errors import BadReferenceError
from skillkit.sources.protocol import Location, Pin, Ref


@dataclass(frozen=True)
class RegistryRef(Ref):
    kind = "registry"

    reference: Reference
    registry: str = ""
    """The registry's URL, which is empty until `with_registry` sets it."""

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(parse_reference(text))

    @classmethod
    def from_location(cls, location: Location) -> Self:
        reference = parse_reference(f"{location.within}@{location.version or 'default'}")
        if not isinstance(reference.selector, Number):
            raise BadReferenceError(f"{location.within} has no version number")
        return cls(reference, location.address)

    @classmethod
    def of(cls, record: wire.Version, registry: str) -> Self:
        """Return the exact reference to a version."""
        number = Number(int(record.version))
        return cls(Reference(None, record.namespace, record.name, number), registry)

    @property
    def location(self) -> Location:
        reference = self.reference
        within = reference.skill_id or f"{reference.namespace}/{reference.name}"
        return Location(self.registry, within, str(reference.selector))

    @property
    def canonical(self) -> str:
        return f"{self.location.within}@{self.location.version}"

    @property
    def published(self) -> Reference:
        return self.reference

    def with_registry(self, registry_for: Callable[[str], str]) -> Self:
        return replace(self, registry=registry_url(registry_for(self.reference.namespace)))

    def show_version(self, pin: Pin) -> str:
        return pin.label or f"version {self.reference.selector}"
