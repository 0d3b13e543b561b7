"""Requests are fitted to strict chat templates. `tests/live` has the models' own."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skillkit.config import Endpoint
from skillkit.model import items
from skillkit.model.chat import ChatWriter
from skillkit.model.messages import MessagesWriter
from skillkit.model.responses import ResponsesWriter
from tests.model.asking import ask, refusal, request
from tests.support.apis import APIS
from tests.support.endpoint import say, shell

pytestmark = pytest.mark.anyio

CALL = shell("ls") | {"call_id": "call_with_a_long_id"}
RESULT = items.function_output(CALL["call_id"], "herons.csv")
THREAD = [
    items.developer_message("Rules."),
    items.user_message("Context."),
    items.user_message("Task."),
    CALL,
    RESULT,
    items.developer_message("New rules."),
    items.user_message("Be quick."),
]
ALTERNATE = "Conversation roles must alternate user/assistant/user/assistant/..."


def alternates(roles):
    return roles == (["user", "assistant"] * len(roles))[: len(roles)]


def one_system_message(conversation):
    if any(item.get("role") in ("system", "developer") for item in conversation):
        return "System message must be at the beginning."
    return None


def by_turns_around_calls(conversation):
    if not alternates([item["role"] for item in conversation if "role" in item]):
        return ALTERNATE
    if any(len(item["call_id"]) != 9 for item in conversation if "call_id" in item):
        return "Tool call IDs should be alphanumeric strings with length 9!"
    return None


def no_tools(conversation):
    return None if alternates([item.get("role") for item in conversation]) else ALTERNATE


@pytest.mark.parametrize("template", [one_system_message, by_turns_around_calls, no_tools])
@pytest.mark.parametrize(("api", "basic"), [("responses", True), *((api, False) for api in APIS)])
async def test_all_that_was_said_gets_past_the_template(endpoint, api, basic, template):
    endpoint.script(
        lambda sent: refusal(500, fault) if (fault := template(sent["input"])) else [say("ok")]
    )
    delta, _ = await ask(endpoint, request(*THREAD), api=api, basic_items=basic, retries=0)
    assert delta.text == "ok"
    sent = json.dumps(endpoint.requests[-1])
    said = ("Be brief.", "Rules.", "Context.", "Task.", "herons.csv", "New rules.", "Be quick.")
    assert sorted(said, key=sent.index) == list(said)


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 9), st.lists(st.sampled_from([*THREAD, say("So.")])))))
@pytest.mark.parametrize("writer", [ResponsesWriter, ChatWriter, MessagesWriter])
def test_a_body_is_the_same_whatever_was_written_before_it(writer, changes):
    endpoint, thread = Endpoint(basic_items=True), []
    used = writer(endpoint)
    for kept, new in changes:
        thread = [*thread[:kept], *new]
        bodies = (each.body(request(*thread)) for each in (used, writer(endpoint)))
        assert (
            len({body.replace(b',"cache_control":{"type":"ephemeral"}', b"") for body in bodies})
            == 1
        )
