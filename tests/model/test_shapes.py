"""Requests fit the types of the vendors' own SDKs, and so do the streams that the tests play."""

import json
from collections.abc import Iterator

import pytest
from anthropic.types import RawMessageStreamEvent
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from openai.types.chat import ChatCompletionChunk
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from pydantic import TypeAdapter

from skillkit.config import Endpoint
from skillkit.model import items
from skillkit.model.chat import ChatWriter
from skillkit.model.messages import MessagesWriter
from skillkit.model.portable import SHELL_FUNCTION, reasoning_item
from tests.model.asking import request
from tests.support import apis
from tests.support.endpoint import USAGE, say, shell

pytestmark = pytest.mark.slow

IMAGE = "data:image/png;base64,AAAA"
PDF = {"type": "input_file", "filename": "a.pdf", "file_data": "data:application/pdf;base64,AAAA"}
NATIVE = {"type": "shell_call", "call_id": "n", "action": {"commands": ["ls"]}}
SCHEMA = {"type": "json_schema", "name": "count", "schema": {"type": "object"}, "strict": True}
CONVERSATION = [
    items.developer_message("Rules."),
    {"type": "compaction", "encrypted_content": "opaque"},
    items.user_message("Look.", [IMAGE]),
    {"type": "message", "role": "user", "content": [PDF]},
    reasoning_item("messages", "Hm.", {"signature": "c2ln"}),
    reasoning_item("messages", "", {"data": "aGlkZGVu"}),
    say("Looking.") | {"id": "msg_1", "phase": "commentary"},
    NATIVE,
    items.function_call("a", "view_image", {"path": "a.png"}),
    items.output_for(*items.tool_calls([NATIVE]), "refused"),
    items.function_output("a", "") | {"output": items.user_message("a.png", [IMAGE])["content"]},
    items.developer_message("More rules."),
]


def known_part(value):
    """Pydantic drops the keys that a type lacks, and checks an iterable only as it is read."""
    if isinstance(value, dict):
        return {key: known_part(each) for key, each in value.items()}
    return list(map(known_part, value)) if isinstance(value, list | Iterator) else value


@pytest.fixture(
    scope="module",
    params=[
        ("chat", ChatWriter, CompletionCreateParamsStreaming),
        ("messages", MessagesWriter, MessageCreateParamsStreaming),
    ],
    ids=["chat", "messages"],
)
def api(request):
    name, writer, params = request.param
    return writer(Endpoint(api=name, model="m", reasoning_summaries=True)), TypeAdapter(params)


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"reasoning": {"effort": "high", "summary": "auto"}, "max_output_tokens": 900},
        {"reasoning": {"effort": "minimal"}, "text": {"format": SCHEMA, "verbosity": "low"}},
        {"reasoning": {"effort": "none"}, "text": {"format": {"type": "text"}}},
        {"tool_choice": {"type": "function", "name": "shell"}, "parallel_tool_calls": False},
        {"tool_choice": "required", "safety_identifier": "someone", "service_tier": "flex"},
        {"tool_choice": "none", "parallel_tool_calls": False, "prompt_cache_retention": "24h"},
    ],
)
def test_a_request_has_only_what_the_sdk_could_send(api, parameters):
    writer, params = api
    asked = request(
        *CONVERSATION, tools=[SHELL_FUNCTION, {"type": "web_search"}], parameters=parameters
    )
    body = json.loads(writer.body(asked))
    assert known_part(params.validate_python(body)) == body


@pytest.mark.parametrize("cut", [False, True])
@pytest.mark.parametrize(
    ("events", "kind"),
    [(apis.chat_events, ChatCompletionChunk), (apis.messages_events, RawMessageStreamEvent)],
)
def test_the_scripted_streams_are_ones_that_the_sdk_reads(events, kind, cut):
    played = list(events([apis.thought("Hm.", "c2ln"), say("So."), shell("ls")], USAGE, cut=cut))
    assert len(TypeAdapter(list[kind]).validate_python(played)) == len(played)
