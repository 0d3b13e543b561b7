"""What a guard needs of a request before its body is read: the sender, and a limit on its size."""

from typing import Any

from fastapi import Depends, Request
from starlette.types import Message


def bearer_token(request: Request) -> str:
    """Return the token in the Authorization header, or "" if there is none."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def client_address(request: Request) -> str:
    """Return the peer's address, or the one that a trusted proxy has forwarded."""
    return request.client.host if request.client else "unknown"


def limit_body(request: Request, limit: int, error: Exception) -> Request:
    """Return `request` with a body that raises `error` once it is known to pass `limit` bytes."""
    if int(request.headers.get("content-length", 0)) > limit:
        raise error
    received = 0  # A chunked body has no Content-Length, so the bytes are counted too.

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if received > limit:
            raise error
        return message

    return Request(request.scope, receive)


def from_state(name: str) -> Any:
    """Return a dependency on `request.state.<name>`, which fails unless a guard has set it."""

    async def read(request: Request) -> object:  # FastAPI would send a plain function to a thread.
        return getattr(request.state, name)

    return Depends(read)
