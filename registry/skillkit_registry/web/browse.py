"""The front page: all skills, or those that match a search."""

from fastapi import Response

from skillkit_registry.store import catalog, search
from skillkit_registry.web.guard import page_router
from skillkit_registry.web.namespaces import namespace_names
from skillkit_registry.web.visit import PAGE_SIZE, ThisVisit

router = page_router()


@router.get("/")
def browse(visit: ThisVisit, q: str = "", namespace: str = "") -> Response:
    caller, q, within = visit.caller, q.strip(), namespace or None
    with visit.registry.database.read() as connection:
        if q:
            page = search.find(
                connection, caller, q, namespace=within, after=visit.after, limit=PAGE_SIZE
            )
        else:
            page = catalog.list_skills(connection, caller, visit.paging, namespace=within)
            if not page.data:
                caller.require_user()  # Nothing is public, so signing in is all there is to do.
        names = namespace_names(connection, caller)
    return visit.page("browse", page=page, q=q, namespace=namespace, namespaces=names)
