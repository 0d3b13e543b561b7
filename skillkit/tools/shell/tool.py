"""Define the `shell` tool, which starts a command, and the `job` tool, which comes back to one."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

from pydantic import Field

from skillkit.model.items import Item, ToolCall, output_for
from skillkit.tools.approvals import ApprovalRequest, Supervised
from skillkit.tools.events import JobResumed
from skillkit.tools.protocol import Arguments, Emit, FunctionTool, Tool, ToolError
from skillkit.tools.schema import parameters
from skillkit.tools.shell.commits import GitAccess, GitRouter
from skillkit.tools.shell.job import Job
from skillkit.tools.shell.jobs import OUTPUT_LIMIT, Jobs, Starter
from skillkit.tools.shell.native_call import ShellAction, run_action

FIRST_WAIT = 10
LATER_WAIT = 30
MAX_WAIT = 3600
REPLY_PAUSE = 0.5
CHANGES_REPOSITORY = "It may change the git repository."


class UnconfirmedArguments(Arguments):
    command: str
    wait_seconds: float = Field(default=FIRST_WAIT, ge=0)
    timeout_seconds: float | None = Field(default=None, gt=0, description="Kill it after this.")
    max_output_chars: int = Field(default=OUTPUT_LIMIT, ge=0)
    stdin: bool = Field(default=False, description="Keep its input open for the job tool.")


class ShellArguments(UnconfirmedArguments):
    confirm: str | None = Field(
        default=None, description="Only if the user must approve it first: say why."
    )


class ShellTool(FunctionTool[ShellArguments], Supervised):
    """Answers both function and native calls, as a resumed thread may hold either."""

    name = "shell"
    description = (
        "Run a shell command and get its exit code and output. Each call starts a new shell in "
        "the workspace; files and background processes last between calls. A command still "
        "running after wait_seconds goes on as a job."
    )
    arguments = ShellArguments

    def __init__(self, jobs: Jobs, git: GitAccess | None = None, *, confirm: bool = True) -> None:
        """Pass `confirm=False` to hide the `confirm` argument when nobody could be asked."""
        self._jobs = jobs
        self._git = GitRouter(jobs.sandbox, git) if git else None
        self._confirm = confirm

    @property
    def definition(self) -> Mapping[str, Any]:
        offered = ShellArguments if self._confirm else UnconfirmedArguments
        return {**super().definition, "parameters": parameters(offered)}

    def approval_request(self, call: ToolCall) -> ApprovalRequest | None:
        """Return what to ask, except about a change to the repository, which `call` asks itself."""
        return None if self._changes_repository(call) else _request_for(call)

    async def call(self, call: ToolCall, emit: Emit) -> Item:
        route = await self._git.route(_commands(call)) if self._git else None
        if route and self._changes_repository(call):
            request, access = _request_for(call), route.router.access
            if route.apart and not access.allowed:
                reason = f"{CHANGES_REPOSITORY} {request.reason}".strip()
                request = replace(request, reason=reason, requested=True)
            if refusal := await access.approvals.refusal(request, call, emit):
                return refusal
        if call.kind == "shell":
            return await run_action(self._jobs, ShellAction.of(call), call.call_id, emit, route)
        return output_for(call, await self.run(ShellArguments.of(call), call.call_id, emit, route))

    async def run(
        self, arguments: ShellArguments, call_id: str, emit: Emit, starter: Starter | None = None
    ) -> str:
        return await self._jobs.start(
            arguments.command,
            call_id=call_id,
            emit=emit,
            wait=min(arguments.wait_seconds, MAX_WAIT),
            timeout=arguments.timeout_seconds,
            limit=arguments.max_output_chars,
            stdin=arguments.stdin,
            starter=starter,
        )

    def _changes_repository(self, call: ToolCall) -> bool:
        return self._git is not None and any(map(self._git.changes, _commands(call)))


def _commands(call: ToolCall) -> list[str]:
    native = call.kind == "shell"
    return ShellAction.of(call).commands if native else [ShellArguments.of(call).command]


def _request_for(call: ToolCall) -> ApprovalRequest:
    if call.kind == "shell":
        return ApprovalRequest("command", str(ShellAction.of(call)))
    arguments = ShellArguments.of(call)
    reason = (arguments.confirm or "").strip()
    return ApprovalRequest("command", arguments.command, reason, requested=bool(reason))


class NativeShellTool(ShellTool):
    """Declares the shell as the endpoint's own tool. Commands still run in the sandbox."""

    @property
    def definition(self) -> Mapping[str, Any]:
        return {"type": "shell", "environment": {"type": "local"}}


class JobArguments(Arguments):
    id: int
    input: str = Field(default="", description="Sent as is; end a line with \\n.")
    close_input: bool = False
    stop: bool = False
    wait_seconds: float = Field(default=LATER_WAIT, ge=0)
    max_output_chars: int = Field(default=OUTPUT_LIMIT, ge=0)

    @property
    def action(self) -> Literal["wait", "write", "stop"]:
        return "stop" if self.stop else "write" if self.input or self.close_input else "wait"


class JobTool(FunctionTool[JobArguments], Supervised):
    name = "job"
    description = "Wait for a job and get its new output, send it input, or stop it."
    arguments = JobArguments

    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs

    def approval_request(self, call: ToolCall) -> ApprovalRequest | None:
        """Ask about input as about a command, because the job may well be a shell."""
        arguments = JobArguments.of(call)
        job = self._job_for(arguments)
        if not (arguments.input and job.running):
            return None
        return ApprovalRequest("input", arguments.input, f"For job {arguments.id}: {job.command}")

    async def run(self, arguments: JobArguments, call_id: str, emit: Emit) -> str:
        job, action = self._job_for(arguments), arguments.action
        await emit(
            JobResumed(
                call_id=call_id,
                command=job.command,
                job=arguments.id,
                action=action,
                input=arguments.input,
            )
        )
        if action == "stop":
            job.stop()
        elif action == "write" and job.running and job.input_open:
            job.write(arguments.input, close=arguments.close_input)
        # A prompt answers and then waits for ever, so by default its answer ends the wait.
        conversing = action == "write" and job.input_open
        patient = "wait_seconds" in arguments.model_fields_set
        return await self._jobs.report(
            job,
            call_id=call_id,
            emit=emit,
            wait=None if action == "stop" else min(arguments.wait_seconds, MAX_WAIT),
            limit=arguments.max_output_chars,
            pause=REPLY_PAUSE if conversing and not patient else None,
        )

    def _job_for(self, arguments: JobArguments) -> Job:
        job = self._jobs.find(arguments.id)
        if arguments.stop and arguments.input:
            raise ToolError("give input or stop, not both; nothing was done")
        if arguments.input and job.running and not job.input_open:
            raise ToolError(
                f"job {arguments.id} has no open input; to write to a command, "
                "start it with stdin=true"
            )
        return job


def shell_tools(
    jobs: Jobs, native: bool = False, *, git: GitAccess | None = None, confirm: bool = True
) -> list[Tool]:
    return [(NativeShellTool if native else ShellTool)(jobs, git, confirm=confirm), JobTool(jobs)]
