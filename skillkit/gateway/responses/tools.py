"""The tools of a response: the shell, and those that the client runs itself."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import Field

from skillkit.gateway.responses.request import SHELL, Function
from skillkit.model.items import Item, ToolCall, output_for
from skillkit.tools import Arguments, Emit, HandOver, Jobs, ToolError
from skillkit.tools.schema import parameters
from skillkit.tools.shell.native_call import DEFAULT_TIMEOUT_MS, ShellAction, run_action


class CommandArguments(Arguments):
    command: str
    timeout_seconds: float | None = Field(
        default=None,
        gt=0,
        lt=1e9,
        description=f"Kill it after this. The default is {DEFAULT_TIMEOUT_MS // 1000}.",
    )
    max_output_chars: int | None = Field(default=None, ge=0)


class LocalShell:
    """A shell on the client's machine."""

    name = SHELL

    @property
    def definition(self) -> Mapping[str, Any]:
        return {
            "type": "function",
            "name": self.name,
            "description": "Run a shell command and get its exit code and output. Each call "
            "starts a new shell; files and background processes last between calls.",
            "parameters": parameters(CommandArguments),
            "strict": False,
        }

    async def call(self, call: ToolCall, emit: Emit) -> Item:
        if call.kind == "function":
            CommandArguments.of(call)  # It would be a shell call by now if these were good.
            raise ToolError("bad arguments, so nothing was run")
        return await self._run(call, emit)

    async def _run(self, call: ToolCall, emit: Emit) -> Item:
        raise HandOver


@dataclass
class HostedShell(LocalShell):
    """A shell in a container. It calls `finished` with each output as soon as there is one."""

    jobs: Jobs
    finished: Callable[[Item], Awaitable[None]]

    async def _run(self, call: ToolCall, emit: Emit) -> Item:
        try:
            output = await run_action(self.jobs, ShellAction.of(call), call.call_id, emit)
        except ToolError as error:
            output = output_for(call, f"Error: {error}")
        await self.finished(output)
        return output


@dataclass
class ClientFunction:
    declared: Function

    @property
    def name(self) -> str:
        return self.declared.name

    @property
    def definition(self) -> Mapping[str, Any]:
        return self.declared.model_dump(exclude_none=True)

    async def call(self, call: ToolCall, emit: Emit) -> Item:
        raise HandOver
