"""Input schemas, as the model's endpoint is sent them."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from skillkit.tools.mcp import connect_mcp
from skillkit.tools.mcp.schemas import MAX_SCHEMA, portable_schema
from tests.mcp_tools.helpers import call, plain_server

TEXT, NUMBER, NULL = {"type": "string"}, {"type": "number"}, {"type": "null"}
ANY = {"description": "Any JSON value."}
ANYWHERE = {"type", "anyOf", "description", "default"}
BY_TYPE = {
    "object": {"properties", "required", "additionalProperties"},
    "array": {"items", "minItems", "maxItems"},
    "string": {"enum", "pattern", "format", "minLength", "maxLength"},
    "integer": {"minimum", "maximum"},
    "number": {"minimum", "maximum"},
}


def obj(*required, **properties):
    return {"type": "object", "properties": properties} | (
        {"required": list(required)} if required else {}
    )


def check_part(part):
    assert part
    assert part.keys() <= ANYWHERE | BY_TYPE.get(part.get("type"), set())
    assert not {"type", "anyOf"} <= part.keys()
    assert ("items" in part) == (part.get("type") == "array")
    assert set(part.get("required", [])) <= part.get("properties", {}).keys()
    children = [*part.get("properties", {}).values(), *part.get("anyOf", [])]
    children += [part[key] for key in ("items", "additionalProperties") if key in part]
    for child in children:
        if not isinstance(child, bool):
            check_part(child)


def checked(schema):
    """Rewrite `schema`, and hold the result to the rules of all endpoints."""
    before = json.dumps(schema)
    result = portable_schema(schema)
    assert json.dumps(schema) == before
    assert len(json.dumps(result, allow_nan=False)) <= MAX_SCHEMA
    assert result["type"] == "object"
    assert "properties" in result
    Draft202012Validator.check_schema(result)
    check_part(result)
    return result


def test_a_plain_schema_is_unchanged():
    schema = obj(
        "type",
        type={"type": "string", "enum": ["a", "b"], "description": "Which."},
        items={"type": "array", "items": obj("anyOf", anyOf=NUMBER), "maxItems": 3},
        slug={"type": "string", "pattern": "^[a-z0-9-]+$", "default": "x"},
        limit={"anyOf": [{"type": "integer", "minimum": 1}, NULL], "default": None},
    ) | {"additionalProperties": False}
    assert checked(schema) == schema


CASES = [
    ({"type": "array"}, {"type": "array", "items": ANY}),
    ({"type": ["array", "null"]}, {"anyOf": [{"type": "array", "items": ANY}, NULL]}),
    ({"type": "string", "nullable": True}, {"anyOf": [TEXT, NULL]}),
    (True, ANY),
    ({"$ref": "other.json#/a"}, ANY),
    ({"$ref": "#/$defs/a~1b"}, NUMBER),
    ({"oneOf": [TEXT, NUMBER]}, {"anyOf": [TEXT, NUMBER]}),
    ({"allOf": [obj("a", a=TEXT), obj("b", b=NUMBER)]}, obj("a", "b", a=TEXT, b=NUMBER)),
    ({"required": ["a"]}, obj("a", a=ANY)),
    ({"const": "a"}, {**TEXT, "enum": ["a"]}),
    ({"enum": [1, 2]}, {"type": "integer", "description": 'Also: {"enum": [1, 2]}'}),
    (
        {**TEXT, "minLength": 5, "maxLength": 1},
        {**TEXT, "maxLength": 1, "description": 'Also: {"minLength": 5}'},
    ),
    ({**TEXT, "required": True, "properties": []}, TEXT),
    ({**TEXT, "pattern": "a(?!b)"}, {**TEXT, "description": 'Also: {"pattern": "a(?!b)"}'}),
    ({**TEXT, "maxLength": 5000}, {**TEXT, "description": 'Also: {"maxLength": 5000}'}),
    (
        {"prefixItems": [NUMBER, TEXT], "maxItems": 2},
        {
            "type": "array",
            "maxItems": 2,
            "items": {"anyOf": [NUMBER, TEXT]},
            "description": f"Its first items, in order: {json.dumps([NUMBER, TEXT])}",
        },
    ),
]


@pytest.mark.parametrize(("given", "sent"), CASES)
def test_an_argument_is_rewritten(given, sent):
    assert checked(obj(value=given) | {"$defs": {"a/b": NUMBER}}) == obj(value=sent)


@pytest.mark.parametrize("keyword", ["anyOf", "oneOf"])
def test_top_level_alternatives_become_one_object_that_names_them(keyword):
    file = obj("kind", "path", kind={"const": "file"}, path=TEXT)
    link = obj("kind", kind={"const": "link"}, depth=NUMBER)
    result = checked(
        {"type": "object", keyword: [file, {"$ref": "#/$defs/l"}], "$defs": {"l": link}}
    )
    kinds = {"anyOf": [{**TEXT, "enum": ["file"]}, {**TEXT, "enum": ["link"]}]}
    assert result.pop("description").endswith('{kind="file", path} or {kind="link", depth?}')
    assert result == obj("kind", kind=kinds, path=TEXT, depth=NUMBER)


def test_a_recursive_schema_still_allows_any_depth():
    node = obj("name", name=TEXT, child={"$ref": "#"})
    validator = Draft202012Validator(checked(node))
    tree = {"name": "leaf"}
    for _ in range(20):
        tree = {"name": "branch", "child": tree}
    assert validator.is_valid(tree)
    assert not validator.is_valid({"name": "root", "child": {"name": 1}})


def test_references_that_multiply_are_followed_less_deeply():
    levels = {
        str(level): obj(**{name: {"$ref": f"#/$defs/{level + 1}"} for name in "abcdefgh"})
        for level in range(40)
    }
    result = checked({"$ref": "#/$defs/0", "$defs": levels})
    assert list(result["properties"]["a"]["properties"]) == list("abcdefgh")


def test_a_deep_schema_is_cut_short():
    schema = TEXT
    for _ in range(200):
        schema = obj(inner=schema)
    assert json.dumps(checked(schema)).count("inner") == 12


REWRITTEN = {"oneOf", "allOf", "not", "const", "$ref", "prefixItems", "nullable", "title"}
WORDS = st.sampled_from(
    sorted(ANYWHERE.union(*BY_TYPE.values(), BY_TYPE, REWRITTEN, {"#", "#/properties/type"}))
)
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=5),
)


@pytest.mark.slow
@settings(max_examples=500)
@given(st.dictionaries(WORDS, JUNK))
def test_anything_becomes_a_schema_that_endpoints_take(junk):
    checked(junk)
    checked(obj(value=junk))


def compounds(inner):
    several = st.lists(inner, min_size=1, max_size=3)
    kinds = st.sampled_from(["object", "array", ["array", "object", "null"]])
    rules = {
        "properties": st.dictionaries(st.sampled_from("ab"), inner),
        "required": st.lists(st.sampled_from("ab"), unique=True),
        "additionalProperties": inner,
        "items": inner,
        "prefixItems": several,
    }
    return st.fixed_dictionaries({"type": kinds}, optional=rules) | st.dictionaries(
        st.sampled_from(["anyOf", "oneOf", "allOf"]), several, max_size=2
    )


LEAVES = [True, False, TEXT, NUMBER, {"const": "a"}, {"enum": [1, "a", None]}, {"not": TEXT}]
SCALARS = [None, 1, 1.5, "a", "b"]
VALUES = [*SCALARS, [], {}, *([each] for each in SCALARS), [1, "a"], [[1]], {"a": {"b": 1}}]
VALUES += [{"a": each} for each in SCALARS] + [{"a": each, "b": 1} for each in SCALARS]


@pytest.mark.slow
@settings(max_examples=500)
@given(st.recursive(st.sampled_from(LEAVES), compounds, max_leaves=8))
def test_valid_arguments_stay_valid(part):
    before, after = map(Draft202012Validator, [obj(value=part), checked(obj(value=part))])
    for value in VALUES:
        assert after.is_valid({"value": value}) or not before.is_valid({"value": value}), value


@pytest.mark.anyio
async def test_an_argument_with_a_refused_name_reaches_the_server_under_that_name():
    schema = obj("$filter", **{"$filter": TEXT, "tags": {"type": "array"}})
    server = plain_server(tools=[{"name": "find", "inputSchema": schema}])
    events = []
    async with connect_mcp({"s": server}) as mcp:
        [sent] = [tool.definition["parameters"] for tool in mcp.tools() if tool.tool == "find"]
        [alias] = sent["required"]
        assert await call(mcp, "mcp__s__find", {alias: "x", "tags": []}, events) == "I am find"
    assert alias.startswith("_filter_")
    assert sent["properties"] == {alias: TEXT, "tags": {"type": "array", "items": ANY}}
    assert events[0].arguments == {"$filter": "x", "tags": []}
