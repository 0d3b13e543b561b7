"""The Python API, with a real model that follows a skill in a real sandbox."""

import pytest

import skillkit
from skillkit.agent import AgentOptions, ContainerOptions, RunLimits, events, open_agent
from skillkit.model import items
from tests.live import llamacpp
from tests.live.conftest import SANDBOX
from tests.live.errands import VAULT, Errand

pytestmark = [pytest.mark.live, pytest.mark.anyio, pytest.mark.timeout(1200)]

CONTAINER = ContainerOptions(backend=SANDBOX)


def worked_example(errand, value):
    """A scripted turn for the history. A model this small calls no tool until shown how."""
    read, run = f"{errand.skill}-read", f"{errand.skill}-run"
    return [
        items.user_message(errand.prompt),
        items.function_call(read, "shell", {"command": errand.read_command}),
        items.function_output(read, f"Exit code: 0\n{errand.skill_md}"),
        items.function_call(run, "shell", {"command": errand.run_command}),
        items.function_output(run, f"Exit code: 0\n{value}\n"),
        items.assistant_message(f"The {errand.subject} is {value}."),
    ]


def show(event):
    match event:
        case events.ModelReplied(text=text, usage=usage):
            print(f"model ({usage.input_tokens} tokens in, {usage.output_tokens} out): {text}")
        case events.CommandFinished(command=command, output=output, exit_code=code):
            print(f"$ {command}\n{output}[exit code {code}]")
        case events.CallFailed(tool=tool, reason=reason):
            print(f"call to {tool} failed: {reason}")


async def test_the_model_reads_a_skill_runs_its_script_and_reports_the_result(
    server, model, tmp_path
):
    code = "48213"
    skills = skillkit.load(VAULT.write_skill(tmp_path, prints=code))
    workspace = tmp_path / "workspace"
    workspace.mkdir()
    examples = [
        *worked_example(Errand(skill="weather", subject="temperature", script="measure.sh"), 17),
        *worked_example(Errand(skill="library", subject="shelf number", script="locate.sh"), 352),
    ]

    options = AgentOptions(examples=examples, limits=RunLimits(steps=4))

    print(f"\n[{server.profile}] After two scripted examples, the user asks: {VAULT.prompt}")
    seen = []
    async with open_agent(
        model, skills=skills, workspace=workspace, container=CONTAINER, options=options
    ) as agent:
        async for event in agent.run(VAULT.prompt):
            show(event)
            seen.append(event)

    ran = [
        (e.command, e.exit_code, e.output) for e in seen if isinstance(e, events.CommandFinished)
    ]
    assert ran == [(VAULT.read_command, 0, VAULT.skill_md), (VAULT.run_command, 0, f"{code}\n")]
    assert seen[-1].reason == "answered"
    assert code in seen[-1].answer
    first, second, _ = (e.usage for e in seen if isinstance(e, events.ModelReplied))
    assert second.input_tokens > first.input_tokens > 0
    if server.profile == "llamacpp":
        assert first.input_tokens <= second.cached_tokens < second.input_tokens
    else:
        assert second.cached_tokens == 0


@pytest.mark.parametrize("server", ["llamacpp"], indirect=True)
async def test_a_thread_past_the_listed_window_is_compacted_and_goes_on(model):
    too_long = [
        items.user_message("Show the log."),
        items.function_call("log", "shell", {"command": "cat log"}),
        items.function_output("log", "word " * 2 * llamacpp.WINDOW),
        items.assistant_message("That is the log."),
    ]
    async with open_agent(model, container=CONTAINER) as agent:
        agent.history.add(too_long)
        seen = [event async for event in agent.run("What is the capital of France?")]

    assert events.CompactionStarted(cause="threshold") in seen
    [compacted] = (e for e in seen if isinstance(e, events.Compacted))
    assert compacted.after < llamacpp.WINDOW < compacted.before
    assert compacted.usage.output_tokens > 0
    assert seen[-1].reason == "answered"
