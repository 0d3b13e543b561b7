"""The lines that `run --json` prints for each event."""

import json
import signal
import subprocess

import pytest

from skillkit.agent import events
from skillkit.cli.agent.json_events import JsonEventView
from skillkit.model import Usage
from skillkit.sandbox import Changes
from tests.support import needs
from tests.support.command import SKILLKIT
from tests.support.endpoint import call, say, shell

STARTED = events.CommandStarted(call_id="a", command="make")
BACKGROUNDED = events.CommandBackgrounded(call_id="a", command="make", job=1, output="x", seconds=1)
MCP = {"call_id": "m", "server": "docs", "tool": "find", "arguments": {"q": 1}}


def plan(*statuses):
    return events.PlanUpdated(call_id="p", steps=[events.PlanStep("go", it) for it in statuses])


def resumed(call_id):
    return events.JobResumed(call_id=call_id, command="make", job=1, action="wait")


def finished(call_id):
    return events.CommandFinished(
        call_id=call_id, command="make", output="", exit_code=0, seconds=1
    )


@pytest.fixture
def shown(capsys):
    def show(*happened):
        view = JsonEventView()
        for event in happened:
            view.show(event)
        view.end(Changes(added=(), changed=(), deleted=(), complete=True))
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    return show


def ids(lines, kind):
    return sorted(line["item"]["id"] for line in lines if line["type"] == kind)


def test_each_part_of_a_reply_is_an_item(shown):
    reply = [
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]},
        {"type": "reasoning", "summary": [], "encrypted_content": "x"},
        {"type": "web_search_call", "action": {"type": "search", "query": "tides"}},
        say("One."),
        say("Two."),
    ]
    lines = shown(events.ModelReplied(text="One.\nTwo.", usage=Usage(), items=reply))
    assert [line["item"] for line in lines] == [
        {"id": "item_0", "type": "reasoning", "text": "Hm."},
        {"id": "item_1", "type": "web_search", "query": "tides"},
        {"id": "item_2", "type": "agent_message", "text": "One."},
        {"id": "item_3", "type": "agent_message", "text": "Two."},
    ]


def test_the_plan_is_one_item_that_lasts_the_turn(shown):
    lines = shown(plan("in_progress"), plan("completed"))
    assert [(line["type"], line["item"]["id"], line["item"]["items"]) for line in lines] == [
        ("item.started", "item_0", [{"text": "go", "completed": False}]),
        ("item.updated", "item_0", [{"text": "go", "completed": True}]),
        ("item.completed", "item_0", [{"text": "go", "completed": True}]),
    ]


@pytest.mark.parametrize(
    ("failed", "status", "result", "error"),
    [
        (False, "completed", [{"type": "text", "text": "said"}], None),
        (True, "failed", None, {"message": "said"}),
    ],
)
def test_an_mcp_call_has_a_result_or_an_error(shown, failed, status, result, error):
    done = events.McpCallFinished(**MCP, output="said", failed=failed)
    first, last = (line["item"] for line in shown(events.McpCallStarted(**MCP), done))
    assert (first["type"], first["status"]) == ("mcp_tool_call", "in_progress")
    assert (last["status"], last["error"]) == (status, error)
    assert (last["result"] and last["result"]["content"]) == result


def test_a_declined_command_has_that_status(shown):
    (line,) = shown(events.CallDeclined(call_id="a", tool="shell", subject="rm x", reason="no"))
    assert line["item"].items() >= {"command": "rm x", "status": "declined"}.items()


def test_a_retry_is_an_error_event(shown):
    assert shown(events.Retrying(1, 2.0, "busy")) == [
        {"type": "error", "message": "busy; trying again in 2.0 s"}
    ]


@pytest.mark.parametrize("cut", range(1, 10))
def test_wherever_a_turn_stops_each_started_item_is_completed_once(shown, cut):
    happened = [
        plan("pending"),
        STARTED,
        events.McpCallStarted(**MCP),
        BACKGROUNDED,
        resumed("b"),
        resumed("c"),
        finished("b"),
        finished("c"),
        events.McpCallFinished(**MCP, output="", failed=False),
    ]
    lines = shown(*happened[:cut])
    assert ids(lines, "item.started") == ids(lines, "item.completed") != []


def test_a_call_that_fails_after_it_started_is_completed_then(shown):
    lines = shown(STARTED, events.CallFailed(call_id="a", tool="shell", reason="lost"))
    assert [line["item"].get("status") for line in lines] == ["in_progress", "failed", None]


def test_an_interrupted_run_completes_its_items_before_it_fails(endpoint, tmp_path):
    needs.program("bwrap")
    steps = [{"step": "wait", "status": "in_progress"}]
    endpoint.script([call("update_plan", plan=steps), shell("sleep 60"), shell("sleep 61")])
    command, lines = [SKILLKIT, "run", "--json", "go"], []
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        while len(ids(lines, "item.started")) < 3:
            lines.append(json.loads(process.stdout.readline()))
        process.send_signal(signal.SIGINT)
        lines += map(json.loads, process.stdout)
    assert ids(lines, "item.started") == ids(lines, "item.completed")
    assert [line["item"].get("status") for line in lines[-4:-1]] == ["failed", "failed", None]
    assert lines[-1] == {"type": "turn.failed", "error": {"message": "interrupted"}}
