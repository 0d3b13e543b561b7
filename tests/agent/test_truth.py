"""What the model is told of its container, and that its tools agree with that."""

import json
import re
from datetime import UTC, datetime

import pytest

from skillkit.agent import AgentOptions, ContainerOptions, open_agent
from skillkit.agent.prompt import sections
from skillkit.model import ScriptedModel
from skillkit.tools import Arguments, FunctionTool
from tests.support import needs
from tests.support.endpoint import call, outputs, say, shell
from tests.support.skills import make_skill
from tests.support.wheels import write_wheel

RUN = ["run", "--sandbox", "bubblewrap"]


@pytest.fixture(autouse=True)
def _bubblewrap():
    needs.program("bwrap")


def told(request):
    return {tag: body for item in request["input"] for tag, body in sections.found_in(item).items()}


def tools(request):
    return {tool["name"]: tool for tool in request["tools"]}


def test_the_facts_are_those_that_commands_find(skillkit, endpoint, wheels, tmp_path):
    write_wheel(wheels, "greeting")
    script = "import greeting, ungranted, subprocess\nsubprocess.run(['no-such-tool'])"
    skill = make_skill(tmp_path, files={"scripts/go.py": script})
    endpoint.script([shell("pwd; python3 -V")], [say("Done.")])
    days = {datetime.now(UTC).astimezone().date().isoformat()}
    skillkit(*RUN, "--skill", skill, "--with", "greeting", "go")
    days.add(datetime.now(UTC).astimezone().date().isoformat())
    request = endpoint.requests[-1]
    facts = dict(re.findall(r"<(\w+)>(.*)</\1>", told(request)["environment_context"]))
    _, cwd, version = outputs(request["input"])[0].splitlines()
    assert facts["cwd"] == cwd
    assert facts["date"] in days
    assert facts["interpreters"].startswith(version.replace("Python", "python3"))
    assert facts["python_packages"].startswith("greeting")
    assert "git" in facts["programs"].split(", ")
    assert "ungranted (the user can give --install-deps)" in facts["missing"]
    assert "Programs: no-such-tool" in facts["missing"]
    assert "--allow-packages" in told(request)["permissions"]
    assert "container_restart" not in told(request)


def test_a_resume_says_what_is_gone_and_renews_the_tools_that_ask(
    skillkit, endpoint, wheels, tmp_path
):
    write_wheel(wheels, "greeting")
    first = skillkit(
        *RUN, "--with", "greeting", "--allow-domain", "a.test", "--allow-commits", "go"
    )
    assert first.stderr.rstrip().endswith(" --allow-domain a.test --allow-commits")
    assert not re.search("request_|confirm", json.dumps(endpoint.requests[-1]))

    endpoint.script([shell("python3 -c 'import greeting'")], [say("Done.")])
    second = skillkit(
        "run", "--resume", "last", "--approval", "on-request", "--allow-commits", "on"
    )
    assert "To give it again, add: --allow-domain a.test\n" in second.stderr
    request = endpoint.requests[-1]
    assert outputs(request["input"]) == ["Exit code: 0\n"]
    assert "jobs, background processes and scratch files" in told(request)["container_restart"]
    assert {"request_network", "request_packages", "apply_patch"} < tools(request).keys()
    assert "confirm" in tools(request)["shell"]["parameters"]["properties"]
    assert len(tools(request)) == len(request["tools"])


@pytest.mark.anyio
async def test_commands_install_only_once_the_user_has_approved(python_index, tmp_path):
    python_index.publish("greeting")
    install = "uv pip install --quiet greeting 2>/dev/null && python -c 'import greeting'"
    asking = [call("request_packages", reason="For greeting.") for _ in range(2)]
    steps = iter([asking[0], shell("env | grep -c INDEX"), asking[1], shell(install), say("Done.")])
    answers, asked = iter([False, True]), []

    async def ask(request):
        asked.append((request.kind, request.reason))
        return next(answers)

    async with open_agent(
        ScriptedModel(lambda _: [next(steps)]),
        workspace=tmp_path,
        container=ContainerOptions(backend="bubblewrap"),
        options=AgentOptions(approval="on-request"),
        ask=ask,
    ) as agent:
        async for _ in agent.run("go"):
            pass
    declined, unset, approved, installed = outputs(agent.history.items)
    assert asked == [("packages", "For greeting.")] * 2
    assert declined.startswith("Declined")
    assert unset == "Exit code: 1\n0\n"
    assert approved.startswith("Approved")
    assert installed == "Exit code: 0\n"


@pytest.mark.anyio
async def test_a_callers_tool_takes_the_place_of_a_built_in_one(tmp_path):
    class Own(FunctionTool[Arguments]):
        name, description, arguments = "apply_patch", "The caller's own.", Arguments

        async def run(self, arguments, call_id, emit):
            return ""

    container = ContainerOptions(backend="bubblewrap")
    model = ScriptedModel(lambda _: [])
    async with open_agent(model, workspace=tmp_path, container=container, tools=[Own()]) as agent:
        patching = [tool for tool in agent.history.head.tools if tool["name"] == "apply_patch"]
    assert [tool["description"] for tool in patching] == ["The caller's own."]
