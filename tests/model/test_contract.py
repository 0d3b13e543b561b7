"""What the client of every API must do, against a server that streams as the vendor would."""

import asyncio
import json
import socket
from itertools import pairwise

import pytest

from skillkit.errors import ContextOverflowError, ModelError
from skillkit.model import Retrying, TextDelta, Usage, items, reader
from skillkit.model.portable import SHELL_FUNCTION
from tests.model.asking import ask, events_of, model_at, refusal, request
from tests.support.apis import APIS, thought
from tests.support.endpoint import Raw, as_json, outputs, say, shell, sse, streamed

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("api", APIS)]

IMAGE = "data:image/png;base64,AAAA"
TASK = items.user_message("Count the herons.")
KEY = "sk-very/secret+key"


async def converse(endpoint, api, *replies):
    """Answer each reply's calls, as the loop does, and return the conversation."""
    endpoint.script(*replies)
    history = [items.developer_message("Rules."), TASK]
    async with model_at(endpoint, api=api) as model:
        for _ in replies:
            *_, reply = await events_of(model, request(*history, tools=[SHELL_FUNCTION]))
            history += reply.items
            results = [items.output_for(call, "7") for call in items.open_calls(reply.items)]
            history += results or [items.user_message("And?")]
    return history


async def test_text_is_streamed_before_the_reply_and_its_usage(endpoint, api):
    endpoint.script([say("Seven.")])
    delta, reply = await ask(endpoint, api=api)
    assert (delta, reply.items) == (TextDelta("Seven."), [say("Seven.")])
    assert reply.usage == Usage(input_tokens=100, cached_tokens=40, output_tokens=10)


async def test_parallel_calls_keep_their_order_and_each_gets_its_result(endpoint, api):
    calls = [shell("echo 'é'"), shell("ls"), shell("ls")]
    await converse(endpoint, api, [say("Looking."), *calls], [say("Done.")])
    *_, said, a, b, c, first, second, third = endpoint.requests[1]["input"]
    assert [said, a, b, c] == [say("Looking."), *calls]
    assert [first, second, third] == [items.function_output(c["call_id"], "7") for c in calls]


async def test_instructions_rules_and_tools_reach_the_model(endpoint, api):
    await converse(endpoint, api, [say("Done.")])
    (sent,) = endpoint.requests
    assert sent["instructions"].startswith("Be brief.")
    assert "Rules." in json.dumps(sent)
    assert SHELL_FUNCTION["parameters"] in sent["tools"][0].values()


@pytest.mark.parametrize("basic", [False, True])
async def test_images_reach_the_model_from_the_user_and_from_a_tool(endpoint, api, basic):
    other, call = f"{IMAGE}BBBB", shell("show")
    shown = items.function_output(call["call_id"], "") | {
        "output": items.user_message("a.png", [other])["content"]
    }
    await ask(
        endpoint,
        request(items.user_message("Look.", [IMAGE]), call, shown),
        api=api,
        basic_items=basic,
    )
    parts = [part for item in endpoint.requests[0]["input"] for part in items.parts_of(item)]
    assert [part["image_url"] for part in parts if "image_url" in part] == [IMAGE, other]
    assert "a.png" in str(outputs(endpoint.requests[0]["input"]))


async def test_reasoning_and_its_signature_go_back_unchanged(endpoint, api):
    first = [thought(' Hm, "é".\n', "c2ln+/=="), shell("ls"), shell("pwd")]
    second = [thought("So.", "bW9yZQ=="), say("Seven.")]
    history = await converse(endpoint, api, first, second, [say("Done.")])
    sent = [item for item in endpoint.requests[-1]["input"] if items.is_from_model(item)]
    assert sent == [*first, *second]

    # As after a resume, from what a thread has stored.
    await ask(endpoint, request(*json.loads(json.dumps(history[:-2]))), api=api)
    assert endpoint.requests[-1]["input"] == endpoint.requests[-2]["input"]


async def test_each_request_extends_the_one_before_it(endpoint, api):
    replies = [[thought("Hm.", "c2ln"), shell("ls"), shell("pwd")], [say("Seven.")], [shell("ls")]]
    await converse(endpoint, api, *replies, [say("Done.")])
    key = "input" if api == "responses" else "messages"
    # A cache mark moves on, and is no part of what is cached.
    unmarked = json.dumps(endpoint.bodies).replace(', "cache_control": {"type": "ephemeral"}', "")
    for before, after in pairwise(json.loads(unmarked)):
        assert len(after[key]) > len(before[key])
        assert after | {key: after[key][: len(before[key])]} == before


async def test_an_overflow_is_reported_with_the_window(endpoint, api):
    endpoint.script(refusal(400, "prompt is too long: 200251 tokens > 200000 maximum"))
    with pytest.raises(ContextOverflowError) as caught:
        await ask(endpoint, api=api)
    assert (caught.value.window, len(endpoint.requests)) == (200_000, 1)


async def test_nothing_is_handed_over_from_a_reply_that_ran_out_of_tokens(endpoint, api):
    endpoint.script(streamed([shell("rm -r build")], api=api, cut=True))
    with pytest.raises(ModelError, match=r"cut short \(max_output_tokens\)"):
        await ask(endpoint, api=api)


async def test_passing_faults_are_retried_with_the_same_request(endpoint, api):
    whole = streamed([say("Fir"), shell("echo first")], api=api).body
    broken = Raw(whole[: whole.rindex("first")].rpartition("\n\n")[0] + "\n\n")
    overloaded = sse({"type": "error", "error": {"type": "overloaded_error", "message": "Busy."}})
    second = shell("echo second")
    endpoint.script(refusal(529), overloaded, broken, [second])
    *before, reply = await ask(endpoint, api=api)
    assert [each.attempt for each in before if isinstance(each, Retrying)] == [1, 2, 3]
    assert reply.items == [second]
    assert endpoint.bodies == [endpoint.bodies[0]] * 4


async def test_cancelling_closes_the_connection_so_that_the_endpoint_stops(endpoint, api):
    first, *_ = [e for e in streamed([say("Sev")], api=api).body.split("\n\n") if "Sev" in e]
    started, closed = asyncio.Event(), asyncio.Event()

    async def serve(reader, writer):
        await reader.readuntil(b"]}")
        writer.write(
            f"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n{first}\n\n".encode()
        )
        await reader.read()
        writer.close()
        closed.set()

    async def listen(model):
        async for _ in model.stream(request()):
            started.set()

    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
    async with (
        await asyncio.start_server(serve, sock=listener),
        model_at(endpoint, api=api, base_url=url) as model,
    ):
        listening = asyncio.create_task(listen(model))
        await started.wait()
        listening.cancel()
        await closed.wait()
    assert listening.cancelled()


async def test_a_key_that_the_endpoint_quotes_is_hidden(endpoint, api):
    quoted = f"Bad key {KEY}, sent as sk-very%2Fsecret%2Bkey."
    endpoint.script(refusal(503, quoted), Raw(f"data: {KEY}\n\n"), refusal(401, quoted))
    endpoint.routes["/v1/models"] = refusal(401, quoted)
    async with model_at(endpoint, api=api, api_key=KEY) as model:
        stream = model.stream(request())
        said = [(await anext(stream)).reason]
        for failing in (anext(stream), events_of(model), model.offered_models()):
            with pytest.raises(ModelError) as caught:
                await failing
            said.append(f"{caught.value} {caught.value!r}")
    assert all("[hidden]" in each and "secret" not in each for each in said), said


@pytest.mark.parametrize("status", [200, 500])
async def test_an_endless_line_is_refused(endpoint, api, monkeypatch, status):
    monkeypatch.setattr(reader, "LARGEST_EVENT", 1_000_000)
    endpoint.script(Raw("data: " + "x" * 1_500_000, status))
    with pytest.raises(ModelError, match="more than 1 MB at once"):
        await ask(endpoint, api=api)


async def test_a_missing_route_names_the_other_apis(endpoint, api):
    endpoint.script(Raw("404 page not found", 404, {}))
    with pytest.raises(ModelError) as caught:
        await ask(endpoint, api=api)
    assert {each for each in APIS if f"--api {each}" in caught.value.hint} == set(APIS) - {api}


@pytest.mark.parametrize(
    ("listed", "window"),
    [
        ({"max_model_len": 8192}, 8192),
        ({"context_length": 32768}, 32768),
        ({"meta": {"n_ctx": 4096, "n_ctx_train": 131072}}, 4096),
        ({"max_model_len": "many"}, None),
    ],
)
async def test_the_window_is_read_from_the_list_of_models(endpoint, api, listed, window):
    models = [{"id": "other", "max_model_len": 1}, {"id": "scripted", **listed}]
    endpoint.routes["/v1/models"] = as_json({"data": models})
    async with model_at(endpoint, api=api) as model:
        assert await model.context_window() == window
    async with model_at(endpoint, api=api, context_window=999) as model:
        assert await model.context_window() == 999


async def test_a_failing_list_of_models_is_not_asked_again_at_once(endpoint, api, monkeypatch):
    for wait, window in ((60, None), (0, 8)):
        monkeypatch.setattr("skillkit.model.client.WINDOW_RETRY_SECONDS", wait)
        endpoint.routes["/v1/models"] = Raw("", 503)
        async with model_at(endpoint, api=api) as model:
            assert await model.context_window() is None
            endpoint.routes["/v1/models"] = as_json([{"id": "scripted", "max_model_len": 8}])
            assert await model.context_window() == window
