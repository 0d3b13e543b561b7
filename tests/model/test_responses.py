import pytest

from skillkit.errors import ConfigError, ModelError
from skillkit.model import Request, ResponsesModel, Usage, items
from tests.support.endpoint import Raw, as_json, say, shell, sse

pytestmark = pytest.mark.anyio

REQUEST = Request(instructions="Be brief.", tools=[], input=[say("hi")], cache_key="key")


async def reply_from(endpoint, **options):
    async with ResponsesModel("scripted", base_url=endpoint.url, **options) as model:
        return [streamed async for streamed in model.stream(REQUEST)][-1]


def completed(**response):
    return {"type": "response.completed", "response": response}


async def test_requests_are_stateless_and_carry_the_key(endpoint):
    reply = await reply_from(endpoint, api_key="sk-test")
    assert reply.usage == Usage(input_tokens=100, cached_tokens=40, output_tokens=10)
    (request,) = endpoint.requests
    assert (request["store"], request["stream"]) == (False, True)
    assert request["prompt_cache_key"] == "key"
    assert endpoint.headers[0]["Authorization"] == "Bearer sk-test"


@pytest.mark.parametrize("one_by_one", [True, False])
async def test_items_may_come_one_by_one_or_only_at_the_end(endpoint, one_by_one):
    item = shell("ls")
    done = {"type": "response.output_item.done", "item": item}
    endpoint.script(
        sse(done, completed(usage=None)) if one_by_one else sse(completed(output=[item]))
    )
    assert (await reply_from(endpoint)).items == [item]


async def test_unknown_events_comments_and_a_done_marker_are_passed_over(endpoint):
    body = sse({"type": "response.novel"}, completed(output=[say("ok")])).body
    endpoint.script(Raw(f": keep-alive\n\n{body}data: [DONE]\n\n"))
    assert items.text_of((await reply_from(endpoint)).items[0]) == "ok"


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (as_json({"error": {"message": "Bad key"}}, 401), "401: Bad key\n.*OPENAI_API_KEY"),
        (Raw("404 page not found", 404, {}), "404 page not found\n.*/v1"),
        (Raw("<html>", 200, {"Content-Type": "text/html"}), "not answer with an event stream"),
        (Raw("data: {oops\n\n"), "not JSON"),
        (sse({"type": "response.created"}), "stopped before its reply was complete"),
        (sse({"type": "error", "message": "overloaded"}), "overloaded"),
        (sse({"error": {"message": "no credit"}}), "no credit"),
        (sse({"type": "response.failed", "response": {"error": {"message": "boom"}}}), "boom"),
        (sse({"type": "response.incomplete", "response": {}}), "cut short"),
        (sse(completed(output=[{"type": "function_call", "name": "shell"}])), "cannot be read"),
        (sse(completed(output=[{"type": "message", "content": [3]}])), "cannot be read"),
        (sse(completed(output="text")), "not a list"),
    ],
)
async def test_a_reply_that_cannot_be_used_is_an_error_with_the_cause(endpoint, reply, message):
    endpoint.script(reply)
    with pytest.raises(ModelError, match=message):
        await reply_from(endpoint)


def test_a_key_that_cannot_be_sent_is_not_quoted_in_the_error():
    with pytest.raises(ConfigError) as caught:
        ResponsesModel("m", base_url="http://localhost/v1", api_key="sk-secret\nmore")
    assert "sk-secret" not in str(caught.value)


async def test_a_connection_that_breaks_after_the_reply_loses_nothing(endpoint):
    raw = sse(completed(output=[say("ok")]))
    raw.headers |= {"Content-Length": len(raw.body) + 50, "Connection": "close"}
    endpoint.script(raw)
    assert (await reply_from(endpoint)).items == [say("ok")]
