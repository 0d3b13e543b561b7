"""Collections: sets of published skills that a project follows as a whole."""

from collections.abc import Iterable
from typing import NamedTuple, Self

from skillkit.bundle import is_valid_name, parse_reference
from skillkit.errors import BadReferenceError
from skillkit.sources import Ref
from skillkit.sources.kinds import published_ref

EVERYTHING = "*"


class CollectionName(NamedTuple):
    """A collection in a registry or, as `namespace/*`, all of a namespace's skills."""

    namespace: str
    name: str

    @classmethod
    def parse(cls, text: str) -> Self:
        namespace, _, name = text.strip().partition("/")
        if name == EVERYTHING and is_valid_name(namespace):
            return cls(namespace, name)
        if "@" not in text and (reference := parse_reference(text)).name:
            return cls(reference.namespace, reference.name)
        raise BadReferenceError(
            f"{text!r} does not name a collection", hint="Write NAMESPACE/NAME or NAMESPACE/*."
        )

    def members(self, texts: Iterable[str]) -> tuple[Ref, ...]:
        """Parse the members that a registry or a lock lists. None can be a path or a URL."""
        references = list(map(parse_reference, texts))
        for each in references:
            if not each.name or (self.name == EVERYTHING and each.namespace != self.namespace):
                raise BadReferenceError(f"{each} cannot be a member of {self}")
        return tuple(map(published_ref, references))

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"
