"""Rewrite a tool's input schema in the part of JSON Schema that every endpoint accepts.

An endpoint refuses a whole request for one schema that it dislikes. A rule that cannot stay in
the schema moves to its description, where the model still reads it. The server enforces it.
"""

import json
import math
import re
from contextlib import suppress
from typing import Any

from skillkit.tools.mcp import keywords
from skillkit.tools.mcp.keywords import Schema, as_list, only, properties_of, strings, types_of

Trail = tuple[str, ...]
"""A trail lists the references that were followed to reach a schema."""

MAX_SCHEMA = 32_000
# Each depth is tried in turn, because inlined references can grow exponentially.
DEPTHS = (12, 8, 5, 3, 2)
MAX_RECURSION = 2
# llama.cpp unrolls a bound on a length into as many grammar rules, and refuses too many.
MAX_LENGTH_BOUND = 100

_KEYWORDS = {
    "string": ("minLength", "maxLength", "pattern", "format"),
    "integer": ("minimum", "maximum"),
    "number": ("minimum", "maximum"),
    "array": ("minItems", "maxItems"),
}
_BOUNDS = (("minLength", "maxLength"), ("minItems", "maxItems"), ("minimum", "maximum"))
_STRUCTURE = {
    *("type", "description", "anyOf", "oneOf", "allOf", "definitions", "nullable"),
    *("properties", "required", "additionalProperties", "items", "prefixItems", "additionalItems"),
}
# An anchored run of letters and plain classes, which every regular expression dialect reads.
_PLAIN_PATTERN = re.compile(
    r"\^(?:(?:[\w-]|\[\^?\w[\w .-]*\])(?:[*+?]|\{\d{1,2}(?:,\d{0,2})?\})?)+\$", re.ASCII
)


class SchemaTooLargeError(Exception):
    """The schema is over `MAX_SCHEMA` characters, as given or as rewritten."""


def portable_schema(schema: Schema) -> Schema:
    """Return an object schema with no references, and no combinator at its top level."""
    if _size(schema) <= MAX_SCHEMA:
        for depth in DEPTHS:
            with suppress(SchemaTooLargeError, RecursionError):
                rewritten = _SchemaRewriter(schema).arguments(depth)
                if _size(rewritten) <= MAX_SCHEMA:
                    return rewritten
    raise SchemaTooLargeError


class _SchemaRewriter:
    def __init__(self, root: Schema) -> None:
        self._root = root
        self._budget = 4 * MAX_SCHEMA

    def arguments(self, depth: int) -> Schema:
        schema, trail = self._resolve(self._root, ("#",))
        schema = self._merge_forms(schema, trail)
        return {"properties": {}, **self._typed(schema, "object", depth, trail)}

    def _rewrite(self, given: Any, depth: int, trail: Trail) -> Schema:
        schema, trail = self._resolve(given, trail)
        if depth <= 0:
            schema = _outline(schema)
        if "properties" in schema and types_of(schema) == ["object"]:
            schema = self._merge_forms(schema, trail)
        elif branches := keywords.branches_of(schema):
            # Gemini refuses a keyword in a branch that does not state the keyword's type.
            shared = {key: schema[key] for key in schema if _is_shared(key)}
            self._spend(_size(shared) * len(branches))
            options = [
                self._rewrite({"allOf": [branch, shared]}, depth - 1, trail) for branch in branches
            ]
            return _annotate(_any_of(options), only(schema, "description", "default"))
        kinds = types_of(schema)
        if len(kinds) <= 1:
            return self._typed(schema, kinds[0] if kinds else None, depth, trail)
        options = [self._typed(_narrow(schema, kind), kind, depth, trail) for kind in kinds]
        general = {key: schema[key] for key in schema if not _is_typed(key, kinds)}
        return _annotate(_any_of(options), general)

    def _typed(self, schema: Schema, kind: str | None, depth: int, trail: Trail) -> Schema:
        result: Schema = {"type": kind} if kind else {}
        for key in _KEYWORDS.get(kind or "", ()):
            if _is_portable(key, schema.get(key)):
                result[key] = schema[key]
        for low, high in _BOUNDS:
            if result.get(low, -math.inf) > result.get(high, math.inf):
                del result[low]  # llama.cpp hangs on an empty range.
        values = strings(schema.get("enum"))
        if kind == "string" and values and "" not in values:
            result["enum"] = values  # Gemini takes no other kind of enum.
        elif kind == "object":
            result |= self._members(schema, depth, trail)
        elif kind == "array":
            return self._array(result, schema, depth, trail)
        return _annotate(result, schema)

    def _members(self, schema: Schema, depth: int, trail: Trail) -> Schema:
        required = strings(schema.get("required"))
        given = {name: part for name, part in properties_of(schema).items() if part is not False}
        # Gemini refuses a required name that is not among the properties.
        given |= {name: {} for name in required if name not in given}
        members: Schema = {}
        if given:
            members["properties"] = {
                name: _not_empty(self._rewrite(part, depth - 1, trail))
                for name, part in given.items()
            }
        if required:
            members["required"] = required
        others = True if "patternProperties" in schema else schema.get("additionalProperties")
        if isinstance(others, dict):
            others = self._rewrite(others, depth - 1, trail) or True
        if isinstance(others, bool | dict):
            members["additionalProperties"] = others
        return members

    def _array(self, result: Schema, schema: Schema, depth: int, trail: Trail) -> Schema:
        leading, rest = as_list(schema.get("prefixItems")), schema.get("items", True)
        if isinstance(rest, list):  # The older way to write a tuple.
            leading, rest = rest, schema.get("additionalItems", True)
        options = [self._rewrite(part, depth - 1, trail) for part in leading]
        order = _dump(options)
        if rest is not False and not (leading and schema.get("maxItems") == len(leading)):
            options.append(self._rewrite(rest, depth - 1, trail))
        result = _annotate({**result, "items": _not_empty(_any_of(options))}, schema)
        self._spend(len(order))  # Nested tuples would repeat it at every level.
        return _describe(result, f"Its first items, in order: {order}") if leading else result

    def _merge_forms(self, schema: Schema, trail: Trail) -> Schema:
        """Fold the alternative forms of an object into one, and describe them in words."""
        forms = []
        for branch in keywords.branches_of(schema):
            form, followed = self._resolve(branch, trail)
            if "object" in (types_of(form) or ["object"]):
                forms.append(self._merge_forms(form, followed))
        if not forms:
            return schema
        options: dict[str, list[Any]] = {}
        for form in forms:
            for name, part in properties_of(form).items():
                options.setdefault(name, []).append(part)
        always = set.intersection(*(set(strings(form.get("required"))) for form in forms))
        merged = {key: schema[key] for key in schema if key not in ("anyOf", "oneOf")}
        merged["properties"] = properties_of(schema) | {
            name: {"anyOf": parts} if len(parts) > 1 else parts[0]
            for name, parts in options.items()
            if not properties_of(schema).get(name)
        }
        merged["required"] = [*strings(schema.get("required")), *sorted(always)]
        listed = " or ".join(map(_signature, forms))
        return _describe(merged, f"Use one of these forms (? is optional): {listed}")

    def _resolve(self, given: Any, trail: Trail) -> tuple[Schema, Trail]:
        """Return `given` with its own `$ref` and `allOf` merged in, and its `const` as an enum."""
        if not isinstance(given, dict):
            return {}, trail
        schema = {key: given[key] for key in given if key not in ("$ref", "allOf", "const")}
        if "const" in given:
            schema["enum"] = [given["const"]]
        parts = [self._resolve(part, trail) for part in as_list(given.get("allOf"))]
        if isinstance(reference := given.get("$ref"), str):
            target = keywords.resolve_pointer(self._root, reference)
            if trail.count(reference) >= MAX_RECURSION:
                target = _outline(target)
            self._spend(_size(target) + len(reference))
            parts.append(self._resolve(target, (*trail, reference)))
        for part, _ in parts:
            keywords.merge(schema, part)
            self._spend(len(properties_of(schema)) + len(as_list(schema.get("required"))))
        return schema, trail + tuple(step for _, steps in parts for step in steps[len(trail) :])

    def _spend(self, characters: int) -> None:
        self._budget -= characters
        if self._budget < 0:
            raise SchemaTooLargeError


def _is_typed(key: str, kinds: list[str]) -> bool:
    return any(key in _KEYWORDS.get(kind, ()) for kind in kinds) or key == "enum"


def _is_shared(key: str) -> bool:
    return key not in ("anyOf", "oneOf", "description", "default", "$defs", "definitions")


def _narrow(schema: Schema, kind: str) -> Schema:
    """Return the part of a schema with several types that concerns the type `kind`."""
    keys = (*_KEYWORDS.get(kind, ()), *(_STRUCTURE - {"description"}))
    narrowed = only(schema, *keys)
    if kind == "object" and "patternProperties" in schema:
        narrowed["additionalProperties"] = True
    if kind != "null" and "enum" in schema:
        narrowed["enum"] = schema["enum"]
    return narrowed


def _outline(schema: Schema) -> Schema:
    """Return only a schema's type, description and enum, for one that is nested too deeply."""
    return only(schema, "type", "description", "enum", "nullable")


def _is_portable(key: str, value: Any) -> bool:
    if key == "pattern":
        return isinstance(value, str) and _is_plain_pattern(value)
    if key == "format":
        return bool(value == "date-time")  # The only one that all endpoints know.
    if key in ("minimum", "maximum"):
        return type(value) in (int, float) and abs(value) < 2**31
    return type(value) is int and 0 <= value <= MAX_LENGTH_BOUND


def _is_plain_pattern(pattern: str) -> bool:
    if not _PLAIN_PATTERN.fullmatch(pattern) or "--" in pattern:
        return False
    try:
        re.compile(pattern)
    except re.error:
        return False
    return True


def _annotate(result: Schema, schema: Schema) -> Schema:
    """Add the description and default of `schema`, and in words each rule that `result` lacks."""
    default = schema.get("default", [])
    if not isinstance(default, list | dict | float) or (
        isinstance(default, float) and math.isfinite(default)
    ):
        result = {**result, "default": default}
    left = {
        key: value
        for key, value in schema.items()
        if not (key in result or key in _STRUCTURE or key == "title" or key.startswith("$"))
    }
    text = schema.get("description") or schema.get("title")
    if isinstance(text, str):
        result = _describe(result, text)
    return _describe(result, f"Also: {_dump(left)}") if left else result


def _describe(schema: Schema, text: str) -> Schema:
    before = schema.get("description")
    return {**schema, "description": f"{before}\n{text}" if isinstance(before, str) else text}


def _signature(form: Schema) -> str:
    """Return a short account of an object's form, such as `{kind="file", path, mode?}`."""
    required = set(strings(form.get("required")))
    words = []
    for name, part in (dict.fromkeys(sorted(required)) | properties_of(form)).items():
        rules = part if isinstance(part, dict) else {}
        values = [rules["const"]] if "const" in rules else as_list(rules.get("enum"))
        fixed = f"={_dump(values[0])}" if len(values) == 1 else ""
        words.append(f"{name}{'' if name in required else '?'}{fixed}")
    text = form.get("description")
    return f"{{{', '.join(words)}}}" + (f" ({text})" if isinstance(text, str) else "")


def _any_of(options: list[Schema]) -> Schema:
    flat = [
        part
        for option in options
        for part in (option["anyOf"] if option.keys() == {"anyOf"} else [option])
    ]
    distinct = list({_dump(option): option for option in flat}.values())
    if not distinct or {} in distinct:
        return {}
    return distinct[0] if len(distinct) == 1 else {"anyOf": distinct}


def _not_empty(schema: Schema) -> Schema:
    """Describe an empty schema, for which llama.cpp would let the model write only objects."""
    return schema or {"description": "Any JSON value."}


def _dump(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _size(value: Any) -> int:
    return len(json.dumps(value))
