"""The home page, which lists and searches the skills."""

from fastapi import Response

from skillkit_registry.store import catalog, lifecycle, search
from skillkit_registry.web.context import PAGE_SIZE, ThisContext
from skillkit_registry.web.guard import page_router
from skillkit_registry.web.namespaces import namespace_names

router = page_router()


@router.get("/")
def browse(context: ThisContext, q: str = "", namespace: str = "") -> Response:
    caller, q, within = context.caller, q.strip(), namespace or None
    with context.registry.database.read() as connection:
        if q:
            page = search.find(
                connection, caller, q, namespace=within, after=context.after, limit=PAGE_SIZE
            )
        else:
            page = catalog.list_skills(connection, caller, context.paging, namespace=within)
            if not page.data:
                caller.require_user()  # Nothing is public, so signing in is all there is to do.
        names = namespace_names(connection, caller)
        defaults = lifecycle.defaults_of(connection, caller, page.data)
    return context.page(
        "browse", page=page, defaults=defaults, q=q, namespace=namespace, namespaces=names
    )
