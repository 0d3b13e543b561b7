"""Runs another vendor's agent in skillkit's sandbox, where it holds no key."""

import asyncio
import re
import shlex
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from skillkit.agent import ContainerOptions, open_container
from skillkit.agent.relay import relay, run_concurrently
from skillkit.config import Endpoint
from skillkit.errors import SandboxError, SkillkitError
from skillkit.evals.agents.endpoints import route_to
from skillkit.evals.agents.events import EventReader
from skillkit.evals.agents.installation import Installation
from skillkit.evals.agents.meter import Meter
from skillkit.evals.agents.omissions import OmissionWarner
from skillkit.evals.agents.program import Connection, Program
from skillkit.evals.agents.protocol import Ended, Recorded, Report, Requested, Started, Task, Used
from skillkit.evals.agents.use import UseDetector
from skillkit.evals.isolation import fresh_workspace
from skillkit.loader import Skills
from skillkit.loader.catalog import CONTAINER_ROOT
from skillkit.model import items
from skillkit.sandbox import Sandbox
from skillkit.sandbox.capture import capture
from skillkit.sandbox.egress.policy import NetworkRequest
from skillkit.sandbox.egress.route import RouteProxy
from skillkit.sandbox.layout import HOME
from skillkit.sandbox.protocol import Process

_VERSION = re.compile(r"\d+\.\d+\.\d+[\w.+-]{0,40}", re.ASCII)
# These agents' own prompts would fill a smaller window, such as the 4,096 assumed of Ollama.
_SMALLEST_WINDOW = 16_000
_RESTORE_SCRIPT = f"{HOME}/.restore-environment"

Emit = Callable[[Report], Awaitable[None]]


@dataclass(frozen=True)
class ExternalAgent:
    program: Program
    installation: Installation
    endpoint: Endpoint

    @property
    def name(self) -> str:
        return self.program.name

    async def check(self, container: ContainerOptions) -> str:
        command = f"{shlex.quote(self.installation.command)} --version 2>&1"
        with fresh_workspace() as workspace:
            async with open_container(Skills(), workspace, self._with_program(container)) as opened:
                ran = await capture(opened.sandbox, command, limit=4096)
        said = ran.stdout.decode(errors="replace").strip()
        if ran.exit_code == 0 and (version := _VERSION.search(said)):
            return version[0]
        raise SandboxError(
            f"{self.name} does not start in the sandbox: {said or 'it gave no reason'}",
            hint=f"PATH must lead to {self.name} itself, not to a version manager's shim, and an "
            "--image must have the C library that it was built for.",
        )

    def work(self, task: Task) -> AsyncGenerator[Report, None]:
        return relay(partial(self._work, task))

    async def _work(self, task: Task, emit: Emit) -> None:
        options = self._with_program(task.container)
        async with open_container(task.skills, task.workspace, options) as container:
            if task.prepare:
                await task.prepare(container)
            if ended := await _Session(self, task, emit).run(container.sandbox):
                await emit(ended)

    def _with_program(self, options: ContainerOptions) -> ContainerOptions:
        return replace(options, mounts=[*options.mounts, *self.installation.mounts])


class _Session:
    """One run of a program, from its start to its ending."""

    def __init__(self, agent: ExternalAgent, task: Task, emit: Emit) -> None:
        self._agent, self._task, self._emit = agent, task, emit
        self._events = EventReader(agent.program)
        self._uses = UseDetector(task.skills, [CONTAINER_ROOT, agent.program.skills_folder])
        self._omissions = OmissionWarner(agent.program, task.on_warning)
        on_dropped = partial(self._omissions.dropped, "fields")
        self._meter = Meter(agent.endpoint, task.options.limits, emit, self._inspect, on_dropped)

    async def run(self, sandbox: Sandbox) -> Ended | None:
        route = await route_to(self._agent.endpoint, self._agent.program)
        on_dropped = partial(self._omissions.dropped, "headers")
        proxy = RouteProxy(route, self._meter.guard, report=self._log, on_dropped=on_dropped)
        command = self._command(await sandbox.listen(proxy.serve), proxy.placeholder)
        await self._emit(Started())
        await self._emit(Recorded([items.user_message(self._task.prompt)]))
        process = await sandbox.start(command, stdin=True)
        stopping = asyncio.create_task(self._kill_when_stopped(process))
        try:
            async with asyncio.timeout(self._task.options.limits.seconds):
                prompt = items.encodable(self._task.prompt).encode()
                await run_concurrently([process.write(prompt, close=True), self._follow(process)])
                async with self._meter.turn:  # The last reply's tokens are reported by then.
                    return None if self._has_seen_enough else self._ending(process.exit_code)
        except TimeoutError:
            return Ended("time_limit", "")
        finally:
            stopping.cancel()
            self._meter.stopped.set()
            process.kill()

    @property
    def _has_seen_enough(self) -> bool:
        return self._task.stop_at_use and bool(self._uses.used)

    def _command(self, port: int, placeholder: str) -> str:
        program, endpoint = self._agent.program, self._agent.endpoint
        window = endpoint.context_window or 0
        arguments, environment = program.launch(
            Connection(
                url=f"http://127.0.0.1:{port}",
                key=placeholder,
                model=endpoint.model or "",
                reasoning_effort=endpoint.reasoning_effort,
                context_window=window if window >= _SMALLEST_WINDOW else None,
                retries=endpoint.retries,
                restore_script=_RESTORE_SCRIPT,
            )
        )
        folder = shlex.quote(program.skills_folder)
        variables = [f"{name}={value}" for name, value in environment.items()]
        steps = [f"mkdir -p {folder}", _write_restore_script(environment)]
        steps += [f"ln -s {CONTAINER_ROOT}/* {folder}"] if self._task.skills else []
        start = shlex.join(["env", *variables, self._agent.installation.command, *arguments])
        return " && ".join([*steps, f"exec {start}"])

    def _log(self, request: NetworkRequest) -> None:
        if not (request.allowed or self._meter.stopped.is_set()):
            self._omissions.refused(request)

    async def _kill_when_stopped(self, process: Process) -> None:
        await self._meter.stopped.wait()
        process.kill()

    async def _follow(self, process: Process) -> None:
        while output := await process.read():
            if found := self._events.feed(output):
                await self._emit(Recorded(found))
            if used := self._uses.in_items(found) + self._uses.record(self._own_skills(found)):
                # The reply that made the call is counted first, and the next request waits.
                async with self._meter.turn:
                    await self._report(used)

    def _own_skills(self, found: Sequence[items.Item]) -> Iterator[str]:
        program = self._agent.program
        for call in (item for item in found if item["type"] == "function_call"):
            for name in program.own_skills(call, self._task.skills):
                yield f"{program.name}:{name}"

    async def _inspect(self, request: str) -> None:
        """Report the skills in a request. No event shows one that the prompt named."""
        await self._report(self._uses.named(self._agent.program.given_skill.findall(request)))
        if self._has_seen_enough:
            self._meter.stopped.set()
        else:
            await self._emit(Requested(request))

    async def _report(self, uses: list[Used]) -> None:
        for use in uses:
            await self._emit(use)

    def _ending(self, exit_code: int | None) -> Ended:
        meter, events = self._meter, self._events
        if meter.ending:
            return Ended(meter.ending, "")
        if exit_code == 0 and events.answer is not None:
            return Ended("answered", events.answer)
        failure = meter.failure or SkillkitError(
            events.reason or f"it exited with {exit_code} and no answer"
        )
        raise SkillkitError(f"{self._agent.name} failed: {failure.message}", hint=failure.hint)


def _write_restore_script(variables: Collection[str]) -> str:
    """Return a command that writes the script that puts `variables` back as they are now."""
    exports = shlex.quote(f"^(export|declare -x) ({'|'.join(variables)})=")
    unset = shlex.join(["echo", "unset", *variables])
    return f"{{ {unset}; export -p | grep -E {exports} || true; }} > {_RESTORE_SCRIPT}"
