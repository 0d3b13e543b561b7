"""What a request says of each tool."""

import json

from openai.types.responses import ToolParam
from pydantic import TypeAdapter

from skillkit.tools import (
    ApplyPatchTool,
    Approvals,
    Arguments,
    NativeShellTool,
    PlanTool,
    RequestNetworkTool,
    ViewImageTool,
    WebSearchTool,
    shell_tools,
)
from skillkit.tools.schema import parameters

DEFAULT_TOOLS = [
    *shell_tools(None),
    ApplyPatchTool(None),
    PlanTool(),
    ViewImageTool(None),
    RequestNetworkTool(Approvals("never"), None),
]


class Place(Arguments):
    title: str | None = None


class Trip(Arguments):
    stops: list[Place]


class Tree(Arguments):
    branches: list["Tree"]


def test_openais_types_accept_every_definition():
    definitions = [t.definition for t in [*DEFAULT_TOOLS, NativeShellTool(None), WebSearchTool()]]
    assert TypeAdapter(list[ToolParam]).validate_python(definitions) == definitions


def test_the_default_tools_are_short_and_plain():
    text = json.dumps([tool.definition for tool in DEFAULT_TOOLS], separators=(",", ":"))
    assert len(text) < 2900
    assert not [word for word in ("$ref", "$defs", "anyOf", "title") if word in text]


def test_nested_arguments_are_written_out_and_a_field_may_be_called_title():
    assert parameters(Trip)["properties"]["stops"]["items"] == {
        "type": "object",
        "properties": {"title": {"type": "string"}},
    }


def test_arguments_that_contain_themselves_keep_their_references():
    branch = parameters(Tree)["$defs"]["Tree"]["properties"]["branches"]["items"]
    assert branch == {"$ref": "#/$defs/Tree"}
