"""What every data route does before it reads a body: check the token, and bound the size."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from starlette.types import Message

from skillkit import wire
from skillkit.errors import AuthenticationError, LimitError
from skillkit_registry import auth
from skillkit_registry.registry import Registry
from skillkit_registry.store.accounts import User

MAX_JSON_BYTES = 1024 * 1024


def guarded_router() -> APIRouter:
    return APIRouter(
        prefix="/v1", route_class=_GuardedRoute, responses={"4XX": {"model": wire.ErrorReply}}
    )


def bounded(request: Request, limit: int, refusal: LimitError) -> Request:
    """`request` with a body that raises `refusal` as soon as it is known to pass `limit` bytes."""
    if int(request.headers.get("content-length", 0)) > limit:
        raise refusal
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if received > limit:
            raise refusal
        return message

    return Request(request.scope, receive)


class _GuardedRoute(APIRoute):
    """A dependency would be too late: FastAPI reads a JSON body before it runs any."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guard(request: Request) -> Response:
            request.state.caller = await _authenticate(request)
            if self.body_field:
                refusal = LimitError("the JSON body is larger than 1 MB", hint="Send less at once.")
                request = bounded(request, MAX_JSON_BYTES, refusal)
                await request.body()  # Inside `handle`, the refusal would become a 400.
            return await handle(request)

        return guard


async def _authenticate(request: Request) -> User:
    hint = "Run `skillkit login`, or send the header `Authorization: Bearer TOKEN`."
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise AuthenticationError("this registry needs a token", hint=hint)
    registry = await _registry(request)
    if user := await run_in_threadpool(auth.identify, registry.database, token.strip()):
        return user
    raise AuthenticationError("this registry does not accept the token", hint=hint)


# These are async only so that FastAPI does not send them to a thread.
async def _registry(request: Request) -> Registry:
    registry: Registry = request.app.state.registry
    return registry


async def _caller(request: Request) -> User:
    caller: User = request.state.caller
    return caller


ThisRegistry = Annotated[Registry, Depends(_registry)]
Caller = Annotated[User, Depends(_caller)]
