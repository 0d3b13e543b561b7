"""Run a command that changes the repository in a sandbox of its own, once the user consents."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass

from skillkit.errors import SandboxError, SkillkitError
from skillkit.sandbox import WORKSPACE, Output, Process, Sandbox
from skillkit.sandbox.capture import capture
from skillkit.tools.approvals import Approvals
from skillkit.tools.shell.git_commands import changes_repository
from skillkit.tools.shell.job import KILLED

IS_WRITABLE = 'test -w "$(git rev-parse --git-dir)"'
READ_ONLY = b"Read-only file system"
INDEX_READ_ONLY = b"index.lock': " + READ_ONLY

NEEDS_FLAG = "The repository is read-only here. The user can change that with --allow-commits."
RUN_DIRECTLY = "To change the repository, run git itself as a command, not from a script."
OUT_OF_REACH = (
    "That worktree or repository stays read-only. To commit there, the user must make it the "
    "workspace."
)
RAN_APART = (
    "A command that changes the repository runs apart, with an empty /tmp and home, "
    "no network, no filters of the user's such as Git LFS, and git's settings and hooks read-only."
)

SandboxOpener = Callable[[], AbstractAsyncContextManager[Sandbox]]


@dataclass(frozen=True, kw_only=True)
class GitAccess:
    """Lets the shell run commands that change the repository. Give none in read-only mode."""

    open: SandboxOpener
    """This opens a sandbox from the run's spec with `commits=True`."""
    approvals: Approvals
    """Give the same `Approvals` that guards the tools."""
    allowed: bool = False
    """This says whether the user gave standing consent, with --allow-commits."""


class GitRouter:
    """The router chooses the sandbox for each command. Its caller must get the user's consent."""

    def __init__(self, usual: Sandbox, access: GitAccess) -> None:
        self.usual = usual
        self.access = access
        self.available = access.allowed or access.approvals.can_ask
        self._turn = asyncio.Lock()  # Each command must see the changes of the one before it.
        self._probing = asyncio.Lock()  # Calls made together keep their order.

    def changes(self, command: str) -> bool:
        return changes_repository(command, [WORKSPACE, self.usual.locate(WORKSPACE)])

    async def route(self, commands: Sequence[str]) -> "Route":
        if not (self.available and any(map(self.changes, commands))):
            return Route(self, apart=False)
        # `.git` is writable with `--writable .git`, or after `git init`. Faking it gains nothing.
        async with self._probing:
            writable = await capture(self.usual, IS_WRITABLE, limit=0)
        return Route(self, apart=writable.exit_code != 0)

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Sandbox]:
        async with self._turn, self.access.open() as sandbox:
            yield sandbox


@dataclass(frozen=True)
class Route:
    """A route starts the commands of one call, each in the right sandbox."""

    router: GitRouter
    apart: bool
    """If true, a command that changes the repository gets a separate sandbox in which it can."""

    async def start(self, command: str, *, cwd: str | None = None, stdin: bool = False) -> Process:
        router, changes = self.router, self.router.changes(command)
        if changes and self.apart:
            own = _CommitProcess(router.open, lambda one: one.start(command, cwd=cwd, stdin=stdin))
            return _ExplainedProcess(own, OUT_OF_REACH, INDEX_READ_ONLY)
        process = await router.usual.start(command, cwd=cwd, stdin=stdin)
        if router.available:
            return _ExplainedProcess(process, RUN_DIRECTLY, INDEX_READ_ONLY)
        return _ExplainedProcess(process, NEEDS_FLAG, READ_ONLY if changes else INDEX_READ_ONLY)


class _CommitProcess:
    """This process ends only once its own sandbox has closed and its changes are published."""

    def __init__(
        self, open_sandbox: SandboxOpener, start: Callable[[Sandbox], Awaitable[Process]]
    ) -> None:
        self.exit_code: int | None = None
        self._process: Process | None = None
        self._settled, self._drained = asyncio.Event(), asyncio.Event()
        self._task = asyncio.create_task(self._run(open_sandbox, start))
        self._task.add_done_callback(lambda _: self._settled.set())

    async def read(self) -> Output | None:
        await self._settled.wait()
        if self._process and not self._drained.is_set():
            with suppress(SandboxError):  # Then it has no exit code, which `_run` reports.
                if output := await self._process.read():
                    return output
            self._drained.set()
        if self.exit_code is not None:
            return None
        await asyncio.wait([self._task])
        self.exit_code, note = (KILLED, "") if self._task.cancelled() else self._task.result()
        return _as_output(note)

    async def write(self, data: bytes, *, close: bool = False) -> None:
        await self._settled.wait()
        if self._process:
            await self._process.write(data, close=close)

    def kill(self) -> None:
        if self._process:
            self._process.kill()
        else:
            self._task.cancel()

    async def _run(
        self, open_sandbox: SandboxOpener, start: Callable[[Sandbox], Awaitable[Process]]
    ) -> tuple[int, str]:
        try:
            async with open_sandbox() as sandbox:
                self._process = await start(sandbox)
                self._settled.set()
                await self._drained.wait()
        except SkillkitError as error:
            said = f"Failed: {error.message.rstrip('.')}. {error.hint or ''}"
            return 1, " ".join(said.split())
        code = self._process.exit_code
        if code is None:
            return 1, "Failed: the sandbox was lost."
        return code, "" if code in (0, KILLED) else RAN_APART


class _ExplainedProcess:
    """This process adds `note` to its output if git could not write."""

    def __init__(self, process: Process, note: str, marker: bytes) -> None:
        self._process = process
        self._note = note
        self._marker = marker
        self._tail = b""
        self._seen = False

    @property
    def exit_code(self) -> int | None:
        return self._process.exit_code

    async def read(self) -> Output | None:
        if output := await self._process.read():
            text = self._tail + output.data
            self._seen |= self._marker in text
            self._tail = text[-len(self._marker) :]
            return output
        # `git stash` fails without a word.
        silent = self._marker == READ_ONLY and self.exit_code == 1 and not self._tail
        note, self._note = self._note, ""
        return _as_output(note) if self._seen or silent else None

    async def write(self, data: bytes, *, close: bool = False) -> None:
        await self._process.write(data, close=close)

    def kill(self) -> None:
        self._process.kill()


def _as_output(note: str) -> Output | None:
    return Output("stderr", f"[{note}]\n".encode(errors="replace")) if note else None
