"""What a sandbox may ask of the model's endpoint."""

import json

import pytest

from skillkit.evals.agents.requests import checked_request
from skillkit.outbound.errors import DeniedError

URL = "https://elsewhere.invalid/secret"


def checked(api, **fields):
    return checked_request(json.dumps({"stream": True, **fields}).encode(), api, "chosen")[0]


@pytest.mark.parametrize(
    ("api", "fields"),
    [
        ("responses", {"tools": [{"type": "mcp", "server_url": URL}]}),
        ("responses", {"tools": [{"type": "namespace", "tools": [{"type": "web_search"}]}]}),
        ("responses", {"tools": [{"type": "tool_search"}]}),
        ("responses", {"tools": {"type": "web_search"}}),
        ("responses", {"input": [{"type": "additional_tools", "tools": [{"type": "shell"}]}]}),
        ("responses", {"input": [{"content": [{"type": "input_image", "image_url": URL}]}]}),
        ("responses", {"input": [{"content": [{"type": "input_file", "file_id": "file-1"}]}]}),
        ("responses", {"input": [{"type": "item_reference", "id": "msg_1"}]}),
        ("messages", {"messages": [{"content": [{"tool": {"type": "web_search_20250305"}}]}]}),
        ("messages", {"tools": [{"type": "web_fetch_20250910", "name": "web_fetch"}]}),
        ("messages", {"messages": [{"content": [{"source": {"type": "url", "url": URL}}]}]}),
    ],
)
def test_the_vendor_is_not_asked_to_reach_anything(api, fields):
    with pytest.raises(DeniedError):
        checked(api, **fields)


def test_other_fields_are_dropped_and_the_model_is_the_chosen_one():
    request = checked("responses", model="dearer", store=True, previous_response_id="resp_1")
    assert request == {"model": "chosen", "stream": True, "store": False}
    assert "mcp_servers" not in checked("messages", mcp_servers=[{"url": URL}])


def test_an_agent_s_own_tools_may_speak_of_addresses():
    tools = [{"name": "WebFetch", "input_schema": {"properties": {"file_id": {"type": "string"}}}}]
    blocks = [{"type": "tool_use", "input": {"url": URL}}, {"image_url": "data:image/png;base64,"}]
    output = {"format": {"schema": {"properties": {"tools": {"type": "array"}}}}}
    fields = {"tools": tools, "messages": [{"content": blocks}], "output_config": output}
    assert checked("messages", **fields).items() >= fields.items()


@pytest.mark.parametrize("body", [b"", b"[]", b"\xff", b"[" * 100_000], ids=len)
def test_what_is_no_request_is_refused(body):
    with pytest.raises(DeniedError):
        checked_request(body, "responses", "chosen")
