"""The Python API, with a real model that follows a skill in a real sandbox."""

import pytest

import skillkit
from skillkit.agent import AgentOptions, RunLimits, events, open_agent
from skillkit.model import ResponsesModel, items
from tests.live.errands import VAULT, Errand

pytestmark = [pytest.mark.live, pytest.mark.anyio, pytest.mark.timeout(1200)]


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


async def test_the_model_reads_a_skill_runs_its_script_and_reports_the_result(server, tmp_path):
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
    async with (
        ResponsesModel.at(server.endpoint) as model,
        open_agent(model, skills=skills, workspace=workspace, options=options) as agent,
    ):
        async for event in agent.run(VAULT.prompt):
            show(event)
            seen.append(event)

    ran = [
        (e.command, e.exit_code, e.output) for e in seen if isinstance(e, events.CommandFinished)
    ]
    assert ran == [(VAULT.read_command, 0, VAULT.skill_md), (VAULT.run_command, 0, f"{code}\n")]
    assert seen[-1].reason == "answered"
    assert code in seen[-1].answer
