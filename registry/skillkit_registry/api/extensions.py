"""The routes that skillkit adds to OpenAI's."""

from pydantic import ConfigDict
from sqlalchemy import Connection

from skillkit import wire
from skillkit.errors import BadReferenceError, NotFoundError
from skillkit_registry.api import problems
from skillkit_registry.api.guard import Caller, ThisRegistry, guarded_router
from skillkit_registry.api.upload import Uploaded
from skillkit_registry.publish import Target, publish
from skillkit_registry.resolve import resolve

router = guarded_router()


class References(wire.ResolveRequest):
    # Measuring also refuses text that is not Unicode, which the reply could not quote.
    # FastAPI warns about a body model whose build is deferred.
    model_config = ConfigDict(str_max_length=1024, defer_build=False)


@router.get("/me")
async def identify_caller(caller: Caller) -> wire.Identity:
    return wire.Identity(user=caller.name, admin=caller.admin)


@router.post("/publish")
def publish_skill(registry: ThisRegistry, caller: Caller, upload: Uploaded) -> wire.Publication:
    target, default = Target(upload.options.namespace), upload.options.default
    return publish(registry, upload.bundle(), target, publisher=caller, default=default)


@router.post("/resolve")
def resolve_references(registry: ThisRegistry, request: References) -> wire.ResolveReply:
    with registry.database.read() as connection:
        return wire.ResolveReply(data=[_resolution(connection, ref) for ref in request.refs])


def _resolution(connection: Connection, ref: str) -> wire.Resolution:
    try:
        return wire.Resolution(ref=ref, version=resolve(connection, ref))
    except (BadReferenceError, NotFoundError) as error:
        _, problem = problems.describe(error)
        return wire.Resolution(ref=ref, error=problem)
