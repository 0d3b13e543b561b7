"""Cursor paging, as OpenAI's list routes do it."""

from typing import Literal, TypeVar

from pydantic import BaseModel, Field

from skillkit import wire

Item = TypeVar("Item", bound=wire.Listed)


class Paging(BaseModel):
    after: str | None = Field(default=None, description="The `id` of the last item seen.")
    limit: int = Field(default=20, ge=1, le=1000)
    order: Literal["asc", "desc"] = "desc"


def as_page(found: list[Item], limit: int | None = None) -> wire.Page[Item]:
    """Return the first `limit` items, or all. Pass one more than `limit` to set `has_more`."""
    items = found[:limit]
    return wire.Page(
        data=items,
        first_id=items[0].id if items else None,
        last_id=items[-1].id if items else None,
        has_more=len(found) > len(items),
    )
