"""A server's routes, with their parameters and the fields of their requests and replies."""

import re
from collections.abc import Iterator

import httpx

from tests.compatibility.surface.terms import Surface


def of_registry(url: str, token: str) -> Surface:
    headers = {"authorization": f"Bearer {token}"}
    reply = httpx.get(f"{url}/openapi.json", headers=headers, trust_env=False)
    return describe(reply.raise_for_status().json())


def describe(openapi: dict) -> Surface:
    shapes = openapi["components"]["schemas"]
    return {
        name(method, path): _terms(operation, shapes)
        for path, operations in openapi["paths"].items()
        for method, operation in operations.items()
    }


def name(method: str, path: str) -> str:
    """Without the names of the path's parameters, which no client sees."""
    return f"{method.upper()} {re.sub(r'{.*?}', '{}', path)}"


def _terms(operation: dict, shapes: dict) -> set[str]:
    """`query.limit` and `body.role` may be sent, and `200.data.id` is in a reply."""
    terms = set()
    for parameter in operation.get("parameters", ()):
        if parameter["in"] != "path":
            term = f"{parameter['in']}.{parameter['name']}"
            terms |= {term, f"!{term}"} if parameter.get("required") else {term}
    for field, required in _fields("body", operation.get("requestBody", {}), shapes):
        terms |= {field, f"!{field}"} if required else {field}
    for status, reply in operation["responses"].items():
        if status.startswith("2"):
            terms |= {status, *(field for field, _ in _fields(status, reply, shapes))}
    return terms


def _fields(prefix: str, node: object, shapes: dict) -> Iterator[tuple[str, bool]]:
    """Each field at any depth, and whether it is required."""
    match node:
        case {"$ref": str(reference)}:
            yield from _fields(prefix, shapes[reference.rpartition("/")[2]], shapes)
        case {"properties": dict(properties)}:
            for field, shape in properties.items():
                yield f"{prefix}.{field}", field in node.get("required", ())
                yield from _fields(f"{prefix}.{field}", shape, shapes)
        case dict() | list():
            for child in node.values() if isinstance(node, dict) else node:
                yield from _fields(prefix, child, shapes)
