"""The `shell` tool, which starts a command, and the `job` tool, which comes back to one."""

from typing import Literal

from pydantic import Field

from skillkit.tools.events import JobResumed
from skillkit.tools.jobs import OUTPUT_LIMIT, Jobs
from skillkit.tools.protocol import Arguments, Emit, FunctionTool, Tool, ToolError

FIRST_WAIT = 10
LATER_WAIT = 30
LONGEST_WAIT = 3600
REPLY_PAUSE = 0.5


class ShellArguments(Arguments):
    command: str
    wait_seconds: float = Field(default=FIRST_WAIT, ge=0)
    timeout_seconds: float | None = Field(default=None, gt=0, description="Kill it after this.")
    max_output_chars: int = Field(default=OUTPUT_LIMIT, ge=0)
    stdin: bool = Field(default=False, description="Keep its input open for the job tool.")


class ShellTool(FunctionTool[ShellArguments]):
    name = "shell"
    description = (
        "Run a shell command and get its exit code and output. Each call starts a new shell in "
        "the workspace; files and background processes last between calls. A command still "
        "running after wait_seconds goes on as a job."
    )
    arguments = ShellArguments

    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs

    async def run(self, arguments: ShellArguments, call_id: str, emit: Emit) -> str:
        return await self._jobs.start(
            arguments.command,
            call_id=call_id,
            emit=emit,
            wait=min(arguments.wait_seconds, LONGEST_WAIT),
            timeout=arguments.timeout_seconds,
            limit=arguments.max_output_chars,
            stdin=arguments.stdin,
        )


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


class JobTool(FunctionTool[JobArguments]):
    name = "job"
    description = "Wait for a job and get its new output, send it input, or stop it."
    arguments = JobArguments

    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs

    async def run(self, arguments: JobArguments, call_id: str, emit: Emit) -> str:
        job, action = self._jobs.find(arguments.id), arguments.action
        if arguments.stop and arguments.input:
            raise ToolError("give input or stop, not both; nothing was done")
        if arguments.input and job.running and not job.input_open:
            raise ToolError(
                f"job {arguments.id} has no open input; to write to a command, "
                "start it with stdin=true"
            )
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
            wait=None if action == "stop" else min(arguments.wait_seconds, LONGEST_WAIT),
            limit=arguments.max_output_chars,
            pause=REPLY_PAUSE if conversing and not patient else None,
        )


def shell_tools(jobs: Jobs) -> list[Tool]:
    return [ShellTool(jobs), JobTool(jobs)]
