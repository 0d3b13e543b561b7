import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skillkit.config import Endpoint
from skillkit.errors import ConfigError, ModelError
from skillkit.model import ReasoningDelta, TextDelta, Usage, items
from skillkit.model.responses import ResponsesWriter
from tests.model.asking import ask, completed, events_of, model_at, request
from tests.support.endpoint import USAGE, Raw, as_json, say, shell, sse

pytestmark = pytest.mark.anyio

NATIVE = {"type": "shell_call", "call_id": "n", "action": {"commands": ["cd a", "ls"]}}
COMPACTION = {"type": "compaction", "encrypted_content": "opaque"}


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 6), st.lists(st.text()))))
def test_a_body_is_the_same_whatever_was_written_before_it(changes):
    writer, threads = ResponsesWriter(Endpoint()), {"a": [], "b": []}
    for key, kept, texts in changes:
        threads[key] = [*threads[key][:kept], *map(say, texts)] or [say("")]
        body = writer.body(request(*threads[key], cache_key=key))
        assert json.loads(body)["input"] == threads[key]


def test_a_conversation_is_written_anew_when_its_instructions_or_tools_change():
    writer, first = ResponsesWriter(Endpoint()), request(say("["), say("two"))
    for asked in (first, replace(first, tools=[{"type": "x"}]), replace(first, instructions="y")):
        body = json.loads(writer.body(asked))
        assert (body["instructions"], body["tools"]) == (asked.instructions, list(asked.tools))
        assert body["input"] == list(asked.input)


def test_an_item_is_read_only_the_first_time_that_it_is_sent():
    class Counted(dict):
        reads = 0

        def items(self):
            self.reads += 1
            return super().items()

    writer, first = ResponsesWriter(Endpoint()), Counted(say("first"))
    before = writer.body(request(first))
    after = writer.body(request(first, say("second")))
    assert first.reads == 1
    assert after.startswith(before.removesuffix(b"]}"))


async def test_text_that_is_not_unicode_does_not_spoil_the_request(endpoint):
    await ask(endpoint, request(say("caf\udce9 é")))
    assert endpoint.requests[0]["input"] == [say("caf? é")]


@pytest.mark.parametrize("suffix", ["?v=1", "/?v=1", "/responses?v=1"])
async def test_headers_and_query_parameters_are_sent(endpoint, suffix):
    await ask(
        endpoint,
        base_url=endpoint.url + suffix,
        api_key="secret",
        api_key_header="api-key",
        headers={"X-Team": "docs"},
        query={"tag": "a&b"},
    )
    assert endpoint.paths == ["/v1/responses?v=1&tag=a%26b"]
    (sent,) = endpoint.headers
    assert (sent["api-key"], sent["X-Team"], sent["Authorization"]) == ("secret", "docs", None)


def test_an_unknown_api_is_refused(endpoint):
    with pytest.raises(ConfigError, match="responses, chat, messages"):
        model_at(endpoint, api="anthropic")


def test_a_header_name_that_cannot_be_sent_is_refused(endpoint):
    with pytest.raises(ConfigError, match="name of a header"):
        model_at(endpoint, headers={"X Team": "docs"})


async def test_a_basic_server_gets_only_items_that_it_takes(endpoint):
    own = {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "Hm."}]}
    summary = {"type": "reasoning", "summary": [{"text": "Hm."}], "encrypted_content": "Hm."}
    history = [
        items.developer_message("Rules."),
        COMPACTION,
        {"type": "reasoning", "summary": [], "encrypted_content": "opaque"},
        own,
        summary,
        NATIVE,
        items.output_for(*items.tool_calls([NATIVE]), "refused"),
    ]
    await ask(endpoint, request(*history))
    await ask(endpoint, request(*history), basic_items=True, developer_role="system")
    assert endpoint.requests[0]["input"] == history
    note, reasoning, filled, call, output = endpoint.requests[1]["input"]
    assert endpoint.requests[1]["instructions"] == "Be brief.\n\nRules."
    assert (note["role"], reasoning) == ("user", own)
    assert filled == summary | own
    assert call == items.function_call("n", "shell", {"command": "cd a\nls"})
    assert output["type"] == "function_call_output"
    assert "refused" in output["output"]


@pytest.mark.parametrize(
    ("parameter", "field"),
    [
        ("context_management", "context_management"),
        ("include[0]", "include"),
        ("reasoning.summary", "reasoning"),
    ],
)
async def test_an_optional_parameter_that_is_refused_is_left_out(endpoint, parameter, field):
    endpoint.script(as_json({"error": {"message": "No.", "param": parameter}}, 400), [say("ok")])
    async with model_at(endpoint, reasoning_summaries=True) as model:
        for _ in range(2):
            await events_of(model, request(compact_threshold=9000))
    assert [field in sent for sent in endpoint.requests] == [True, False, False]
    assert endpoint.requests[0]["context_management"][0]["compact_threshold"] == 9000


async def test_a_parameter_that_is_refused_even_when_left_out_is_an_error(endpoint):
    endpoint.script(as_json({"error": {"message": "No.", "param": "include"}}, 400))
    with pytest.raises(ModelError, match="400: No"):
        await ask(endpoint)
    assert len(endpoint.requests) == 2


async def test_compaction_is_retried_and_returns_the_new_input(endpoint):
    answers = [as_json({}, 503), as_json({"output": [COMPACTION], "usage": USAGE})]
    endpoint.routes["/v1/responses/compact"] = lambda _: answers.pop(0)
    async with model_at(endpoint) as model:
        reply = await model.compact(request())
    assert (reply.items, reply.usage.input_tokens) == ([COMPACTION], 100)


async def test_a_missing_compaction_route_is_asked_for_once(endpoint):
    async with model_at(endpoint) as model:
        assert [await model.compact(request()) for _ in range(2)] == [None, None]
    assert endpoint.paths == ["/v1/responses/compact"]


@pytest.mark.parametrize("answer", [Raw("<html>"), as_json({"output": []}), as_json([])])
async def test_an_unusable_compaction_never_replaces_the_thread(endpoint, answer):
    endpoint.routes["/v1/responses/compact"] = answer
    async with model_at(endpoint) as model:
        with pytest.raises(ModelError, match="a compaction"):
            await model.compact(request())


async def test_overlapping_items_without_indexes_are_read(endpoint):
    """The way llama.cpp streams: every item begins before any is done."""
    output = [{"type": "reasoning", "summary": [], "content": []}, say("On it."), shell("ls")]
    usage = {"input_tokens": 9, "output_tokens": 2, "input_tokens_details": {"cached_tokens": 8}}
    endpoint.script(
        sse(
            *({"type": "response.output_item.added", "item": {"type": i["type"]}} for i in output),
            {"type": "response.reasoning_text.delta", "delta": "Hm."},
            {"type": "response.output_text.delta", "delta": "On it."},
            {"type": "response.function_call_arguments.delta", "delta": "{"},
            *({"type": "response.output_item.done", "item": item} for item in output),
            completed(output=output, usage=usage),
        )
    )
    *deltas, reply = await ask(endpoint)
    assert deltas == [ReasoningDelta("Hm."), TextDelta("On it.")]
    assert reply.items == output
    assert reply.usage == Usage(input_tokens=9, cached_tokens=8, output_tokens=2)


async def test_parts_of_a_reasoning_summary_are_paragraphs(endpoint):
    part = {"type": "response.reasoning_summary_part.added"}
    text = {"type": "response.reasoning_summary_text.delta", "delta": "Hm."}
    endpoint.script(sse(part, text, part, text, completed()))
    *deltas, _ = await ask(endpoint)
    assert "".join(delta.text for delta in deltas) == "Hm.\n\nHm."


async def test_unicode_line_separators_do_not_end_an_event(endpoint):
    message = say("a\u2028b\x85c")
    endpoint.script(Raw(f"data: {json.dumps(completed(output=[message]), ensure_ascii=False)}\n\n"))
    assert (await ask(endpoint))[-1].items == [message]


async def test_a_stream_that_stays_open_after_its_reply_is_left(endpoint):
    raw = sse(completed(output=[say("ok")]))
    raw.headers["Content-Length"] = len(raw.body) + 50
    endpoint.script(raw)
    assert (await ask(endpoint))[-1].items == [say("ok")]


async def test_calls_with_repeated_or_missing_ids_are_told_apart(endpoint):
    endpoint.script([shell("ls") | {"call_id": call_id} for call_id in ("a", "a", "", None)])
    ids = [call.call_id for call in items.open_calls((await ask(endpoint))[-1].items)]
    assert ids[0] == "a"
    assert len(set(filter(None, ids))) == 4


async def test_a_call_that_the_endpoint_ran_itself_is_not_open(endpoint):
    result = {"stdout": "", "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}
    hosted = items.shell_output("n", [result | {"created_by": "server"}])
    endpoint.script([NATIVE, hosted, NATIVE | {"call_id": "local"}])
    (call,) = items.open_calls((await ask(endpoint))[-1].items)
    assert (call.call_id, call.name, call.kind) == ("local", "shell", "shell")
    assert items.for_resending(hosted)["output"] == [result]
