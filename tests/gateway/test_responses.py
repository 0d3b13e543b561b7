"""`POST /v1/responses` through the `openai` SDK, over a scripted model and a real sandbox."""

import json
from itertools import pairwise

import openai
import pytest
from openai.types.responses import Response
from pydantic import BaseModel

from tests.support.endpoint import as_json, call, outputs, say, shell, sse

AUTO = {"type": "shell", "environment": {"type": "container_auto"}}
WEATHER = {"type": "function", "name": "weather", "parameters": {"type": "object"}}
ASK = {"role": "user", "content": "Go."}


def create(gateway, items=(ASK,), **fields):
    return gateway.client.responses.create(model="scripted", input=list(items), **fields)


def kinds(response):
    return [item.type for item in response.output]


def container_of(response):
    return next(i for i in response.output if i.type == "shell_call").environment.container_id


def test_a_run_gives_commands_output_answer_files_and_summed_usage(gateway):
    command = "echo 42 | tee /mnt/data/n.txt; echo careful >&2; exit 3"
    gateway.endpoint.script([shell(command)], [say("See n.txt.")])
    response = create(gateway, tools=[AUTO], instructions="Be brief.")

    Response.model_validate(response.to_dict())
    asked, ran, answer = response.output
    assert (response.status, asked.action.commands) == ("completed", [command])
    assert ran.output[0].to_dict() == {
        "stdout": "42\n",
        "stderr": "careful\n",
        "outcome": {"type": "exit", "exit_code": 3},
    }
    assert response.usage.total_tokens == 220
    assert response.usage.input_tokens_details.cached_tokens == 80
    [cited] = answer.content[0].annotations
    assert response.output_text[cited.start_index : cited.end_index] == "n.txt"
    files = gateway.client.containers.files
    assert files.content.retrieve(cited.file_id, container_id=cited.container_id).read() == b"42\n"

    last = gateway.endpoint.requests[-1]
    assert [(tool["type"], tool["name"]) for tool in last["tools"]] == [
        ("function", "view_image"),
        ("function", "shell"),
    ]
    assert last["instructions"].endswith("Be brief.")
    assert outputs(last["input"]) == ["Exit code: 3\n42\n\n[stderr]\ncareful\n"]
    assert str(gateway.data_dir) not in json.dumps(last)


def test_a_continuation_finds_its_container_and_extends_the_last_request(gateway):
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "abc"}
    write = shell("echo kept > a; echo Say banana. > AGENTS.md", timeout_seconds=30)
    gateway.endpoint.script(
        [thought, say("First,"), write], [say("Saved.")], [shell("cat a")], [say("Read.")]
    )
    with gateway.client.responses.stream(model="scripted", input=[ASK], tools=[AUTO]) as stream:
        first = stream.get_final_response()
    second = create(gateway, [ASK, *first.output, ASK], tools=[AUTO])

    assert container_of(second) == container_of(first)
    assert second.output[1].output[0].stdout == "kept\n"
    requests = gateway.endpoint.requests
    for before, after in pairwise(requests):
        assert after["input"][: len(before["input"])] == before["input"]
    assert "<agents_md" not in json.dumps(requests)


def test_other_settings_get_another_container(gateway):
    gateway.endpoint.script([shell("true")], [say("One.")], [shell("true")], [say("Two.")])
    first = create(gateway, tools=[AUTO])
    larger = {"type": "shell", "environment": {"type": "container_auto", "memory_limit": "4g"}}
    second = create(gateway, [ASK, *first.output, ASK], tools=[larger])
    assert container_of(second) != container_of(first)


def test_a_container_that_ran_nothing_is_not_kept(gateway):
    before = {container.id for container in gateway.client.containers.list(limit=100)}
    assert create(gateway, tools=[AUTO]).output_text == "Done."
    assert {container.id for container in gateway.client.containers.list(limit=100)} <= before


def test_a_clients_function_returns_control_after_the_commands_beside_it(gateway):
    gateway.endpoint.script([call("weather", city="Oslo"), shell("echo hi")], [say("Cold.")])
    first = create(gateway, tools=[AUTO, WEATHER])
    assert kinds(first) == ["function_call", "shell_call", "shell_call_output"]
    assert (first.status, len(gateway.endpoint.requests)) == ("completed", 1)

    result = {"type": "function_call_output", "call_id": first.output[0].call_id, "output": "-5"}
    assert (
        create(gateway, [ASK, *first.output, result], tools=[AUTO, WEATHER]).output_text == "Cold."
    )
    assert outputs(gateway.endpoint.requests[-1]["input"]) == ["Exit code: 0\nhi\n", "-5"]


def test_a_local_shell_is_the_clients_to_run(gateway):
    skill = {"name": "pdf", "description": "Reads <PDFs>.", "path": "/home/me/pdf"}
    local = {"type": "shell", "environment": {"type": "local", "skills": [skill]}}
    gateway.endpoint.script([shell("ls")])
    [asked] = create(gateway, tools=[local]).output
    assert (asked.action.commands, asked.environment.type) == (["ls"], "local")
    catalog = gateway.endpoint.requests[0]["input"][0]["content"][0]["text"]
    assert "Reads &lt;PDFs&gt;.</description>\n<location>/home/me/pdf/SKILL.md" in catalog


def test_without_tools_the_model_gets_only_what_the_client_sent(gateway):
    fields = {"temperature": 0.5, "reasoning": {"effort": "low"}, "text": {"verbosity": "low"}}
    assert create(gateway, metadata={"a": "b"}, **fields).metadata == {"a": "b"}
    [sent] = gateway.endpoint.requests
    assert sent.items() >= fields.items()
    assert (sent["instructions"], sent["tools"], len(sent["input"])) == ("", [], 1)


def test_a_mistaken_call_is_answered_without_reaching_the_client(gateway):
    gateway.endpoint.script([call("nope"), call("shell", cmd="ls")], [say("Sorry.")])
    assert kinds(create(gateway, tools=[{"type": "shell"}])) == ["message"]
    unknown, malformed = outputs(gateway.endpoint.requests[-1]["input"])
    assert "no tool 'nope'" in unknown
    assert "command: Field required" in malformed


def test_a_forced_call_holds_for_one_step_and_the_token_budget_for_all(gateway):
    gateway.endpoint.script([shell("true") | {"call_id": "same"}])
    response = create(gateway, tools=[AUTO], tool_choice={"type": "shell"}, max_output_tokens=30)
    assert [(r.get("tool_choice"), r["max_output_tokens"]) for r in gateway.endpoint.requests] == [
        ({"type": "function", "name": "shell"}, 30),
        (None, 20),
    ]
    assert response.incomplete_details.reason == "max_output_tokens"
    assert len({item.call_id for item in response.output}) == 2


def test_the_step_cap_ends_a_response_as_incomplete(gateway):
    gateway.endpoint.script([call("nope")])
    response = create(gateway)
    assert (response.status, response.incomplete_details.reason) == ("incomplete", "max_messages")
    assert response.usage.output_tokens == 10 * len(gateway.endpoint.requests) == 500


def test_a_reply_that_is_cut_short_keeps_its_text_and_usage(gateway):
    ending = {"incomplete_details": {"reason": "max_output_tokens"}, "usage": {"output_tokens": 16}}
    gateway.endpoint.script(
        sse(
            {"type": "response.output_text.delta", "delta": "Once upon"},
            {"type": "response.incomplete", "response": ending},
        )
    )
    response = create(gateway, max_output_tokens=16)
    assert (response.status, response.output_text) == ("incomplete", "Once upon")
    assert response.usage.output_tokens == 16


def test_a_failure_is_an_error_until_a_command_has_run(gateway):
    broken = as_json({"error": {"message": "no such model"}}, 404)
    gateway.endpoint.script(broken, [shell("echo ran")], broken)
    with pytest.raises(openai.APIStatusError, match="no such model"):
        create(gateway)
    response = create(gateway, tools=[AUTO])
    assert (response.status, kinds(response)) == ("failed", ["shell_call", "shell_call_output"])
    assert "no such model" in response.error.message
    Response.model_validate(response.to_dict())
    gateway.endpoint.script([say("Recovered.")])
    assert create(gateway, [ASK, *response.output], tools=[AUTO]).output_text == "Recovered."


@pytest.mark.parametrize(
    ("upstream", "headers", "status", "wait"),
    [
        (400, {}, 400, None),
        (404, {}, 404, None),
        (429, {"retry-after-ms": "2500"}, 429, "3"),
        (429, {"retry-after": "600"}, 429, "600"),
        (429, {}, 429, None),
        (401, {}, 502, None),
        (403, {}, 502, None),
        (503, {"retry-after": "1"}, 502, None),
    ],
)
def test_an_upstream_status_is_passed_on_if_the_caller_can_act_on_it(
    gateway, upstream, headers, status, wait
):
    gateway.endpoint.script(as_json({"error": {"message": "Not now"}}, upstream, **headers))
    with pytest.raises(openai.APIStatusError, match="Not now") as refused:
        create(gateway)
    reply = refused.value.response
    assert (reply.status_code, reply.headers.get("retry-after")) == (status, wait)
    if status in (429, 502) and not wait:
        assert reply.headers["x-should-retry"] == "false"


def test_a_rate_limit_after_a_command_does_not_make_the_sdk_run_it_again(gateway):
    busy = as_json({"error": {"message": "Slow down"}}, 429, **{"retry-after-ms": "1"})
    gateway.endpoint.script([shell("echo ran")], busy)
    eager = gateway.client.with_options(max_retries=2)
    response = eager.responses.create(model="scripted", input=[ASK], tools=[AUTO])
    assert (response.status, response.error.code) == ("failed", "server_error")
    assert len(gateway.endpoint.requests) == 2


def test_a_repository_in_a_callers_workspace_is_not_logged(gateway):
    gateway.endpoint.script([shell("mkdir .git && echo made")], [say("Done.")])
    response = create(gateway, tools=[AUTO])
    assert response.output[1].output[0].stdout == "made\n"
    gateway.client.containers.delete(container_of(response))
    assert f"{container_of(response)}/workspace/.git" not in gateway.log.read_text()


def test_context_management_emits_an_item_that_stands_for_the_past(gateway):
    def reply(body):
        if "yyyy" in json.dumps(body["input"]) and "temperature" not in body:
            return [say("I wrote the file a.")]
        return next(steps)

    long = shell("echo kept > a; head -c 20000 /dev/zero | tr '\\0' y")
    steps = iter([[long], [say("Written.")], [shell("cat a")], [say("Read.")]])
    gateway.endpoint.script(reply)
    managed = [{"type": "compaction", "compact_threshold": 2000}]
    first = create(gateway, tools=[AUTO], context_management=managed, temperature=1)
    assert kinds(first) == ["shell_call", "shell_call_output", "compaction", "message"]

    second = create(gateway, [*first.output[2:], ASK], tools=[AUTO], temperature=1)
    assert second.output[1].output[0].stdout == "kept\n"
    before, after = (request["input"] for request in gateway.endpoint.requests[2:4])
    assert after[: len(before)] == before
    assert "I wrote the file a." in json.dumps(after)


UNANSWERED = {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"}
STORED_FILE = {"role": "user", "content": [{"type": "input_file", "file_id": "file-1"}]}


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"previous_response_id": "resp_1"}, "previous_response_id"),
        ({"store": True}, "store"),
        ({"background": True}, "background"),
        ({"truncation": "auto"}, "truncation"),
        ({"moderation": {"model": "m"}}, "moderation"),
        ({"include": ["message.output_text.logprobs"]}, "include"),
        ({"tools": [{"type": "web_search"}]}, "web_search"),
        ({"tools": [AUTO, WEATHER | {"name": "shell"}]}, "'shell'"),
        ({"tool_choice": {"type": "function", "name": "f"}}, "tool_choice"),
        ({"input": [{"id": "msg_1"}]}, "item_reference"),
        ({"input": [{"type": ["message"]}]}, "input[0]"),
        ({"input": [{"role": "user", "content": 1}]}, "input[0].content"),
        ({"input": [STORED_FILE]}, "file_id"),
        ({"input": [ASK, UNANSWERED]}, "has no output"),
        ({"input": [{"type": "function_call_output", "call_id": "c", "output": ""}]}, "no such"),
        ({"input": []}, "nothing to answer"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(gateway, fields, named):
    body = {"model": "scripted", "input": "Go.", "stream": True} | fields
    reply = gateway.http.post("responses", json=body)
    assert reply.status_code == 400
    assert named in reply.json()["error"]["message"]
    assert not gateway.endpoint.requests


def auto(**fields):
    return {"tools": [{"type": "shell", "environment": {"type": "container_auto", **fields}}]}


ENDLESS = {
    "type": "shell_call",
    "call_id": "c",
    "action": {"commands": [""], "timeout_ms": 10**400},
}
STORED_RESULT = {"type": "function_call_output", "call_id": "c", "output": STORED_FILE["content"]}


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"input": None}, "input"),
        ({"input": [1]}, "input[0]"),
        ({"input": [ENDLESS]}, "input[0].action.timeout_ms"),
        ({"input": [UNANSWERED, STORED_RESULT]}, "input[1].output[0].file_id"),
        ({"tool_choice": {"type": "allowed_tools"}}, "tool_choice.type"),
        ({"tools": [{"type": "code_interpreter"}]}, "tools[0].type"),
        ({"tools": [WEATHER | {"defer_loading": True}]}, "tools[0].defer_loading"),
        (auto(gpu=True), "tools[0].environment.gpu"),
        (auto(skills=[{"type": "skill_reference"}]), "tools[0].environment.skills[0].skill_id"),
    ],
)
def test_param_is_the_path_of_the_field_in_the_request(gateway, fields, param):
    reply = gateway.http.post("responses", json={"model": "scripted", "input": "Go."} | fields)
    assert (reply.status_code, reply.json()["error"]["param"]) == (400, param)


def test_the_sdk_parses_an_answer_that_follows_commands(gateway):
    class Count(BaseModel):
        rows: int

    gateway.endpoint.script([shell("true")], [say('{"rows": 3}')])
    parse = gateway.client.responses.parse
    response = parse(model="scripted", input="Go.", tools=[AUTO], text_format=Count)
    assert response.output_parsed == Count(rows=3)
    assert gateway.endpoint.requests[-1]["text"]["format"]["name"] == "Count"
