"""What only the Messages API has."""

import json

import pytest

from skillkit.errors import ContextOverflowError
from skillkit.model import Usage, items
from skillkit.model.portable import SHELL_FUNCTION
from tests.model.asking import ask, events_of, model_at, refusal, request
from tests.support.endpoint import say, shell, sse, streamed

pytestmark = pytest.mark.anyio

TASK = items.user_message("Count the herons.")


def step(calls=1):
    made = [shell("ls") for _ in range(calls)]
    return [*made, *(items.function_output(call["call_id"], "7") for call in made)]


def marked(body):
    return [n for n, m in enumerate(body["messages"]) if "cache_control" in m["content"][-1]]


async def test_cache_marks_end_the_system_prompt_and_this_request_and_the_last(endpoint):
    history = [TASK]
    async with model_at(endpoint, api="messages") as model:
        for _ in range(4):
            await events_of(model, request(*history, tools=[SHELL_FUNCTION]))
            history += step(calls=30)
    assert list(map(marked, endpoint.bodies)) == [[0], [0, 2], [2, 4], [4, 6]]
    assert "cache_control" in endpoint.bodies[-1]["system"][-1]
    assert json.dumps(endpoint.bodies[-1]).count("cache_control") == 3


async def test_redacted_thinking_goes_back_and_the_cache_counts_as_input(endpoint):
    hidden = {"type": "redacted_thinking", "data": "aGlkZGVu"}
    call = {"type": "tool_use", "id": "toolu_1", "name": "jobs", "input": {}}
    usage = {"input_tokens": 5, "cache_read_input_tokens": 80, "cache_creation_input_tokens": 15}
    stop = {
        "delta": {"stop_reason": "tool_use"},
        "usage": {"input_tokens": None, "output_tokens": 9},
    }
    events = sse(
        {"type": "message_start", "message": {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": hidden},
        {"type": "ping"},
        {"type": "content_block_start", "index": 1, "content_block": call},
        {"type": "message_delta", **stop},
    )
    endpoint.script(events, [say("ok")])
    (reply,) = await ask(endpoint, api="messages")
    assert reply.usage == Usage(
        input_tokens=100, cached_tokens=80, cache_write_tokens=15, output_tokens=9
    )
    result = items.function_output("toolu_1", "None.")
    await ask(endpoint, request(TASK, *reply.items, result), api="messages")
    assert endpoint.bodies[1]["messages"][1]["content"] == [hidden, call]


async def test_what_the_api_would_refuse_is_not_sent(endpoint):
    call = shell("ls") | {"call_id": "functions.shell:0"}
    history = [TASK, say(" \n"), call, items.function_output(call["call_id"], "7"), say("So")]
    await ask(endpoint, request(*history), api="messages")
    messages = endpoint.bodies[0]["messages"]
    _, (use,), (result,), _, _ = (message["content"] for message in messages)
    assert use["id"].isalnum()
    assert use["id"] == result["tool_use_id"]
    assert messages[-1]["role"] == "user"


async def test_an_older_model_gets_a_lower_limit_and_no_adaptive_thinking(endpoint):
    def older(_):
        body = endpoint.bodies[-1]
        if body["max_tokens"] > 8192:
            return refusal(400, "max_tokens: 32000 > 8192, which is the maximum for this model")
        return refusal(400, "adaptive thinking is not supported") if "thinking" in body else []

    endpoint.script(older)
    await ask(endpoint, api="messages", reasoning_summaries=True)
    assert (endpoint.bodies[-1]["max_tokens"], len(endpoint.bodies)) == (8000, 4)


@pytest.mark.parametrize(("window", "limits"), [(30_000, [32_000, 6000]), (200_000, [32_000])])
async def test_an_overflow_lowers_the_limit_only_to_fit_a_small_window(endpoint, window, limits):
    said = f"This model's maximum context length is {window} tokens. You requested 9 output tokens"
    endpoint.script(refusal(400, said))
    with pytest.raises(ContextOverflowError):
        await ask(endpoint, api="messages")
    assert [body["max_tokens"] for body in endpoint.bodies] == limits


async def test_a_reply_that_broke_its_schema_is_discarded(endpoint):
    broken = streamed([shell("rm -r build")], api="messages")
    broken.body = broken.body.replace('reason": "tool_use', 'reason": "schema_enforcement_failed')
    endpoint.script(broken, [say("ok")])
    assert (await ask(endpoint, api="messages"))[-1].items == [say("ok")]


@pytest.mark.parametrize("suffix", ["", "/", "/v1", "/v1/messages"])
async def test_the_address_may_be_given_as_to_anthropics_own_clients(endpoint, suffix):
    url = endpoint.url.removesuffix("/v1") + suffix
    await ask(endpoint, api="messages", base_url=url, api_key="sk-ant-secret")
    assert endpoint.paths == ["/v1/messages"]
    assert endpoint.headers[0]["x-api-key"] == "sk-ant-secret"
    assert "Authorization" not in endpoint.headers[0]
    assert endpoint.headers[0]["anthropic-version"]
