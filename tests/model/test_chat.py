"""Where servers of Chat Completions differ from each other."""

import pytest

from skillkit.errors import ModelError
from skillkit.model import Usage, items
from skillkit.model.chat import NO_SIGNATURE
from tests.model.asking import ask, refusal, request
from tests.support.apis import chunk
from tests.support.endpoint import say, shell, sse

pytestmark = pytest.mark.anyio

TASK = items.user_message("Count the herons.")


async def reply_to(endpoint, *deltas, finish="stop", **fields):
    endpoint.script(sse(*map(chunk, deltas), chunk({}, finish) | fields), [say("ok")])
    return (await ask(endpoint, api="chat"))[-1]


async def sent_back(endpoint, reply):
    results = [items.output_for(call, "7") for call in items.open_calls(reply.items)]
    await ask(endpoint, request(TASK, *reply.items, *results), api="chat")
    return endpoint.bodies[-1]["messages"][2]


def piece(arguments, name=None, **fields):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **fields}]}


@pytest.mark.parametrize(
    "deltas",
    [
        [
            piece("", "a", index=0, id="x"),
            piece("{", "b", index=1, id="y"),
            piece('{"n": 1}', index=0),
            piece("}", index=1),
        ],
        [piece('{"n": 1}', "a", id=""), piece("{}", "b", id="")],
        [piece('{"n": 1}', "a", index=0, id="x"), piece("{}", "b", index=0, id="y")],
        [
            piece('{"n"', "a", index=0, id="x"),
            piece(": 1}", "a", index=0, id="x"),
            piece("", "b", index=1),
        ],
        [
            piece('{"n"', "a", index=0, id="x"),
            piece(": 1}", "a", index=0, id=None),
            piece("", "b", index=1),
        ],
        [piece({"n": 1}, "a", index=0), piece({}, "b", index=1)],
    ],
    ids=["interleaved", "no index", "one index", "repeated name", "null id", "objects"],
)
async def test_calls_are_put_together(endpoint, deltas):
    calls = items.open_calls((await reply_to(endpoint, *deltas)).items)
    assert [(call.name, call.arguments) for call in calls] == [("a", '{"n": 1}'), ("b", "{}")]


async def test_geminis_signature_stays_on_its_call(endpoint):
    signed = {"google": {"thought_signature": "c2ln"}}
    reply = await reply_to(endpoint, piece("{}", "a", extra_content=signed), piece("{}", "b"))
    calls = (await sent_back(endpoint, reply))["tool_calls"]
    assert [call.get("extra_content") for call in calls] == [signed, None]


async def test_another_models_calls_get_geminis_stand_in_for_a_signature(endpoint):
    endpoint.script(refusal(400, "Function call is missing a thought_signature."), [say("ok")])
    call = shell("ls")
    await ask(endpoint, request(TASK, call, items.function_output(call["call_id"], "")), api="chat")
    assert endpoint.bodies[1]["messages"][2]["tool_calls"][0]["extra_content"] == NO_SIGNATURE


async def test_openrouters_reasoning_goes_back_in_whole_blocks(endpoint):
    text = {"type": "reasoning.text", "index": 0}
    sealed = {"type": "reasoning.encrypted", "data": "aGlkZGVu", "index": 1}
    reply = await reply_to(
        endpoint,
        {"reasoning": "H", "reasoning_details": [text | {"text": "H"}]},
        {"reasoning": "m.", "reasoning_details": [text | {"text": "m."}]},
        {"reasoning_details": [text | {"signature": "c2ln"}, sealed]},
        piece("{}", "a"),
    )
    message = await sent_back(endpoint, reply)
    assert message["reasoning_details"] == [text | {"text": "Hm.", "signature": "c2ln"}, sealed]
    assert message["reasoning"] == "Hm."


async def test_claude_behind_a_router_is_asked_to_cache(endpoint):
    for model in ("anthropic/claude-sonnet", "gemini-flash"):
        await ask(endpoint, api="chat", model=model)
    assert [body.get("cache_control") for body in endpoint.bodies] == [{"type": "ephemeral"}, None]


@pytest.mark.parametrize(
    ("message", "field"),
    [
        ("'max_tokens' is not supported. Use 'max_completion_tokens' instead.", "max_tokens"),
        ("Extra inputs are not permitted: stream_options", "stream_options"),
        ("Unknown field: cache_control", "cache_control"),
    ],
)
async def test_a_field_that_is_refused_is_not_sent_again(endpoint, message, field):
    endpoint.script(refusal(400, message), [say("ok")])
    await ask(endpoint, api="chat", model="claude", max_output_tokens=900)
    assert [field in body for body in endpoint.bodies] == [True, False]
    assert 900 in endpoint.bodies[1].values()


async def test_reasoning_that_is_counted_only_in_the_total_is_output(endpoint):
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 45}
    reply = await reply_to(endpoint, {"content": "ok"}, usage=usage)
    assert reply.usage == Usage(input_tokens=10, output_tokens=35, reasoning_tokens=30)


async def test_a_filtered_reply_is_not_an_answer(endpoint):
    with pytest.raises(ModelError, match="content_filter"):
        await reply_to(endpoint, {"content": "So"}, finish="content_filter: SAFETY")
