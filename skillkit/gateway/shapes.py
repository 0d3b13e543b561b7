"""What the requests and replies of every route have in common."""

import heapq
import secrets
import time
from collections.abc import Callable, Iterable

from pydantic import BaseModel, ConfigDict, Field

from skillkit.server.paging import Item, Paging, as_page
from skillkit.wire import Page


class Strict(BaseModel):
    """Part of a request. An unknown field is refused, and no error quotes what may be a secret."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)


class Deleted(BaseModel):
    id: str
    object: str
    deleted: bool = True


def new_id(prefix: str) -> str:
    """IDs sort by age, so one still marks a place in a list after its object is deleted."""
    return f"{prefix}{time.time_ns():016x}{secrets.token_hex(16)}"


class ListQuery(Paging, Strict):
    limit: int = Field(default=20, ge=1, le=100)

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
        return as_page(first(self.limit + 1, items, key=lambda item: place_of(item.id)), self.limit)
