"""Names and results, as the model is given them."""

import base64
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import types

from skillkit.tools.images.formats import MAX_IMAGE_BYTES
from skillkit.tools.mcp.results import McpResult
from skillkit.tools.mcp.tool import tool_name
from skillkit.tools.shell.jobs import OUTPUT_LIMIT
from tests.support.mcp_server import PIXEL


def output(*content, **fields):
    result = types.CallToolResult.model_validate({"content": content, **fields})
    return McpResult.of(result).item("call_1")["output"]


def text(words):
    return {"type": "text", "text": words}


def image(data=PIXEL, label="image/png"):
    return {"type": "image", "data": data, "mimeType": label}


@given(st.text(max_size=100), st.text(max_size=100))
def test_every_name_is_valid(server, tool):
    assert re.fullmatch(r"mcp__[A-Za-z0-9_-]{1,59}", tool_name(server, tool))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (("a__b", "c"), ("a", "b__c")),
        (("a_", "b"), ("a", "_b")),
        (("a", "b.c"), ("a", "b_c")),
        (("a", "読む"), ("a", "書く")),
        (("a", "x" * 80 + "1"), ("a", "x" * 80 + "2")),
    ],
)
def test_lookalikes_keep_apart(one, other):
    assert tool_name(*one) != tool_name(*other)


def test_a_long_server_name_leaves_room_for_the_tool():
    assert "__create_page_" in tool_name("s" * 70, "create_page")


def test_structured_content_is_given_once():
    assert output(structuredContent={"é": 1}) == '{"é": 1}'
    assert output(text("one"), structuredContent={"n": 1}) == "one"


def test_every_kind_of_block_leaves_a_trace():
    assert output(
        {"type": "resource_link", "name": "Notes", "uri": "note://1"},
        {"type": "resource", "resource": {"uri": "note://2", "text": "hello"}},
        {"type": "resource", "resource": {"uri": "note://3", "blob": "AAAA"}},
        {"type": "audio", "data": "AAAA", "mimeType": "audio/wav"},
    ).splitlines() == [
        "[link: Notes <note://1>]",
        "[resource: note://2]",
        "hello",
        "[resource: note://3]",
        "[binary content left out]",
        "[audio left out]",
    ]


def test_long_output_keeps_its_start_and_end():
    cut = output(text("start"), *[text("x" * 1000)] * 1000, text("end"))
    assert cut.startswith("start")
    assert cut.endswith("end")
    assert "characters cut" in cut
    assert len(cut) < OUTPUT_LIMIT + 100


def test_images_are_labelled_by_their_content_and_counted():
    words, *images = output(*[image(label="image/jpeg")] * 5)
    assert [each["image_url"] for each in images] == [f"data:image/png;base64,{PIXEL}"] * 4
    assert words["text"].endswith("[image 4]\n[image left out: a result shows at most 4]")


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"<svg/>", "not a PNG"), (base64.b64decode(PIXEL) + bytes(MAX_IMAGE_BYTES), "larger than")],
    ids=["svg", "huge"],
)
def test_an_image_that_an_endpoint_would_refuse_is_left_out(data, cause):
    assert cause in output(image(base64.b64encode(data).decode()))


def test_an_image_that_is_not_base64_is_left_out():
    assert output(image("é")) == "[image left out: it is not base64]"
