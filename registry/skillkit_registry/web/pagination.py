"""Numbered pages of a list whose length is known."""

from dataclasses import dataclass
from typing import Self

from skillkit_registry.web.context import PAGE_SIZE


@dataclass(frozen=True)
class Pagination:
    number: int
    last: int
    total: int
    """The number of items on all pages."""

    @classmethod
    def at(cls, wanted: int, total: int) -> Self:
        """Return the page nearest to `wanted`, since a list may have shrunk under a link."""
        last = max(1, -(-total // PAGE_SIZE))
        return cls(min(max(wanted, 1), last), last, total)

    @property
    def rows(self) -> slice:
        return slice((self.number - 1) * PAGE_SIZE, min(self.number * PAGE_SIZE, self.total))

    @property
    def linked(self) -> list[int]:
        """The numbers of the pages to link to: both ends, this one and its neighbours."""
        near = range(max(1, self.number - 1), min(self.last, self.number + 1) + 1)
        return sorted({1, *near, self.last})
