"""The loop, with a scripted model and a real sandbox."""

import asyncio
from contextlib import aclosing
from itertools import pairwise

import pytest

import skillkit
from skillkit.agent import AgentOptions, RunLimits, events, open_agent
from skillkit.agent.history import CUT_OFF
from skillkit.model import ScriptedModel, items
from tests.support import needs
from tests.support.endpoint import call, outputs, say, shell
from tests.support.skills import make_skill

pytestmark = pytest.mark.anyio


@pytest.fixture
def workspace(tmp_path):
    needs.program("bwrap")
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


def playing(*replies, requests=None):
    remaining = iter(replies)

    def script(request):
        if requests is not None:
            requests.append(request)
        return next(remaining, [say("Done.")])

    return ScriptedModel(script)


async def run(workspace, *replies, **options):
    requests = []
    model = playing(*replies, requests=requests)
    async with open_agent(model, workspace=workspace, **options) as agent:
        return [event async for event in agent.run("go")], requests


async def test_each_request_extends_the_last_with_the_items_as_received(workspace):
    thought = {"type": "reasoning", "encrypted_content": "opaque", "novel": {"a": 1}}
    seen, requests = await run(workspace, [thought, shell("echo $((6*7))")], [shell("exit 3")])
    for old, new in pairwise(requests):
        assert new.input[: len(old.input)] == old.input
        assert (new.tools, new.cache_key) == (old.tools, old.cache_key)
    assert thought in requests[1].input
    assert outputs(requests[2].input) == ["Exit code: 0\n42\n", "Exit code: 3\n"]
    assert (seen[-1].reason, seen[-1].answer, seen[-1].steps) == ("answered", "Done.", 3)


async def test_the_body_of_a_skill_reaches_the_model_only_through_the_shell(workspace, tmp_path):
    skills = skillkit.load(make_skill(tmp_path, body="The word is heron.\n"))
    _, (first, second) = await run(
        workspace, [shell("cat /skills/greeter/SKILL.md")], skills=skills
    )
    assert "/skills/greeter/SKILL.md" in str(first)
    assert "heron" not in str(first)
    assert "heron" in outputs(second.input)[0]


async def test_calls_made_together_run_together_and_answer_in_order(workspace):
    waiter = shell("until [ -e flag ]; do sleep 0.01; done; echo first", timeout_seconds=30)
    _, requests = await run(workspace, [waiter, shell("touch flag; echo second")])
    assert outputs(requests[1].input) == ["Exit code: 0\nfirst\n", "Exit code: 0\nsecond\n"]


async def test_a_command_that_takes_too_long_is_stopped_and_keeps_its_output(workspace):
    _, requests = await run(workspace, [shell("echo begun; sleep 60", timeout_seconds=1)])
    assert outputs(requests[1].input) == ["Timed out after 1 seconds and was stopped.\nbegun\n"]


async def test_a_flood_of_output_is_bounded_for_the_model_and_the_viewer(workspace):
    seen, requests = await run(workspace, [shell("seq 1000000; printf '\\xff\\xc3'")])
    (output,) = outputs(requests[1].input)
    assert len(output) < 33_000
    assert output.startswith("Exit code: 0\n1\n2\n")
    assert output.endswith("1000000\n\ufffd\ufffd")
    assert sum(len(e.text) for e in seen if isinstance(e, events.CommandOutput)) <= 200_000


@pytest.mark.parametrize(
    ("bad_call", "reason"),
    [
        (call("browse"), "there is no tool 'browse'"),
        (call("shell", cmd="ls"), "command: Field required"),
        (shell("ls", timeout_seconds=-1), "timeout_seconds"),
        (shell("") | {"arguments": '{"command": "rm -r'}, "Invalid JSON"),
    ],
)
async def test_a_bad_call_runs_nothing_and_the_model_is_told_why(workspace, bad_call, reason):
    seen, requests = await run(workspace, [bad_call])
    assert reason in outputs(requests[1].input)[0]
    assert not any(isinstance(event, events.CommandStarted) for event in seen)
    assert items.tool_calls(requests[1].input)[0].arguments.endswith("}")
    assert seen[-1].reason == "answered"


async def test_the_step_limit_ends_the_turn(workspace):
    seen, requests = await run(
        workspace, *[[shell("true")]] * 5, options=AgentOptions(limits=RunLimits(steps=2))
    )
    assert (seen[-1].reason, len(requests)) == ("step_limit", 2)


async def test_leaving_a_turn_stops_its_command_and_the_next_turn_works(workspace):
    model = playing([shell("echo begun; sleep 0.5; touch late")])
    async with open_agent(model, workspace=workspace) as agent:
        async with aclosing(agent.run("go")) as stream:
            async for event in stream:
                if isinstance(event, events.CommandOutput):
                    break
        await asyncio.sleep(0.8)
        assert not (workspace / "late").exists()
        assert [event async for event in agent.run("again")][-1].answer == "Done."
        assert len(items.tool_calls(agent.history.items)) == len(outputs(agent.history.items))


async def test_a_slow_viewer_does_not_make_a_command_time_out(workspace):
    model = playing([shell("echo a; sleep 0.1; echo b", timeout_seconds=1)])
    async with open_agent(model, workspace=workspace) as agent:
        async for event in agent.run("go"):
            if isinstance(event, events.CommandOutput) and "a" in event.text:
                await asyncio.sleep(1.2)
    assert outputs(agent.history.items) == ["Exit code: 0\na\nb\n"]


async def test_the_time_limit_cuts_a_command_off_and_the_turn_can_go_on(workspace):
    model = playing([shell("echo quick"), shell("sleep 60", wait_seconds=60)])
    options = AgentOptions(limits=RunLimits(seconds=2))
    async with open_agent(model, workspace=workspace, options=options) as agent:
        assert [event async for event in agent.run("go")][-1].reason == "time_limit"
        assert outputs(agent.history.items) == ["Exit code: 0\nquick\n", CUT_OFF]
        assert [event async for event in agent.run()][-1].answer == "Done."


async def test_a_change_of_tools_waits_for_the_next_compaction(workspace):
    requests = []
    async with open_agent(playing(requests=requests), workspace=workspace) as agent:
        fewer = agent.tools()[:1]
        agent.tools = lambda: fewer
        for stream in (agent.run("go"), agent.compact(), agent.run("again")):
            assert [event async for event in stream]
    assert len(requests[0].tools) > len(requests[-1].tools) == 1


async def test_names_in_place_of_loaded_skills_say_how_to_load_them(workspace):
    with pytest.raises(TypeError, match=r"skillkit\.load"):
        await run(workspace, skills=["report"])
