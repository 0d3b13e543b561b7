"""Proxies OpenAI's skill routes to the registry, so that a client needs only one base URL."""

import re

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from starlette.exceptions import HTTPException

from skillkit import http
from skillkit.gateway.context import ThisCaller, ThisGateway, guarded_router

router = guarded_router()

# No segment starts with a dot or holds an escape, so none leads to another registry route.
_SEGMENT = r"/\w[\w.+-]*"
_OPENAI_ROUTE = re.compile(
    rf"/v1/skills(?:{_SEGMENT}(?:/versions(?:{_SEGMENT})?)?(?:/content)?)?", re.ASCII
)
_METHODS = ["GET", "POST", "DELETE"]
_SENT = ("content-type", "content-length")
_RETURNED = (*_SENT, "content-disposition", "retry-after", "x-should-retry")


@router.api_route("/skills", methods=_METHODS)
@router.api_route("/skills/{rest:path}", methods=_METHODS)
async def pass_to_registry(request: Request, caller: ThisCaller, gateway: ThisGateway) -> Response:
    if not _OPENAI_ROUTE.fullmatch(path := request.scope["path"]):
        raise HTTPException(404)
    headers = {name: request.headers[name] for name in _SENT if name in request.headers}
    outgoing = gateway.registry.build_request(
        request.method,
        path,
        params=tuple(request.query_params.multi_items()),
        headers={"accept-encoding": "identity", **headers, **http.bearer(caller.registry_token)},
        content=request.stream() if request.method == "POST" else None,
    )
    with http.reaching("the registry", hint="Ask the gateway's operator to check --registry."):
        reply = await gateway.registry.send(outgoing, stream=True)
    gateway.cleanup.push_async_callback(reply.aclose)
    headers = {name: reply.headers[name] for name in _RETURNED if name in reply.headers}
    return StreamingResponse(reply.aiter_raw(), reply.status_code, headers)
