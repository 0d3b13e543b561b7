"""Keyset paging, with which a page costs the same wherever in the list it starts."""

from collections.abc import Callable, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, select, tuple_

from skillkit import wire
from skillkit.errors import RegistryError
from skillkit.server.paging import Item, Paging, as_page


def read_page(
    connection: Connection,
    query: Select[*tuple[Any, ...]],
    paging: Paging,
    *,
    keys: Sequence[ColumnElement[Any]],
    cursor: ColumnElement[bool],
    item: Callable[[Row[*tuple[Any, ...]]], Item],
) -> wire.Page[Item]:
    """Return a page of `query` in the order of `keys`, after the row that `cursor` matches."""
    ascending = paging.order == "asc"
    if paging.after:
        if (position := connection.execute(select(*keys).where(cursor)).first()) is None:
            raise RegistryError(
                f"after: {paging.after!r} is not the ID of an item in this list",
                hint="Pass the `last_id` of the page before.",
            )
        key, start = tuple_(*keys), tuple(position)
        query = query.where(key > start if ascending else key < start)
    query = query.order_by(*(key if ascending else key.desc() for key in keys))
    rows = connection.execute(query.limit(paging.limit + 1))
    return as_page([item(row) for row in rows], paging.limit)
