"""What every data route does before it reads a body: check the token, and bound the size."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict
from starlette.types import Message

from skillkit import wire
from skillkit.errors import LimitError, NotFoundError
from skillkit_registry import auth
from skillkit_registry.access import ANONYMOUS, Caller
from skillkit_registry.registry import Registry
from skillkit_registry.store.paging import Item, as_page

MAX_JSON_BYTES = 1024 * 1024


class Body(BaseModel):
    """A JSON request. A mistyped field is refused, since ignoring it could widen a token."""

    # Measuring also refuses text that is not Unicode, which could not be stored.
    model_config = ConfigDict(extra="forbid", str_max_length=1024)


def whole_list(items: list[Item]) -> wire.Page[Item]:
    return as_page(items, len(items))


def client_address(request: Request) -> str:
    """The peer, or whom a trusted proxy says that it speaks for."""
    return request.client.host if request.client else "unknown"


def sent_token(request: Request) -> str:
    """Empty if there is none."""
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    token = bearer.strip() if scheme.lower() == "bearer" else ""
    return token or request.headers.get("x-api-key", "").strip()


def guarded_router(prefix: str = "/v1") -> APIRouter:
    return APIRouter(
        prefix=prefix, route_class=_GuardedRoute, responses={"4XX": {"model": wire.ErrorReply}}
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
        only_reads = (
            self.methods in ({"GET"}, {"HEAD"}, {"GET", "HEAD"}) or self.path == "/v1/resolve"
        )

        async def guard(request: Request) -> Response:
            caller = request.state.caller = await _authenticate(request)
            if not only_reads:
                caller.require_user()
            if self.body_field:
                refusal = LimitError("the JSON body is larger than 1 MB", hint="Send less at once.")
                request = bounded(request, MAX_JSON_BYTES, refusal)
                await request.body()  # Inside `handle`, the refusal would become a 400.
            try:
                return await handle(request)
            except NotFoundError:
                caller.require_user()  # With a token, it might be there.
                raise

        return guard


async def _authenticate(request: Request) -> Caller:
    if not (token := sent_token(request)):
        return ANONYMOUS
    registry = await _registry(request)
    return await run_in_threadpool(auth.identify, registry, token, client=client_address(request))


# These are async only so that FastAPI does not send them to a thread.
async def _registry(request: Request) -> Registry:
    registry: Registry = request.app.state.registry
    return registry


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


ThisRegistry = Annotated[Registry, Depends(_registry)]
ThisCaller = Annotated[Caller, Depends(_caller)]
