"""The home page, which lists and searches the skills."""

from typing import Literal

from fastapi import Response
from sqlalchemy import Connection

from skillkit.search.ranking import Similar
from skillkit_registry.access import Caller
from skillkit_registry.store import collections, listing, search
from skillkit_registry.store.usage.recent import RECENT_DAYS
from skillkit_registry.web.context import ThisContext
from skillkit_registry.web.guard import page_router
from skillkit_registry.web.namespaces import browsable_namespaces, namespace_names
from skillkit_registry.web.pagination import Pagination

COLLECTIONS_SHOWN = 3

router = page_router()


@router.get("/")
def browse(
    context: ThisContext,
    q: str = "",
    namespace: str = "",
    sort: Literal[listing.Order, ""] = "",
    page: int = 1,
) -> Response:
    caller, q, within = context.caller, q.strip(), namespace or None
    order = sort or (None if q else "recent")
    similar = context.registry.similar(caller, q, within)
    with context.registry.database.read() as connection:
        if q:
            # The menu keeps a namespace that the caller cannot read, or Search would drop it.
            names = [*namespace_names(connection, caller), *filter(None, [within])]
        else:
            names = browsable_namespaces(connection, caller, within)
        counts = listing.count_by_namespace(connection, caller)
        matches = _matches(connection, caller, q, within, similar) if q else None
        total = counts.get(within, 0) if within else sum(counts.values())
        pages = Pagination.at(page, total if matches is None else len(matches))
        if order:
            keys = listing.in_order(
                connection, caller, order, pages.rows, namespace=within, among=matches
            )
        else:
            keys = (matches or [])[pages.rows]
        cards = listing.cards(connection, caller, keys)
        featured, collection_count = (
            collections.newest(connection, caller, within, limit=COLLECTIONS_SHOWN)
            if not q and pages.number == 1
            else ([], 0)
        )
    return context.page(
        "browse",
        q=q,
        namespace=namespace,
        order=order,
        counts={name: counts.get(name, 0) for name in names},
        total=total,
        pages=pages,
        is_cut_short=bool(q) and pages.total >= search.MAX_RANKED,
        cards=cards,
        collections=featured,
        collection_count=collection_count,
        recent_days=RECENT_DAYS,
    )


def _matches(
    connection: Connection, caller: Caller, q: str, namespace: str | None, similar: Similar
) -> list[int]:
    """Return the keys of a search's results, best first."""
    ranked = search.ranked(connection, caller, q, namespace=namespace, similar=similar)
    # The index has only served skills, but whoever names another should learn what became of it.
    named = listing.named(connection, caller, q, namespace=namespace, limit=search.MAX_RANKED)
    unserved = [key for key in named if key not in ranked]
    served = [key for key in ranked if key in named]
    return list(dict.fromkeys([*served, *unserved, *ranked]))
