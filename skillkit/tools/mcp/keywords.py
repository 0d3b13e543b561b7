"""Read the keywords of an untrusted JSON Schema. One of the wrong shape counts as absent."""

from typing import Any
from urllib.parse import unquote

Schema = dict[str, Any]

_TYPES: dict[type, str] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    list: "array",
    dict: "object",
    type(None): "null",
}


def resolve_pointer(root: Schema, reference: str) -> Schema:
    """Follow a JSON pointer. Nothing is fetched: any other reference allows any value."""
    start, *steps = unquote(reference).split("/")
    target: Any = root if start == "#" else None
    try:
        for step in steps:
            key = step.replace("~1", "/").replace("~0", "~")
            target = target[int(key) if isinstance(target, list) else key]
    except (LookupError, TypeError, ValueError):
        return {}
    if not isinstance(target, dict):
        return {}
    return {key: target[key] for key in target if key not in ("$defs", "definitions")}


def merge(schema: Schema, other: Schema) -> None:
    """Add the rules of `other` to `schema`. Where both have a keyword, the first one stands."""
    ours, theirs = properties_of(schema), properties_of(other)
    required = [*strings(schema.get("required")), *strings(other.get("required"))]
    schema |= {key: other[key] for key in other if key not in schema}
    if ours and theirs:
        both = {name: {"allOf": [ours[name], theirs[name]]} for name in theirs if name in ours}
        schema["properties"] = ours | theirs | both
    if required:
        schema["required"] = required


def types_of(schema: Schema) -> list[str]:
    """Return the types that a schema states, or else those that its keywords imply."""
    stated: list[Any] = as_list(schema.get("type")) or [schema.get("type")]
    kinds = [str(kind) for kind in stated if kind in _TYPES.values()]
    if not kinds:
        kinds = [_TYPES[type(value)] for value in as_list(schema.get("enum"))]
    if not kinds:
        kinds += ["object"] if schema.keys() & {"properties", "required"} else []
        kinds += ["array"] if schema.keys() & {"items", "prefixItems"} else []
    if kinds and schema.get("nullable") is True:
        kinds.append("null")
    return list(dict.fromkeys(kinds))


def branches_of(schema: Schema) -> list[Any]:
    branches = as_list(schema.get("anyOf")) or as_list(schema.get("oneOf"))
    return [branch for branch in branches if branch is not False]


def properties_of(schema: Schema) -> Schema:
    properties = schema.get("properties")
    return properties if isinstance(properties, dict) else {}


def only(schema: Schema, *keys: str) -> Schema:
    return {key: schema[key] for key in schema if key in keys}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def strings(value: Any) -> list[str]:
    return list(dict.fromkeys(each for each in as_list(value) if isinstance(each, str)))
