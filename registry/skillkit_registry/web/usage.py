"""The pages on usage: one for each skill, and one that lists them."""

from contextlib import suppress
from typing import Annotated

from fastapi import Query, Response

from skillkit.errors import NotFoundError
from skillkit.server.paging import Paging
from skillkit.wire.usage import DEFAULT_DAYS, MAX_DAYS
from skillkit_registry import usage
from skillkit_registry.web.context import ThisContext
from skillkit_registry.web.guard import page_router
from skillkit_registry.web.namespaces import namespace_names
from skillkit_registry.web.subject import find_version

ROWS_PER_PAGE = 100
PERIODS = (7, DEFAULT_DAYS, 90, MAX_DAYS)

Days = Annotated[int, Query(ge=1, le=MAX_DAYS)]

router = page_router("/ui")


@router.get("/usage")
def usage_list(
    context: ThisContext, namespace: str = "", days: Days = DEFAULT_DAYS, unused: bool = False
) -> Response:
    registry, caller = context.registry, context.caller
    paging = Paging(after=context.after, limit=ROWS_PER_PAGE)
    page = usage.list_usage(
        registry, caller, paging, namespace=namespace or None, days=days, only_unused=unused
    )
    with registry.database.read() as connection:
        names = namespace_names(connection, caller)
    return context.page(
        "usage_list",
        page=page,
        namespace=namespace,
        namespaces=names,
        days=days,
        periods=sorted({*PERIODS, days}),
        unused=unused,
    )


@router.get("/skills/{namespace}/{name}/usage")
def skill_usage(
    context: ThisContext, namespace: str, name: str, version: str = "", days: Days = DEFAULT_DAYS
) -> Response:
    registry, caller, full_name = context.registry, context.caller, f"{namespace}/{name}"
    subject = find_version(context, namespace, name)
    with suppress(NotFoundError):  # A deleted version has a record, but no pages of its own.
        subject = find_version(context, namespace, name, version) if version else subject
    report = usage.skill_usage(registry, caller, full_name, version=version or None, days=days)
    paging = Paging(after=context.after, limit=ROWS_PER_PAGE)
    fetchers = usage.list_fetchers(registry, caller, full_name, paging, version or None)
    return subject.page(
        "usage",
        report=report,
        page=fetchers,
        only=version,
        days=days,
        periods=sorted({*PERIODS, days}),
    )
