"""Carries out a client's calls to the sandboxed tools, each within the time that clients allow."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from skillkit.agent.prompt.facts import describe_environment
from skillkit.agent.prompt.permissions import describe_permissions
from skillkit.errors import NotFoundError, SandboxError, SkillkitError
from skillkit.integrations.toolbox import ToolResult, describe_loss
from skillkit.loader import LoadedSkill, Skills
from skillkit.loader.catalog import CONTAINER_ROOT, visible_line
from skillkit.mcp_server.containers import Containers, ReadyContainer
from skillkit.mcp_server.library import Library, OfferedSkill
from skillkit.mcp_server.sandbox_definitions import (
    CONTAINER_TOOLS,
    LIST_TOOL,
    READ_TOOL,
    ReadArguments,
)
from skillkit.mcp_server.tools import PART_CHARACTERS
from skillkit.model.items import ToolCall
from skillkit.search.ranking import MAX_QUERY_LENGTH
from skillkit.tools import ShellTool, ToolError
from skillkit.tools.skill_search import SearchArguments, SkillSearchTool

# Codex gives up on a call after 60 seconds, and the command's output would be lost.
CALL_SECONDS = 50.0
START_SECONDS = 35.0
LISTED, FOUND = 25, 10

_STILL_STARTING = (
    "the skills or their sandbox are still being prepared, so nothing was run; call again"
)


class SandboxTools:
    """`library` is set if the model may also run the skills that it finds in a registry."""

    def __init__(self, containers: Containers, library: Library | None) -> None:
        self._containers = containers
        self._library = library
        self._offers: dict[str, OfferedSkill] = {}

    async def call(self, name: str, arguments: Mapping[str, Any]) -> ToolResult:
        """Return the result of a call. Every failure is a result, for the model to pass on."""
        deadline = asyncio.get_running_loop().time() + CALL_SECONDS
        try:
            async with asyncio.timeout(START_SECONDS):
                if name not in CONTAINER_TOOLS:
                    return await self._look_up(ToolCall("", name, json.dumps(arguments)))
                ready = await self._container_for(name, arguments.get("skill"))
            return await _run(ready, name, _with_wait_until(deadline, arguments))
        except TimeoutError:
            return ToolResult([f"Error: {_STILL_STARTING}"], is_error=True)
        except (SkillkitError, ToolError) as error:
            return ToolResult([f"Error: {error}"], is_error=True)

    async def _look_up(self, call: ToolCall) -> ToolResult:
        if call.name == READ_TOOL:
            return ToolResult([await self._read(ReadArguments.of(call).skill)])
        if call.name not in (LIST_TOOL, SkillSearchTool.name):
            raise ToolError(f"there is no tool {call.name!r}")
        ready = await self._containers.chosen()
        skills = ready.container.skills
        if call.name == LIST_TOOL:
            parts = [ready.toolbox.instructions, await self._in_registry(skills), *_warnings(ready)]
        else:
            search, parts = SearchArguments.of(call), []
            if skills or not self._library:
                parts.append((await ready.toolbox.call(call.name, call.arguments)).text)
            if search.page == 1 or not skills:
                parts.append(await self._in_registry(skills, search.query[:MAX_QUERY_LENGTH]))
        return ToolResult(["\n".join(filter(None, parts))])

    async def _in_registry(self, chosen: Skills, query: str | None = None) -> str:
        """List the registry's other skills. Its outage must not hide those that the user chose."""
        if not self._library:
            return ""
        limit = LISTED if query is None else FOUND
        try:
            page = await asyncio.to_thread(self._library.page, limit=limit, query=query)
        except SkillkitError as error:
            if not chosen:
                raise
            return f"The registry could not be asked: {error}"
        lines = [
            f"- {offer.full_name}: {visible_line(offer.skill.description)}"
            for offer in page.offers
            if offer.skill.implicit and not _named(chosen, offer.full_name)
        ]
        more = ["There are more, which a closer search finds."] if page.next_cursor else []
        return "\n".join([f"In the registry, for {READ_TOOL}:", *(lines or ["None."]), *more])

    async def _read(self, ref: str) -> str:
        if skill := _named((await self._containers.plan()).skills, ref):
            return _overview(skill, await self._containers.chosen())
        offer = await self._open(ref)
        routing = [
            f'It has a sandbox of its own. Pass skill="{offer.version.pin}" to shell, job, '
            "apply_patch and view_image, or they will not find its files.",
            *(
                f"It requires {each.name}, whose files are beside its own. For the access granted "
                f'to that skill, pass skill="{each.id}@{each.version}".'
                for each in offer.requires
            ),
        ]
        return _overview(offer.skill, await self._containers.found(offer), routing)

    async def _container_for(self, tool: str, ref: object) -> ReadyContainer:
        if not ref:
            return await self._containers.chosen()
        if not isinstance(ref, str):
            raise ToolError("bad arguments, so nothing was run: skill must be a string")
        if _named((await self._containers.plan()).skills, ref):
            return await self._containers.chosen()
        # A quarantine stops new commands at once, while a job can still be read and stopped.
        known = self._offers.get(ref) if tool != ShellTool.name else None
        return await self._containers.found(known or await self._open(ref))

    async def _open(self, ref: str) -> OfferedSkill:
        if not self._library:
            raise NotFoundError(f"there is no skill {ref!r}", hint=f"Use a name from {LIST_TOOL}.")
        self._offers[ref] = await asyncio.to_thread(self._library.open, ref)
        return self._offers[ref]


async def _run(ready: ReadyContainer, name: str, arguments: Mapping[str, Any]) -> ToolResult:
    try:
        result = await ready.toolbox.call(name, arguments)
    except SandboxError as error:
        ready.close()
        raise ToolError(describe_loss(error)) from error
    warnings = [] if ready.warned else _warnings(ready)
    warnings += [f"Warning: {warning}" for warning in ready.watcher.take_warnings()]
    if not warnings:
        return result
    return ToolResult([*result.content, "\n".join(["", *warnings])], result.is_error)


def _with_wait_until(deadline: float, arguments: Mapping[str, Any]) -> Mapping[str, Any]:
    """Shorten a wait that would outlast the client's patience. The command goes on as a job."""
    left = max(deadline - asyncio.get_running_loop().time(), 0)
    with suppress(KeyError, TypeError, ValueError, OverflowError):  # The tool checks its arguments.
        if float(arguments["wait_seconds"]) > left:
            return {**arguments, "wait_seconds": left}
    return arguments


def _named(skills: Skills, ref: str) -> LoadedSkill | None:
    """Return the skill that `ref` names, alone or after its namespace."""
    namespace, _, name = ref.rpartition("/")
    skill = skills.get(name)
    return skill if skill and namespace in ("", skill.namespace) else None


def _overview(skill: LoadedSkill, ready: ReadyContainer, routing: Sequence[str] = ()) -> str:
    container, text = ready.container, skill.read_text().rstrip()
    folder = f"{container.sandbox.locate(CONTAINER_ROOT)}/{skill.name}"
    if len(text) > PART_CHARACTERS:
        text = f"{text[:PART_CHARACTERS]}\n[The rest is in {folder}/{skill.skill_file}]"
    lines = [
        f"The skill's folder is {folder}, and its relative paths start there. Use this server's "
        "shell tool to read its other files and to run its scripts.",
        *routing,
        describe_environment(container, hosted=False),
        describe_permissions(container, approval=None),
        container.inputs,
        *_warnings(ready),
    ]
    return "\n".join(filter(None, lines)) + f"\n\n{text}"


def _warnings(ready: ReadyContainer) -> list[str]:
    ready.warned = True
    return [f"Warning: {warning}" for warning in ready.warnings]
