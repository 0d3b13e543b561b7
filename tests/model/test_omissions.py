"""A thread goes on at an endpoint that refuses a part of it."""

import json
from itertools import permutations

import pytest

from skillkit.errors import ModelError
from skillkit.model import Retrying, items
from skillkit.model.omissions import IMAGES_TRIED_SINGLY, REFUSED_IMAGE
from skillkit.model.portable import UNREADABLE_SUMMARY
from tests.model.asking import ask, events_of, model_at, refusal, request
from tests.support.apis import APIS, thought
from tests.support.endpoint import say, shell, sse

pytestmark = pytest.mark.anyio

TASK = items.user_message("Count the herons.")
GOOD, BAD = "data:image/png;base64,R09PRA==", "data:image/png;base64,QkFE"


def refusing(part, answer, otherwise=()):
    return lambda sent: answer if part in json.dumps(sent) else otherwise or [say("ok")]


def retries(streamed):
    return [each for each in streamed if isinstance(each, Retrying)]


def step(*reply, output="7"):
    return [*reply, items.function_output(reply[-1]["call_id"], "") | {"output": output}]


@pytest.mark.parametrize(("old", "new"), list(permutations(APIS, 2)))
async def test_reasoning_from_another_api_is_never_sent(endpoint, old, new):
    call = shell("ls")
    endpoint.script([thought("Private.", "c2ln"), say("Looking."), call], [say("ok")])
    *_, reply = await ask(endpoint, api=old)
    await ask(endpoint, request(TASK, *step(*reply.items)), api=new)
    assert endpoint.requests[1]["input"] == [TASK, *step(say("Looking."), call)]


@pytest.mark.parametrize(
    ("api", "answer"),
    [
        ("responses", refusal(400, "It could not be verified.", code="invalid_encrypted_content")),
        ("responses", refusal(404, "Item with id 'rs_1' not found.")),
        ("responses", refusal(500, "Encrypted content is not supported.")),
        ("responses", refusal(422, "3 validation errors")),
        ("chat", refusal(400, "Corrupted thought signature.")),
        ("messages", refusal(400, "messages.1.content.0: Invalid `signature` in `thinking` block")),
    ],
)
async def test_only_the_reasoning_that_was_refused_is_left_out(endpoint, api, answer):
    endpoint.script([thought("Hm.", "foreign"), shell("ls") | {"id": "fc_1"}])
    history = [TASK, *step(*(await ask(endpoint, api=api))[-1].items)]

    endpoint.script(refusing("foreign", answer, [thought("So.", "own"), shell("pwd")]))
    async with model_at(endpoint, api=api) as model:
        *before, reply = await events_of(model, request(*history))
        later = await events_of(model, request(*history, *step(*reply.items)))
    assert "leaving out the earlier reasoning, as " in str(before)
    assert not retries(later)
    last = json.dumps(endpoint.requests[-1])
    assert [word for word in ("foreign", "fc_1", '"own"') if word in last] == ['"own"']


async def test_an_endpoint_that_refuses_its_own_reasoning_soon_gets_none(endpoint):
    history, refused = [TASK], 0
    async with model_at(endpoint, api="chat") as model:
        for number in range(6):
            reply = [thought("Hm.", f"own{number}"), shell("ls")]
            endpoint.script(
                refusing("own", refusal(400, "reasoning_content is unsupported"), reply)
            )
            streamed = await events_of(model, request(*history))
            history += step(*streamed[-1].items)
            refused += len(retries(streamed))
    assert refused == 2


@pytest.mark.parametrize(
    "faults",
    [
        [refusal(503, "llama-vision and kimi-thinking are over capacity.")] * 3,
        [sse({"error": {"code": "too_many_requests", "message": "No image quota."}})] * 3,
        [sse({"error": {"code": "rate_limit", "message": "Limit on a Provisioned deployment."}})]
        * 3,
        [refusal(500, "The image service hiccuped.")],
    ],
)
async def test_nothing_is_left_out_for_a_fault_that_passes(endpoint, faults):
    endpoint.script(*faults, [say("ok")])
    await ask(endpoint, request(items.user_message("Look.", [GOOD]), thought("Hm.", "own"), TASK))
    assert endpoint.bodies == endpoint.bodies[:1] * (len(faults) + 1)


async def test_calls_that_repeat_an_id_are_told_apart_once_they_are_refused(endpoint):
    call = shell("ls") | {"call_id": "functions.shell:0"}
    endpoint.script(refusal(400, "messages.3: `tool_use` ids must be unique"), [say("ok")])
    await ask(endpoint, request(TASK, *step(call), *step(call)), api="messages")
    first, its_result, second, other = (i["call_id"] for i in endpoint.requests[1]["input"][1:])
    assert first == its_result != second == other


async def test_a_compaction_that_cannot_be_read_becomes_a_note(endpoint):
    sealed = {"type": "compaction", "encrypted_content": "foreign"}
    endpoint.script(refusing("foreign", refusal(400, "The encrypted content is not ours.")))
    await ask(endpoint, request(sealed, TASK))
    assert endpoint.requests[-1]["input"] == [items.user_message(UNREADABLE_SUMMARY), TASK]


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("answer", [refusal(400, "Bad."), refusal(500, "Cannot read the image.")])
async def test_a_refused_image_is_dropped_for_good_and_the_model_is_told(endpoint, api, answer):
    shown = items.user_message("a.png", [BAD])["content"]
    history = [TASK, *step(shell("show"), output=shown), say("Hm."), items.user_message("", [GOOD])]
    endpoint.script(refusing("QkFE", answer))
    async with model_at(endpoint, api=api) as model:
        assert "leaving out an image" in str(await events_of(model, request(*history)))
        later = await events_of(model, request(*history, say("ok"), TASK))
    assert not retries(later)
    assert REFUSED_IMAGE in str(endpoint.requests[-1])
    assert GOOD in str(endpoint.requests[-1])


async def test_a_model_that_cannot_see_gets_no_image(endpoint):
    endpoint.script(refusing("base64", refusal(400, "This model does not support image input.")))
    many = [f"{GOOD}{number}" for number in range(30)]
    await ask(endpoint, request(items.user_message("Look.", many)))
    assert str(endpoint.requests[-1]).count(REFUSED_IMAGE) == 30
    assert len(endpoint.requests) == 1 + IMAGES_TRIED_SINGLY + 1


async def test_nothing_is_left_out_later_for_a_refusal_that_had_another_cause(endpoint):
    asked = request(items.user_message("Look.", [GOOD]), thought("Hm.", "own"), say("Hm."), TASK)
    async with model_at(endpoint) as model:
        endpoint.script(refusal(400, "The account is suspended."))
        with pytest.raises(ModelError, match="suspended"):
            await events_of(model, asked)
        endpoint.script([say("ok")])
        await events_of(model, asked)
    assert endpoint.requests[-1]["input"] == list(asked.input)
