import socket
from contextlib import aclosing
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from skillkit.errors import ContextOverflowError, ModelError, NetworkError
from skillkit.model import Retrying, TextDelta
from tests.model.asking import ask, completed, events_of, model_at, refusal, request
from tests.support.endpoint import Raw, as_json, say, shell, sse

pytestmark = pytest.mark.anyio

GEMINI_OVERFLOW = (
    "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."
)


def failed(code, message="No."):
    error = {"code": code, "message": message}
    return sse({"type": "response.failed", "response": {"error": error}})


@pytest.mark.parametrize(
    "fault",
    [
        refusal(408),
        refusal(429),
        refusal(500),
        Raw("<html>Bad gateway</html>", 502, {}),
        refusal(409, headers={"x-should-retry": "true"}),
        failed("server_error"),
        failed("a_code_from_the_future"),
        sse(completed(status="failed", output=[shell("ls")])),
        sse(
            {
                "type": "error",
                "error": {"type": "invalid_request_error", "code": "rate_limit_exceeded"},
            }
        ),
        sse({"type": "error", "code": "rate_limit_exceeded", "message": "Slow down."}),
        sse({"error": {"code": 503, "message": "Loading model"}}),
        refusal(500, "timeout exceeded: context canceled"),
        Raw('data: {"type": "response.comp'),
    ],
)
async def test_a_passing_fault_is_retried_with_the_same_request(endpoint, fault):
    endpoint.script(fault, [say("ok")])
    retrying, _, reply = await ask(endpoint)
    assert retrying.attempt == 1
    assert reply.items == [say("ok")]
    first, second = endpoint.requests
    assert first == second


@pytest.mark.parametrize(
    "fault",
    [
        refusal(400),
        refusal(401),
        refusal(501),
        Raw("", 307, {"Location": "/elsewhere"}),
        refusal(429, code="insufficient_quota"),
        refusal(503, headers={"x-should-retry": "false"}),
        failed("invalid_prompt"),
        failed("content_filter"),
        sse({"type": "error", "error": {"type": "authentication_error", "message": "No."}}),
        sse(completed(status="incomplete", output=[shell("rm -r bu")])),
    ],
)
async def test_a_lasting_fault_is_not_retried(endpoint, fault):
    endpoint.script(fault, [say("ok")])
    with pytest.raises(ModelError):
        await ask(endpoint)
    assert len(endpoint.requests) == 1


async def test_the_calls_of_a_broken_stream_are_never_handed_over(endpoint):
    broken = sse(
        {"type": "response.output_text.delta", "delta": "Fir"},
        {"type": "response.output_item.done", "item": shell("echo first")},
    )
    broken.headers |= {"Content-Length": len(broken.body) + 50, "Connection": "close"}
    second = shell("echo second")
    endpoint.script(broken, [second])
    text, retrying, reply = await ask(endpoint)
    assert (text, type(retrying), reply.items) == (TextDelta("Fir"), Retrying, [second])


async def test_waits_double_until_the_retries_run_out(endpoint):
    endpoint.script(refusal(503, "Busy"))
    async with model_at(endpoint, retries=3) as model:
        stream = model.stream(request())
        waits = [(await anext(stream)).seconds for _ in range(3)]
        with pytest.raises(ModelError, match=r"503: Busy \(tried 4 times\)"):
            await anext(stream)
    assert waits[0] * 1.5 <= waits[1] <= waits[2] / 1.5
    assert len(endpoint.requests) == 4


@pytest.mark.parametrize(
    ("fault", "seconds"),
    [
        (refusal(429, headers={"Retry-After": "7"}), 7),
        (refusal(429, headers={"Retry-After": "7", "retry-after-ms": "1500"}), 1.5),
        (refusal(429, headers={"Retry-After": "-3"}), 0),
        (refusal(429, headers={"Retry-After": "Mon, 01 Jan 2001 00:00:00 GMT"}), 0),
        (refusal(429, headers={"Retry-After": "nan"}), 0.001),
        (refusal(429, headers={"Retry-After": "soon"}), 0.001),
        (as_json([{"error": {"code": 429, "message": "Please retry in 3.5s."}}], 429), 3.5),
        (failed("rate_limit_exceeded", "Please try again in 2.5s."), 2.5),
        (failed("rate_limit_exceeded", "Please try again in 250ms."), 0.25),
    ],
)
async def test_the_endpoint_may_name_the_wait(endpoint, fault, seconds):
    endpoint.script(fault)
    async with model_at(endpoint) as model:
        stream = model.stream(request())
        assert (await anext(stream)).seconds == pytest.approx(seconds, abs=0.0005)
        await stream.aclose()


async def test_a_rate_limit_inside_a_successful_stream_is_waited_out(endpoint):
    """As Azure reports it: the failure, then its reason, and the wait among the headers."""
    limited = sse(
        {"type": "response.failed", "response": {"status": "failed", "error": None}},
        {"type": "error", "error": {"code": "too_many_requests", "message": "Too many."}},
    )
    limited.headers["Retry-After"] = "9"
    endpoint.script(limited)
    async with model_at(endpoint) as model, aclosing(model.stream(request())) as stream:
        assert await anext(stream) == Retrying(1, 9, "the model failed: Too many.")


async def test_a_long_wait_is_reported_and_not_sat_out(endpoint):
    later = format_datetime(datetime.now(UTC) + timedelta(minutes=59), usegmt=True)
    endpoint.script(refusal(429, headers={"Retry-After": later}))
    with pytest.raises(ModelError, match=r"a wait of 3,\d+ seconds"):
        await ask(endpoint)


async def test_an_address_that_never_answered_fails_at_once(endpoint):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        async with model_at(endpoint, base_url=url) as model:
            with pytest.raises(NetworkError, match="cannot reach"):
                await anext(model.stream(request()))


async def test_a_server_that_goes_away_is_waited_for(endpoint):
    last = sse(completed(output=[say("ok")]))
    last.headers["Connection"] = "close"
    endpoint.script(last)
    async with model_at(endpoint, retries=2) as model:
        await events_of(model)
        endpoint.shutdown()
        endpoint.server_close()
        with pytest.raises(NetworkError, match="tried 3 times"):
            await events_of(model)


@pytest.mark.parametrize(
    ("fault", "window"),
    [
        (refusal(400, code="context_length_exceeded"), None),
        (failed("context_length_exceeded"), None),
        (refusal(400, type="exceed_context_size_error", n_ctx=2048), 2048),
        (refusal(400, "This model's maximum context length is 8192 tokens."), 8192),
        (refusal(400, "The engine prompt length 9000 exceeds the max_model_len 8192."), 8192),
        (refusal(400, "prompt is too long: 200251 tokens > 200000 maximum"), 200000),
        (as_json([{"error": {"message": GEMINI_OVERFLOW}}], 400), 1048576),
        (as_json({"error": "This model's maximum prompt length is 131072 but"}, 400), 131072),
        (refusal(400, "Please reduce the length of the messages or completion."), None),
        (
            refusal(
                400,
                "The input (9000 tokens) is longer than the model's context length (8192 tokens).",
            ),
            8192,
        ),
        (refusal(422, "`inputs` tokens + `max_new_tokens` must be <= 8193."), 8193),
        (as_json({"message": "Input is too long for requested model."}, 400), None),
        (as_json({"error": "The prompt is greater than the context length"}, 500), None),
    ],
)
async def test_an_overflow_is_told_from_other_refusals(endpoint, fault, window):
    endpoint.script(fault)
    with pytest.raises(ContextOverflowError) as caught:
        await ask(endpoint)
    assert caught.value.window == window
    assert len(endpoint.requests) == 1


async def test_a_key_that_is_refused_with_a_400_is_named_and_a_version_is_not_hidden(endpoint):
    endpoint.routes["/v1/models"] = refusal(400, "Pass a valid API key for gemini-preview.")
    async with model_at(endpoint, query={"api-version": "preview"}) as model:
        with pytest.raises(ModelError, match=r"gemini-preview.\n.*Set OPENAI_API_KEY"):
            await model.offered_models()


async def test_hints_name_the_setting_to_change(endpoint):
    endpoint.script(refusal(401), refusal(400, '"tiny" does not support thinking'))
    with pytest.raises(ModelError, match="Set TEAM_KEY"):
        await ask(endpoint, api_key_env="TEAM_KEY")
    with pytest.raises(ModelError, match="--reasoning-effort"):
        await ask(endpoint, reasoning_effort="high")
