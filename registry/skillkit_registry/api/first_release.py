"""Keeps replies readable for release 0.1.0's client, which refuses a role that it does not know."""

import json
from typing import Any

from fastapi import Request, Response

from skillkit_registry.subpath import route_path

# These are the only replies that name a role.
_PATHS_WITH_ROLES = ("/v1/me", "/v1/namespaces", "/v1/tokens")


def sent(request: Request) -> bool:
    return request.headers.get("user-agent", "").startswith("skillkit/0.1.")


def with_known_roles(request: Request, reply: Response) -> Response:
    """Return `reply` with each uploader shown as a publisher, the nearest role that can upload."""
    if route_path(request.scope).startswith(_PATHS_WITH_ROLES) and b'"uploader"' in bytes(
        reply.body
    ):
        reply.body = json.dumps(json.loads(bytes(reply.body), object_hook=_rename_roles)).encode()
        reply.headers["content-length"] = str(len(reply.body))
    return reply


def _rename_roles(item: dict[str, Any]) -> dict[str, Any]:
    if "role" in item:
        item["role"] = _known(item["role"])
    if isinstance(roles := item.get("roles"), dict):
        item["roles"] = {namespace: _known(role) for namespace, role in roles.items()}
    return item


def _known(role: object) -> object:
    return "publisher" if role == "uploader" else role
