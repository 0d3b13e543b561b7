"""Generate the JSON Schema of a tool's arguments, in the plain form that every endpoint reads."""

from functools import cache
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema


class _TerseSchemaGenerator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False  # Titles repeat the names, and every request pays for them.

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        generated = super().model_schema(schema)
        generated.pop("title", None)
        return generated

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        match super().default_schema(schema):
            case {"anyOf": [kind, {"type": "null"}], "default": None, **rest}:
                # Not being required says as much, and some local servers cannot read anyOf.
                return {**kind, **rest}
            case generated:
                return generated


@cache
def parameters(arguments: type[BaseModel]) -> dict[str, Any]:
    schema = arguments.model_json_schema(schema_generator=_TerseSchemaGenerator)
    definitions = {f"#/$defs/{name}": part for name, part in schema.get("$defs", {}).items()}
    body = {key: part for key, part in schema.items() if key != "$defs"}
    try:
        return dict(_inline(body, definitions))
    except RecursionError:  # Arguments that contain themselves need their references.
        return schema


def _inline(part: Any, definitions: dict[str, Any]) -> Any:
    """Replace each `$ref` with its definition, since some local servers drop references."""
    match part:
        case {"$ref": str(reference), **rest} if reference in definitions:
            return _inline({**definitions[reference], **rest}, definitions)
        case dict():
            return {key: _inline(value, definitions) for key, value in part.items()}
        case list():
            return [_inline(value, definitions) for value in part]
        case _:
            return part
