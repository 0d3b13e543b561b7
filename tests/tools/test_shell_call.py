"""The Responses API's own form of shell call, in a real sandbox."""

import pytest
from openai.types.responses.response_input_param import ShellCallOutput
from pydantic import TypeAdapter

from skillkit.tools import NativeShellTool, ShellTool, ToolError, events

pytestmark = pytest.mark.anyio


def exited(code, stdout="", stderr=""):
    return {"stdout": stdout, "stderr": stderr, "outcome": {"type": "exit", "exit_code": code}}


@pytest.mark.parametrize("tool", [ShellTool, NativeShellTool])
async def test_either_tool_answers_either_form_of_call(caller, jobs, tool):
    item = await caller.natively(tool(jobs), "echo a > file; echo b >&2; exit 3", "cat file")
    assert item == {
        "type": "shell_call_output",
        "call_id": "native",
        "output": [exited(3, stderr="b\n"), exited(0, "a\n")],
    }
    assert TypeAdapter(ShellCallOutput).validate_python(item)
    finished = [event for event in caller.events if isinstance(event, events.CommandFinished)]
    assert [event.exit_code for event in finished] == [3, 0]
    assert await caller.use(tool(jobs), command="cat file", wait_seconds=60) == "Exit code: 0\na\n"


async def test_a_timeout_skips_the_later_commands(caller, jobs, tmp_path):
    item = await caller.natively(NativeShellTool(jobs), "sleep 60", "touch ran", timeout_ms=50)
    assert [entry["outcome"] for entry in item["output"]] == 2 * [{"type": "timeout"}]
    assert "Not run" in item["output"][1]["stderr"]
    assert not (tmp_path / "ran").exists()


async def test_commands_share_the_output_limit_and_a_flood_starves_none(caller, jobs):
    flood = "head -c 5000 /dev/zero | tr '\\0' Z"
    item = await caller.natively(
        NativeShellTool(jobs), flood, "printf 0123456789", flood, max_output_length=300
    )
    first, second, third = (entry["stdout"] for entry in item["output"])
    assert (first.count("Z"), second, third.count("Z")) == (100, "0123456789", 190)
    assert item["max_output_length"] == 300


@pytest.mark.parametrize("commands", [[], ["touch ran", 5], 65 * ["touch ran"]])
async def test_a_malformed_action_runs_nothing(caller, jobs, commands):
    with pytest.raises(ToolError, match="commands"):
        await caller.natively(NativeShellTool(jobs), *commands)
    assert not caller.events
