"""The routes for publishing and loading that skillkit adds to OpenAI's."""

from typing import Annotated, get_args

from fastapi import Query, Request, Response
from pydantic import ConfigDict

from skillkit import wire
from skillkit.errors import BadReferenceError, BlockedError, NotFoundError
from skillkit_registry.api import problems
from skillkit_registry.api.download import download
from skillkit_registry.api.guard import ThisCaller, ThisRegistry, guarded_router, look_up
from skillkit_registry.api.upload import ThisUpload
from skillkit_registry.publish import PublishTarget, publish
from skillkit_registry.resolve import Locator, locating
from skillkit_registry.store import catalog, mirrors, namespaces, search

router = guarded_router()


class References(wire.ResolveRequest):
    # Measuring also refuses text that is not Unicode, which the reply could not quote.
    # FastAPI warns about a body model whose build is deferred.
    model_config = ConfigDict(str_max_length=1024, defer_build=False)


@router.get("/me")
async def identify_caller(caller: ThisCaller) -> wire.Identity:
    roles = {name: role for name in caller.memberships if (role := caller.role_in(name))}
    return wire.Identity(
        user=caller.require_user().name,
        admin=caller.is_admin,
        roles=roles,
        features=list(get_args(wire.Feature)),
        token_kind=caller.token.kind if caller.token else "personal",
    )


@router.post("/publish")
def publish_skill(
    registry: ThisRegistry, caller: ThisCaller, upload: ThisUpload
) -> wire.Publication:
    options = upload.options
    target = PublishTarget(options.namespace)
    if options.mirror:
        with registry.database.read() as connection:
            mirror = mirrors.get_mirror(connection, caller, options.mirror)
        target = PublishTarget(mirror.namespace, mirror=mirror, take_over=options.take_over)
    return publish(
        registry,
        caller,
        upload,
        target,
        default=options.default,
        results=[*(options.evaluations or ()), *filter(None, [options.evaluation])],
        origin=options.origin,
        notes=options.notes,
    )


@router.post("/resolve")
def resolve_references(
    registry: ThisRegistry, caller: ThisCaller, request: References
) -> wire.ResolveReply:
    with locating(registry.database, caller, len(request.refs)) as locator:
        found = {
            ref: _resolution(locator, ref, inspect=request.inspect) for ref in set(request.refs)
        }
    if not request.browsing:  # The files may come from a cache, with no further request.
        resolved = {each.version.id: each.version for each in found.values() if each.version}
        for version in resolved.values():
            if version.served:
                registry.usage.note(caller, version, "resolve")
    return wire.ResolveReply(data=[found[ref] for ref in request.refs])


@router.get("/blobs/{digest}")
async def download_by_digest(request: Request, digest: str) -> Response:
    version, *twins = await look_up(request, catalog.get_by_digest, digest)
    reply = await download(request, version)
    for twin in twins:  # The caller may have meant any of them.
        request.state.registry.usage.note(request.state.caller, twin, "api")
    return reply


def _resolution(locator: Locator, ref: str, *, inspect: bool) -> wire.Resolution:
    try:
        version = locator.locate(ref)
        return wire.Resolution(ref=ref, version=version if inspect else version.require_served())
    except (BadReferenceError, BlockedError, NotFoundError) as error:
        _, problem = problems.describe(error)
        return wire.Resolution(ref=ref, error=problem)


@router.get("/search")
def search_skills(
    registry: ThisRegistry,
    caller: ThisCaller,
    *,
    q: Annotated[str, Query(description="Plain words. A result has any of them.")],
    namespace: wire.Name | None = None,
    after: Annotated[str | None, Query(description="The `id` of the last item seen.")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 20,
) -> wire.Page[wire.Skill]:
    with registry.database.read() as connection:
        namespaces.require_listable(connection, caller, namespace)
    similar = registry.similar(caller, q, namespace)
    with registry.database.read() as connection:
        return search.find(
            connection, caller, q, namespace=namespace, similar=similar, after=after, limit=limit
        )
