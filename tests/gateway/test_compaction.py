"""Compaction through the `openai` SDK. The scripted endpoint has no compaction of its own."""

import base64
import io
import json
import zipfile

import openai
import pytest
from openai.types.responses import CompactedResponse

from tests.support.endpoint import USAGE, as_json, say, shell, streamed

RULE = "Always round to whole euros."
SUMMARY = "The total was 42."
NOISE = "chatter " * 2000
TALK = [
    {"role": "developer", "content": "Answer in French."},
    {"role": "user", "content": "Add up the sales."},
    {"role": "assistant", "content": NOISE},
    {"role": "user", "content": "Now check them."},
    {"role": "assistant", "content": "Checked."},
]
NEXT = {"role": "user", "content": "What was the total?"}


def hosted_shell():
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("money/SKILL.md", f"---\nname: money\ndescription: Sums.\n---\n{RULE}\n")
    data = base64.b64encode(archive.getvalue()).decode()
    source = {"type": "base64", "media_type": "application/zip", "data": data}
    skill = {"type": "inline", "name": "money", "description": "Sums.", "source": source}
    return [{"type": "shell", "environment": {"type": "container_auto", "skills": [skill]}}]


def compact(gateway, conversation, **fields):
    gateway.endpoint.script([say(SUMMARY)])
    return gateway.client.responses.compact(model="scripted", input=conversation, **fields)


def seen_next(gateway, conversation, **fields):
    """What the model is sent when the conversation goes on."""
    gateway.endpoint.script([say("42")])
    gateway.client.responses.create(model="scripted", input=[*conversation, NEXT], **fields)
    return json.dumps(gateway.endpoint.requests[-1]["input"])


def used_skill(gateway, tools):
    gateway.endpoint.script(
        [shell("cat /skills/money/SKILL.md; echo 42 > total.txt")], [say(NOISE)], [say("Yes.")]
    )
    conversation = []
    for text in ("Add up the sales.", "Sure?"):
        conversation.append({"role": "user", "content": text})
        create = gateway.client.responses.create
        conversation += create(model="scripted", input=conversation, tools=tools).output
    return conversation


def test_requests_and_a_summary_survive_and_the_rest_goes(gateway):
    compacted = compact(gateway, TALK, instructions="Be exact.", reasoning={"effort": "low"})
    CompactedResponse.model_validate(compacted.to_dict())
    assert [item.type for item in compacted.output] == ["compaction"]
    assert compacted.usage.total_tokens == USAGE["total_tokens"]
    assert gateway.endpoint.paths == ["/v1/responses"]
    asked = gateway.endpoint.requests[0]
    assert (asked["instructions"], asked["reasoning"]) == ("Be exact.", {"effort": "low"})
    seen = seen_next(gateway, compacted.output)
    for text in ("Answer in French.", "Add up the sales.", "Now check them.", SUMMARY):
        assert seen.count(text) == 1
    assert "chatter" not in seen
    assert "encrypted_content" not in seen


def test_a_skill_and_the_container_outlast_two_compactions(gateway):
    tools = hosted_shell()
    once = compact(gateway, used_skill(gateway, tools)).output
    assert "shell_call" not in json.dumps(gateway.endpoint.requests[-1])
    twice = compact(gateway, [*once, *TALK[1:]]).output
    gateway.endpoint.script([shell("cat total.txt")], [say("42")])
    response = gateway.client.responses.create(model="scripted", input=[*twice, NEXT], tools=tools)
    assert response.output[1].output[0].stdout == "42\n"
    seen = json.dumps(gateway.endpoint.requests[-1]["input"])
    assert (seen.count(RULE), seen.count("<available_skills>")) == (1, 1)


def test_a_skill_outlasts_its_container(gateway):
    conversation = used_skill(gateway, hosted_shell())
    gateway.client.containers.delete(conversation[1].environment.container_id)
    once = compact(gateway, conversation).output
    twice = compact(gateway, [*once, *TALK[1:]]).output
    assert seen_next(gateway, twice).count(RULE) == 1


def test_a_trigger_gives_one_item_streamed_too(gateway):
    gateway.endpoint.script([say(SUMMARY)])
    triggered = [*TALK, {"type": "compaction_trigger"}]
    with gateway.client.responses.stream(model="scripted", input=triggered) as stream:
        response = stream.get_final_response()
    assert [item.type for item in response.output] == ["compaction"]
    assert response.usage.total_tokens == USAGE["total_tokens"]
    seen = seen_next(gateway, [*triggered, *response.output])
    assert SUMMARY in seen
    assert "chatter" not in seen


def test_context_management_compacts_in_the_middle_of_a_run(gateway):
    tools = hosted_shell()
    loud = shell("cat /skills/money/SKILL.md; echo 42 > total.txt; seq 100000 103000")
    gateway.endpoint.script(streamed([loud], {}), [say(SUMMARY)], [say("It is 42.")])
    asked = [{"role": "user", "content": "Add up the sales."}]
    response = gateway.client.responses.create(
        model="scripted",
        input=asked,
        tools=tools,
        context_management=[{"type": "compaction", "compact_threshold": 2000}],
    )
    kinds = [item.type for item in response.output]
    assert kinds == ["shell_call", "shell_call_output", "compaction", "message"]
    assert response.usage.total_tokens == 2 * USAGE["total_tokens"]
    last = gateway.endpoint.requests[-1]["input"]
    seen = seen_next(gateway, [*asked, *response.output], tools=tools)
    assert json.loads(seen)[: len(last)] == last
    assert seen == seen_next(gateway, response.output[2:], tools=tools)
    assert RULE in seen
    assert "101500" not in seen


def test_context_management_keeps_a_local_skill_that_was_read(gateway):
    result = {"stdout": RULE, "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}
    reading = [
        {"type": "shell_call", "call_id": "c", "action": {"commands": ["cat money/SKILL.md"]}},
        {"type": "shell_call_output", "call_id": "c", "output": [result]},
    ]
    gateway.endpoint.script([say(SUMMARY)], [say("It is 42.")])
    response = gateway.client.responses.create(
        model="scripted",
        input=[*TALK[:2], *reading, *TALK[2:], NEXT],
        tools=[{"type": "shell"}],
        context_management=[{"type": "compaction", "compact_threshold": 2000}],
    )
    assert [item.type for item in response.output] == ["compaction", "message"]
    seen = seen_next(gateway, response.output)
    assert (seen.count(RULE), seen.count("chatter")) == (1, 0)


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"previous_response_id": "resp_1"}, "previous_response_id"),
        ({"stream": True}, "stream"),
        ({"image": {"context_compression": "enabled"}}, "image"),
        ({"input": []}, "input"),
        ({"input": [NEXT, shell("ls")]}, "input"),
        ({"input": [{"type": "compaction_trigger"}, NEXT]}, "input"),
        (
            {"input": [{"type": "compaction", "encrypted_content": "gAAAA"}]},
            "input[0].encrypted_content",
        ),
    ],
)
def test_what_cannot_be_compacted_is_refused_by_name(gateway, fields, param):
    reply = gateway.http.post("/responses/compact", json={"model": "m", "input": TALK, **fields})
    assert (reply.status_code, reply.json()["error"]["param"]) == (400, param)
    assert not gateway.endpoint.requests


def test_a_model_that_fails_gives_an_error_and_no_item(gateway):
    gateway.endpoint.script(as_json({"error": {"message": "out of order"}}, 400))
    with pytest.raises(openai.BadRequestError, match="out of order"):
        gateway.client.responses.compact(model="scripted", input=TALK)
