"""Commands that outlast their call, in a real sandbox."""

import asyncio
import json
import re

import pytest

from skillkit.errors import SandboxError
from skillkit.model import Request, items
from skillkit.model.demo_script import follow_skill
from skillkit.sandbox import SandboxSpec, open_sandbox
from skillkit.tools import Jobs, Result, ToolError, events

pytestmark = pytest.mark.anyio

RUNNING = "Still running as job 1. Use the job tool for more.\n"


def until(name):
    return f"until [ -e {name} ]; do sleep 0.01; done"


async def eventually(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


async def test_a_slow_command_becomes_a_job_and_each_result_has_only_what_is_new(caller):
    command = f"echo one; {until('go')}; echo two >&2; exit 3"
    result = await caller.shell(command, wait_seconds=0)
    while result == RUNNING:
        result = await caller.job(1, wait_seconds=0.05)
    assert result == RUNNING + "one\n"
    await caller.shell("touch go")
    assert await caller.job(1) == "Exit code: 3\ntwo\n"
    assert await caller.job(1) == "Exit code: 3\n"


async def test_each_call_opens_and_closes_its_own_events(caller):
    await caller.shell("cat", stdin=True, wait_seconds=0)
    await caller.job(1, input="é\n", close_input=True)
    assert [(type(event), event.call_id) for event in caller.events] == [
        (events.CommandStarted, "call_1"),
        (events.CommandBackgrounded, "call_1"),
        (events.JobResumed, "call_2"),
        (events.CommandOutput, "call_2"),
        (events.CommandFinished, "call_2"),
    ]
    last = caller.events[-1]
    assert (last.job, last.command, last.output, last.exit_code) == (1, "cat", "é\n", 0)


async def test_a_server_started_by_one_command_answers_the_next_until_it_is_stopped(caller):
    server = (
        "import socket; s = socket.create_server(('127.0.0.1', 8123)); open('up', 'w')\n"
        "while True: s.accept()[0].sendall(b'hello\\n')"
    )
    await caller.shell(f'python3 -c "{server}"', wait_seconds=0)
    ask = f"{until('up')}; head -1 < /dev/tcp/127.0.0.1/8123"
    assert await caller.shell(ask) == "Exit code: 0\nhello\n"
    assert await caller.job(1, stop=True) == "Stopped.\n"
    assert (caller.events[-1].stopped, caller.events[-1].exit_code) == (True, None)
    while "refused" not in await caller.shell(ask):  # The shell's child may die a moment later.
        pass


async def test_a_prompt_s_answer_ends_the_wait(caller):
    await caller.shell("while read n; do echo $((n * 2)); done", stdin=True, wait_seconds=0)
    async with asyncio.timeout(25):  # Less than the default wait.
        assert await caller.job(1, input="21\n") == RUNNING + "42\n"
    assert await caller.job(1, input="4\n", close_input=True) == "Exit code: 0\n8\n"


async def test_a_command_that_reads_its_input_by_accident_does_not_stall(caller):
    assert await caller.shell("cat; echo done") == "Exit code: 0\ndone\n"


async def test_input_that_is_never_read_does_not_block(caller):
    await caller.shell("sleep 600", stdin=True, wait_seconds=0)
    assert await caller.job(1, input="x" * 1_000_000, wait_seconds=0.05) == RUNNING
    assert await caller.job(1, stop=True) == "Stopped.\n"


@pytest.mark.parametrize(
    ("number", "arguments", "reason"),
    [
        (7, {}, "there is no job 7. Running: 1: 'sleep 600'"),
        (1, {"input": "y\n"}, "stdin=true"),
        (1, {"input": "y\n", "stop": True}, "not both"),
        (1, {"wait_seconds": -1}, "wait_seconds"),
    ],
)
async def test_a_mistaken_call_leaves_the_job_alone(caller, number, arguments, reason):
    await caller.shell("sleep 600", wait_seconds=0)
    with pytest.raises(ToolError, match=re.escape(reason)):
        await caller.job(number, **arguments)
    assert await caller.job(1, wait_seconds=0) == RUNNING


async def test_null_stands_for_an_argument_left_out(caller):
    nulls = dict.fromkeys(["timeout_seconds", "max_output_chars", "stdin"])
    assert await caller.shell("echo hi", **nulls) == "Exit code: 0\nhi\n"


async def test_a_stop_cuts_short_a_wait_made_in_the_same_step(caller):
    await caller.shell("sleep 600", wait_seconds=0)
    both = asyncio.gather(caller.job(1, wait_seconds=600), caller.job(1, stop=True))
    assert await both == ["Stopped.\n", "Stopped.\n"]


async def test_a_timeout_holds_while_nobody_watches_and_the_model_is_told_once(caller, jobs):
    await caller.shell("sleep 600", wait_seconds=0, timeout_seconds=0.2)
    await eventually(lambda: not jobs.find(1).running)
    news = "[Job 1 has ended. Timed out after 0.2 seconds and was stopped.]\n"
    assert await caller.shell("printf x") == "Exit code: 0\nx\n" + news
    assert await caller.shell("true") == "Exit code: 0\n"


async def test_an_unwatched_job_is_not_held_up_by_its_output(caller, jobs):
    await caller.shell(f"{until('go')}; seq 500000", wait_seconds=0)
    await caller.shell("touch go")
    await eventually(lambda: not jobs.find(1).running)
    result = await caller.job(1, max_output_chars=14)
    assert re.fullmatch(r"Exit code: 0\n1\n2\n3\n4\n\[.*\]\n500000\n", result)


async def test_commands_asked_for_together_run_at_once_and_stream_apart(caller):
    everyone = "; ".join(until(f"here{n}") for n in range(8))
    calls = [caller.shell(f"touch here{n}; {everyone}; echo {n}") for n in range(8)]
    assert await asyncio.gather(*calls) == [f"Exit code: 0\n{n}\n" for n in range(8)]
    streamed = {e.call_id: e.text for e in caller.events if isinstance(e, events.CommandOutput)}
    assert streamed == {f"call_{n + 1}": f"{n}\n" for n in range(8)}


async def test_there_is_a_limit_to_jobs_running_and_to_jobs_remembered(caller, monkeypatch):
    monkeypatch.setattr("skillkit.tools.shell.jobs.MAX_JOBS", 1)
    for number in (1, 2, 3):
        await caller.shell("sleep 600", wait_seconds=0)
        with pytest.raises(ToolError, match=f"too many jobs.*{number}: 'sleep 600'"):
            await caller.shell("true")
        await caller.job(number, stop=True)
    assert await caller.job(2) == "Stopped.\n"
    with pytest.raises(ToolError, match="no job 1"):
        await caller.job(1)


async def test_an_interrupted_call_stops_a_new_command_but_not_an_earlier_job(caller, tmp_path):
    await caller.shell("sleep 600", wait_seconds=0)
    calls = asyncio.gather(caller.job(1), caller.shell("echo $$ > p; mv p pid; exec sleep 600"))
    await eventually((tmp_path / "pid").exists)
    calls.cancel()
    with pytest.raises(asyncio.CancelledError):
        await calls
    gone = "while kill -0 $(cat pid) 2> /dev/null; do sleep 0.01; done"
    assert await caller.shell(gone) == "Exit code: 0\n"
    assert await caller.job(1, wait_seconds=0) == RUNNING


async def test_leaving_the_block_stops_the_jobs(sandbox, caller):
    async with Jobs(sandbox) as inner:
        await type(caller)(inner).shell("echo $$ > p; mv p pid; exec sleep 600", wait_seconds=0)
        assert await caller.shell(f"{until('pid')}; kill -0 $(cat pid)") == "Exit code: 0\n"
    assert "No such process" in await caller.shell("kill -0 $(cat pid)")


async def test_a_lost_sandbox_is_an_error_and_not_a_result(tmp_path, caller):
    async with open_sandbox(SandboxSpec(workspace=tmp_path), backend="bubblewrap") as doomed:
        jobs = Jobs(doomed)
        stranded = type(caller)(jobs)
        await stranded.shell("sleep 600", wait_seconds=0)
    async with jobs:
        with pytest.raises(SandboxError, match="closed"):
            await stranded.job(1)


async def test_notices_follow_the_output_without_repeats_or_floods(caller, notices):
    notices += ["a was denied", "a was denied"]
    assert await caller.shell("printf x") == "Exit code: 0\nx\n[a was denied]\n"
    notices += map(str, range(500))
    assert (await caller.shell("true")).endswith("[9]\n[And 490 more.]\n")


async def test_run_waits_to_the_end_and_keeps_the_streams_apart(jobs):
    assert await jobs.run("pwd; echo no >&2; exit 2", cwd="/tmp") == Result("/tmp\n", "no\n", 2)
    assert await jobs.run("sleep 600", timeout=0.05) == Result("", "", None)


async def test_the_scripted_follower_waits_for_a_step_that_became_a_job(caller):
    def follow():
        return follow_skill(Request(instructions="", tools=[], input=history, cache_key=""))

    history = [
        items.user_message("<location>/skills/a/SKILL.md</location>"),
        items.function_output("call_0", "Exit code: 0\n## Steps\n```sh\ncat\n```\n"),
        items.function_output("call_1", await caller.shell("cat", stdin=True, wait_seconds=0)),
    ]
    for options in ({"input": "one\n"}, {"input": "two\n", "close_input": True}):
        (call,) = items.tool_calls(follow())
        assert (call.name, json.loads(call.arguments)) == ("job", {"id": 1})
        history.append(items.function_output(call.call_id, await caller.job(1, **options)))
    assert items.text_of(follow()[0]) == "one\ntwo"
