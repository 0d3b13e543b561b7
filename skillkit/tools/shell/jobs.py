"""Track one sandbox's commands: those being waited for, and those left running as jobs."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from typing import Protocol, Self

from skillkit.sandbox import Process, Sandbox
from skillkit.tools.events import CommandBackgrounded, CommandFinished, CommandStarted, ToolEvent
from skillkit.tools.protocol import Emit, ToolError
from skillkit.tools.shell.job import Job
from skillkit.tools.shell.overflow import OverflowFiles

OUTPUT_LIMIT = 32_000
OUTPUT_CEILING = 100_000
MAX_JOBS = 64
MAX_NOTICES = 10
COMMAND_SHOWN = 60


@dataclass(frozen=True)
class Result:
    stdout: str
    stderr: str
    exit_code: int | None
    """This is `None` if the command was stopped for taking too long."""


class Starter(Protocol):
    """A starter starts commands in place of the sandbox."""

    async def start(self, command: str, *, cwd: str | None = None, stdin: bool = False) -> Process:
        """Start a command, as `Sandbox.start` does."""


async def _ignore(_: ToolEvent) -> None:
    pass


class Jobs:
    """Runs a sandbox's commands, and stops any still running when its `async with` ends.

    `notices` returns the lines, new since it was last called, to add to the next result.
    """

    def __init__(self, sandbox: Sandbox, notices: Callable[[], Sequence[str]] = tuple) -> None:
        self.sandbox = sandbox
        self._notices = notices
        self._overflow = OverflowFiles(sandbox)
        self._numbers = itertools.count(1)
        self._started: set[Job] = set()
        self._numbered: dict[int, Job] = {}
        self._believed_running: dict[int, Job] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(*(job.close() for job in {*self._started, *self._numbered.values()}))

    async def run(
        self,
        command: str,
        *,
        call_id: str = "",
        emit: Emit = _ignore,
        timeout: float | None = None,
        limit: int = OUTPUT_LIMIT,
        cwd: str | None = None,
        starter: Starter | None = None,
    ) -> Result:
        """Run `command` to its end. The two streams share `limit` characters."""
        await emit(CommandStarted(call_id=call_id, command=command))
        process = await (starter or self.sandbox).start(command, cwd=cwd)
        job = Job(command, process, ceiling=limit, timeout=timeout, merge_streams=False)
        async with self._owning(job):
            await job.watch(call_id, emit, seconds=None)
            with closing(job.take("stdout")) as out, closing(job.take("stderr")) as err:
                err_limit = min(err.excerpt.length, max(limit // 2, limit - out.excerpt.length))
                stdout = await self._overflow.fit(out, limit - err_limit)
                stderr = await self._overflow.fit(err, err_limit)
            await emit(_finished(job, call_id, stdout + stderr))
        return Result(stdout, _annotate(stderr, *self._take_notices()), job.exit_code)

    async def start(
        self,
        command: str,
        *,
        call_id: str,
        emit: Emit,
        wait: float,
        timeout: float | None,
        limit: int,
        stdin: bool,
        starter: Starter | None = None,
    ) -> str:
        """Start `command` and `report` on it. If it outlasts the wait, it becomes a job."""
        if sum(job.running for job in self._numbered.values()) >= MAX_JOBS:
            raise ToolError(f"too many jobs, so nothing was run; stop one. {self._listing()}")
        await emit(CommandStarted(call_id=call_id, command=command))
        process = await (starter or self.sandbox).start(command, stdin=stdin)
        job = Job(command, process, ceiling=OUTPUT_CEILING, timeout=timeout, stdin=stdin)
        async with self._owning(job):
            return await self.report(job, call_id=call_id, emit=emit, wait=wait, limit=limit)

    def find(self, number: int) -> Job:
        if number not in self._numbered:
            raise ToolError(f"there is no job {number}. {self._listing()}")
        return self._numbered[number]

    async def report(
        self,
        job: Job,
        *,
        call_id: str,
        emit: Emit,
        wait: float | None,
        limit: int,
        pause: float | None = None,
    ) -> str:
        """Wait for `job`, then return its status and its new output, for the model."""
        async with job.lock:
            await job.watch(call_id, emit, seconds=wait, pause=pause)
            # Settled before the next await, so that a job said to have ended has no more output.
            number = self._keep(job) if job.running else None
            output = await self._overflow.fit(job.take(), min(limit, OUTPUT_CEILING))
            if number is None:
                self._believed_running.pop(job.number or 0, None)
                status = _outcome(job)
                await emit(_finished(job, call_id, output))
            else:
                status = f"Still running as job {number}. Use the job tool for more."
                await emit(
                    CommandBackgrounded(
                        call_id=call_id,
                        command=job.command,
                        job=number,
                        output=output,
                        seconds=job.seconds,
                    )
                )
            return f"{status}\n{_annotate(output, *self._take_notices(), *self._take_endings())}"

    @asynccontextmanager
    async def _owning(self, job: Job) -> AsyncIterator[None]:
        """Discard `job` at the end of the block, unless the block gave the model its number."""
        self._started = {job, *(other for other in self._started if other.running)}
        try:
            yield
        except BaseException:
            self._forget(job)
            raise
        if job.number is None:
            job.discard()

    def _keep(self, job: Job) -> int:
        if job.number is None:
            job.number = next(self._numbers)
            self._numbered[job.number] = self._believed_running[job.number] = job
            ended = [other for other in self._numbered.values() if not other.running]
            for old in ended[:-MAX_JOBS]:
                self._forget(old)
        return job.number

    def _forget(self, job: Job) -> None:
        job.discard()
        if job.number is not None:
            self._numbered.pop(job.number, None)
            self._believed_running.pop(job.number, None)

    def _take_notices(self) -> list[str]:
        notices = list(dict.fromkeys(self._notices()))
        if len(notices) > MAX_NOTICES:
            notices[MAX_NOTICES:] = [f"And {len(notices) - MAX_NOTICES} more."]
        return notices

    def _take_endings(self) -> list[str]:
        """Return a line for each job that ended unwatched, such as a server that crashed."""
        endings = []
        for number, job in list(self._believed_running.items()):
            if not job.running and not job.lock.locked():
                del self._believed_running[number]
                endings.append(f"Job {number} has ended. {_outcome(job)}")
        return endings

    def _listing(self) -> str:
        running = [
            f"{number}: {job.command[:COMMAND_SHOWN]!r}"
            for number, job in self._numbered.items()
            if job.running
        ]
        return f"Running: {', '.join(running)}" if running else "No job is running."


def _annotate(output: str, *notes: str) -> str:
    """Follow a command's output with skillkit's own remarks, each in brackets on its own line."""
    if notes and output and not output.endswith("\n"):
        output += "\n"
    return output + "".join(f"[{note}]\n" for note in notes)


def _outcome(job: Job) -> str:
    if job.exit_code is not None:
        return f"Exit code: {job.exit_code}"
    if job.stopped or job.timeout is None:
        return "Stopped."
    return f"Timed out after {job.timeout:g} seconds and was stopped."


def _finished(job: Job, call_id: str, output: str) -> CommandFinished:
    return CommandFinished(
        call_id=call_id,
        command=job.command,
        output=output,
        exit_code=job.exit_code,
        seconds=job.seconds,
        stopped=job.stopped,
        job=job.number,
    )
