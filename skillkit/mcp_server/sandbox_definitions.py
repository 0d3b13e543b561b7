"""Describes the sandboxed tools to a client, which asks before any container has started."""

from mcp import types
from pydantic import Field

from skillkit.integrations.toolbox import ToolSpec, tool_specs
from skillkit.loader import Skills
from skillkit.loader.catalog import visible_line
from skillkit.mcp_server.server import READ_ONLY
from skillkit.tools import ApplyPatchTool, Arguments, JobTool, ShellTool, ViewImageTool
from skillkit.tools.schema import parameters
from skillkit.tools.skill_search import SkillSearchTool

LIST_TOOL = "list_skills"
READ_TOOL = "read_skill"
# Claude Code cuts a server's instructions, and each tool's description, at 2,048 characters.
TEXT_LENGTH = 2_000
SHORTEST_DESCRIPTION = 120

_INSTRUCTIONS = (
    "Skills are instructions and scripts for particular tasks. When one fits the task, call "
    "read_skill and follow it. Run its commands with this server's shell tool and no other: only "
    "its sandbox has the skill's files, packages and granted access. It shares the workspace."
)
_READ = "Read a skill's instructions. Do this first when a skill fits the task."
_LIST = "List the skills, each with what it is for, and say what their sandbox has and allows."
_SEARCH_THE_REGISTRY = "Before a task that may have a skill in the registry, call search_skills."
_SKILL_ARGUMENT = {
    "type": "string",
    "description": "For a skill from the registry, what read_skill said to pass here.",
}

_RUNS = types.ToolAnnotations(
    read_only_hint=False, destructive_hint=True, idempotent_hint=False, open_world_hint=True
)
CONTAINER_TOOLS = {
    ShellTool.name: _RUNS,
    JobTool.name: _RUNS,
    ApplyPatchTool.name: _RUNS.model_copy(update={"open_world_hint": False}),
    ViewImageTool.name: READ_ONLY,
}


class ReadArguments(Arguments):
    skill: str = Field(max_length=300, description="Its name, as it was listed or found.")


def instructions(skills: Skills | None, *, with_registry: bool) -> str:
    """Return the server's instructions. `skills` is None if they have not been loaded."""
    return _with_catalog(_INSTRUCTIONS, skills, with_registry=with_registry)


def definitions(skills: Skills | None, *, with_registry: bool) -> list[types.Tool]:
    """Return the tools. One has the catalog, for clients that ignore a server's instructions."""
    read = _with_catalog(_READ, skills, with_registry=with_registry)
    specs = [
        ToolSpec(LIST_TOOL, _LIST, parameters(Arguments)),
        ToolSpec(READ_TOOL, read, parameters(ReadArguments)),
        *tool_specs(),
    ]
    return [_definition(spec, with_registry=with_registry) for spec in specs]


def _definition(spec: ToolSpec, *, with_registry: bool) -> types.Tool:
    description, schema = spec.description, spec.parameters
    if spec.name in CONTAINER_TOOLS:
        description = f"In the skills' sandbox: {description}"
        if with_registry:
            schema = schema | {"properties": schema["properties"] | {"skill": _SKILL_ARGUMENT}}
    annotations = CONTAINER_TOOLS.get(spec.name, READ_ONLY)
    return types.Tool(
        name=spec.name, description=description, input_schema=schema, annotations=annotations
    )


def _with_catalog(opening: str, skills: Skills | None, *, with_registry: bool) -> str:
    """Follow `opening` with as much of the catalog as a client keeps."""
    text = f"{opening} {_SEARCH_THE_REGISTRY}" if with_registry else opening
    if skills is None:
        return f"{text} Call {LIST_TOOL} to see which there are."
    lines = [f"\n- {it.name}: {visible_line(it.description)}" for it in skills if it.implicit]
    more = f"\nThis list is cut short. See {LIST_TOOL} and {SkillSearchTool.name}."
    if len(whole := text + "".join(lines)) <= TEXT_LENGTH:
        return whole
    room = TEXT_LENGTH - len(text) - len(more)
    width = max(room // len(lines), SHORTEST_DESCRIPTION)
    return text + "".join(line[:width] for line in lines[: room // width]) + more
