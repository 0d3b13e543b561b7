import itertools

import pytest

from skillkit.model.items import function_call, tool_calls
from skillkit.sandbox import SandboxSpec, open_sandbox
from skillkit.tools import Jobs, shell_tools
from tests.support import needs


class Caller:
    """Calls the tools as the loop does, and keeps their events."""

    def __init__(self, jobs):
        self.events = []
        self._tools = {tool.name: tool for tool in shell_tools(jobs)}
        self._numbers = itertools.count(1)

    async def shell(self, command, **arguments):
        # Long enough that a busy machine makes no job where a test expects none.
        return await self._call("shell", {"command": command, "wait_seconds": 60, **arguments})

    async def job(self, number, **arguments):
        return await self._call("job", {"id": number, **arguments})

    async def use(self, tool, /, **arguments):
        (call,) = tool_calls([function_call(f"call_{next(self._numbers)}", tool.name, arguments)])
        return (await tool.call(call, self.emit))["output"]

    async def natively(self, tool, *commands, **limits):
        action = {"commands": commands, "timeout_ms": None, "max_output_length": None, **limits}
        (call,) = tool_calls([{"type": "shell_call", "call_id": "native", "action": action}])
        return await tool.call(call, self.emit)

    async def emit(self, event):
        self.events.append(event)

    async def _call(self, name, arguments):
        return await self.use(self._tools[name], **arguments)


@pytest.fixture
async def sandbox(tmp_path):
    needs.program("bwrap")
    async with open_sandbox(SandboxSpec(workspace=tmp_path), backend="bubblewrap") as opened:
        yield opened


@pytest.fixture
def notices():
    return []


@pytest.fixture
async def jobs(sandbox, notices):
    async with Jobs(sandbox, lambda: [notices.pop(0) for _ in list(notices)]) as opened:
        yield opened


@pytest.fixture
def caller(jobs):
    return Caller(jobs)


@pytest.fixture
def bare_caller():
    """For tools that need no sandbox."""
    return Caller(None)
