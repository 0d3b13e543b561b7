"""Keyset paging: a page costs the same wherever in the list it starts."""

from collections.abc import Callable
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, Row, Select, select

from skillkit import wire
from skillkit.errors import RegistryError

Item = TypeVar("Item", bound=wire.Listed)


class Paging(BaseModel):
    after: str | None = Field(default=None, description="The `id` of the last item seen.")
    limit: int = Field(default=20, ge=1, le=1000)
    order: Literal["asc", "desc"] = "desc"


def read_page(
    connection: Connection,
    query: Select[*tuple[Any, ...]],
    paging: Paging,
    *,
    key: ColumnElement[int],
    cursor: ColumnElement[bool],
    item: Callable[[Row[*tuple[Any, ...]]], Item],
) -> wire.Page[Item]:
    """Order `query` by `key`, starting past the row that `cursor` picks out."""
    ascending = paging.order == "asc"
    if paging.after:
        position = connection.scalar(select(key).where(cursor))
        if position is None:
            raise bad_cursor(paging)
        query = query.where(key > position if ascending else key < position)
    query = query.order_by(key if ascending else key.desc()).limit(paging.limit + 1)
    return as_page([item(row) for row in connection.execute(query)], paging.limit)


def as_page(found: list[Item], limit: int) -> wire.Page[Item]:
    """`found` is what a query for one more than `limit` gave."""
    items = found[:limit]
    return wire.Page(
        data=items,
        first_id=items[0].id if items else None,
        last_id=items[-1].id if items else None,
        has_more=len(found) > limit,
    )


def bad_cursor(paging: Paging) -> RegistryError:
    return RegistryError(
        f"after: {paging.after!r} is not the ID of an item in this list",
        hint="Pass the `last_id` of the page before.",
    )
