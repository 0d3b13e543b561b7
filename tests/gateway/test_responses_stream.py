"""The event stream, and what happens when its reader goes away."""

import json
import socket
import time
from urllib.parse import urlsplit

import pytest
from openai.types.responses import ResponseStreamEvent
from pydantic import BaseModel, TypeAdapter

from skillkit.gateway.responses.output import OutputBuilder
from skillkit.model import TextDelta, items
from tests.support.apis import thought
from tests.support.endpoint import call, say, shell, sse
from tests.support.gateway import running_gateway

WEATHER = {"type": "function", "name": "weather", "parameters": {"type": "object"}}


@pytest.fixture
def container(gateway):
    made = gateway.client.containers.create(name="stream")
    yield made.id
    gateway.client.containers.delete(made.id)


def request_in(container, *tools):
    environment = {"type": "container_reference", "container_id": container}
    tool = {"type": "shell", "environment": environment}
    return {"model": "scripted", "input": "Go.", "tools": [tool, *tools]}


def test_events_fit_the_sdks_types_and_add_up_to_the_response(gateway, container):
    thought = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]}
    first = sse(
        {"type": "response.reasoning_summary_text.delta", "delta": "Hm."},
        {"type": "response.output_text.delta", "delta": "Look"},
        {"type": "response.output_text.delta", "delta": "ing."},
        {
            "type": "response.completed",
            "response": {"output": [thought, say("Looking."), shell("echo a"), shell("echo b")]},
        },
    )
    gateway.endpoint.script(first, [call("weather", city="Oslo")])
    reply = gateway.http.post("responses", json=request_in(container, WEATHER) | {"stream": True})
    lines = reply.text.splitlines()
    events = [json.loads(line[5:]) for line in lines if line.startswith("data:")]

    def of(kind):
        return [event for event in events if event["type"] == f"response.{kind}"]

    TypeAdapter(list[ResponseStreamEvent]).validate_python(events)
    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    output = events[-1]["response"]["output"]
    assert [event["item"]["id"] for event in of("output_item.added")] == [i["id"] for i in output]
    done = {event["output_index"]: event["item"] for event in of("output_item.done")}
    assert done == dict(enumerate(output))
    assert [event["delta"] for event in of("output_text.delta")] == ["Look", "ing."]
    assert [event["delta"] for event in of("shell_call_command.delta")] == ["echo a", "echo b"]
    live = {e["output_index"]: e["delta"] for e in of("shell_call_output_content.delta")}
    assert live == {4: {"stdout": "a\n"}, 5: {"stdout": "b\n"}}
    assert output[-1]["arguments"] == of("function_call_arguments.delta")[0]["delta"]


def test_output_arrives_while_the_command_runs(gateway, container):
    waiting = "echo ready; until [ -e go ]; do sleep 0.02; done; echo went"
    gateway.endpoint.script([shell(waiting)], [say("Done.")])
    with gateway.client.responses.stream(**request_in(container)) as stream:
        next(event for event in stream if event.type.endswith("output_content.delta"))
        gateway.client.containers.files.create(container, file=("go", b"1"))
        assert stream.get_final_response().output[1].output[0].stdout == "ready\nwent\n"


@pytest.mark.parametrize("stream", [True, False])
def test_a_disconnect_stops_the_command(gateway, container, stream):
    gateway.endpoint.script([shell("exec 9> lock; flock 9; touch held; sleep 600")])
    body = json.dumps(request_in(container) | {"stream": stream})
    address = urlsplit(gateway.url)
    with socket.create_connection((address.hostname, address.port)) as connection:
        connection.sendall(
            f"POST /v1/responses HTTP/1.1\r\nHost: {address.netloc}\r\n"
            f"Authorization: Bearer {gateway.token}\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        deadline = time.monotonic() + 60
        while len(gateway.client.containers.files.list(container).data) < 2:
            assert time.monotonic() < deadline
            time.sleep(0.02)

    gateway.endpoint.script([shell("flock -w 60 lock echo free")], [say("Done.")])
    response = gateway.client.responses.create(**request_in(container))
    assert response.output[1].output[0].stdout == "free\n"


@pytest.mark.anyio
async def test_a_retry_repeats_no_text():
    deltas = []

    async def publish(kind, fields):
        if kind == "output_text.delta":
            deltas.append(fields["delta"])

    output = OutputBuilder(publish, ())
    await output.text(TextDelta("Hel"))
    output.retrying()
    await output.text(TextDelta("Hello"))
    await output.reply([say("Hello")])
    assert deltas == ["Hel", "lo"]
    assert [item["content"][0]["text"] for item in output.items] == ["Hello"]


def test_a_preamble_does_not_spoil_a_structured_answer(gateway):
    class Count(BaseModel):
        herons: int

    preamble = say("I will count.") | {"phase": "commentary"}
    gateway.endpoint.script([preamble, say('{"herons": 7}') | {"phase": "final_answer"}])
    with gateway.client.responses.stream(model="m", input="Go.", text_format=Count) as stream:
        deltas = [(e.output_index, e.delta) for e in stream if e.type.endswith("output_text.delta")]
        response = stream.get_final_response()
    assert deltas == [(0, "I will count."), (1, '{"herons": 7}')]
    assert [item.phase for item in response.output] == ["commentary", "final_answer"]
    assert response.output_parsed == Count(herons=7)


@pytest.mark.slow
@pytest.mark.parametrize("api", ["chat", "messages"])
def test_a_signature_goes_through_the_client_and_back_upstream(tmp_path, api):
    reasoning, asked = thought("Hm.", "c2ln"), call("weather", city="Oslo")
    with running_gateway(tmp_path, "--api", api) as gateway:
        gateway.endpoint.script([reasoning, asked], [say("Cold.")])
        question = [{"role": "user", "content": "And in Oslo?"}]
        first = gateway.client.responses.create(model="m", input=question, tools=[WEATHER])
        result = items.function_output(asked["call_id"], "-3")
        gateway.client.responses.create(
            model="m", input=[*question, *first.output, result], tools=[WEATHER]
        )
    assert gateway.endpoint.requests[1]["input"][-3:] == [reasoning, asked, result]
