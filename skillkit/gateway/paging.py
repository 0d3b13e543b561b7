"""OpenAI's lists, a page at a time."""

import heapq
from collections.abc import Callable, Iterable
from typing import Annotated, Literal, TypeVar

from fastapi import Query
from pydantic import Field

from skillkit.gateway.shapes import Strict
from skillkit.wire import Listed, Page

Item = TypeVar("Item", bound=Listed)


class Paging(Strict):
    after: str | None = None
    limit: int = Field(default=20, ge=1, le=100)
    order: Literal["asc", "desc"] = "desc"

    def page(self, items: Iterable[Item], place_of: Callable[[str], str] = str) -> Page[Item]:
        """The order comes from IDs alone, so `after` may name what has since been deleted."""
        ascending = self.order == "asc"
        if self.after:
            start = place_of(self.after)
            items = (
                item
                for item in items
                if (place_of(item.id) > start if ascending else place_of(item.id) < start)
            )
        first = heapq.nsmallest if ascending else heapq.nlargest
        found = first(self.limit + 1, items, key=lambda item: place_of(item.id))
        data = found[: self.limit]
        return Page(
            data=data,
            first_id=data[0].id if data else None,
            last_id=data[-1].id if data else None,
            has_more=len(found) > self.limit,
        )


ThisPage = Annotated[Paging, Query()]
