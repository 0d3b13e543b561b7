"""Gives skills to an agent of the OpenAI Agents SDK, as function tools and dynamic instructions."""

from typing import Any, TypeVar

from skillkit.extras import needing_extra
from skillkit.integrations.adapter import IMAGE_FOLLOWS, Adapter, name_taken_error
from skillkit.integrations.toolbox import Image, ToolSpec, tool_specs
from skillkit.tools import ViewImageTool

with needing_extra("openai-agents"):
    from agents import (
        Agent,
        AgentHooks,
        FunctionTool,
        RunContextWrapper,
        ToolOutputImage,
        ToolOutputText,
    )

Context = TypeVar("Context")


class SkillkitTools(Adapter):
    """Skills and their sandbox, for `added_to`. It takes the arguments of `open_toolbox`."""

    def added_to(self, agent: Agent[Context]) -> Agent[Context]:
        """Return a copy of `agent` that has the catalog and the tools, besides its own."""

        async def instructions(context: RunContextWrapper[Context], running: Agent[Context]) -> str:
            own = await running.clone(instructions=agent.instructions).get_system_prompt(context)
            return "\n\n".join(filter(None, [own, await self._toolbox.instructions()]))

        tools = list(map(self._tool, tool_specs()))
        if taken := {tool.name for tool in tools} & {tool.name for tool in agent.tools}:
            raise name_taken_error(min(taken))
        return agent.clone(
            instructions=instructions, tools=[*agent.tools, *tools], hooks=_ImageHooks(agent.hooks)
        )

    def _tool(self, spec: ToolSpec) -> FunctionTool:
        async def invoke(_: object, arguments: str) -> str | list[ToolOutputText | ToolOutputImage]:
            result = await self._toolbox.acall(spec.name, arguments)
            return list(map(_output, result.content)) if result.images else result.text

        return FunctionTool(
            spec.name, spec.description, spec.parameters, invoke, strict_json_schema=False
        )


class _ImageHooks(AgentHooks[Any]):
    """Passes every event on to the agent's own hooks, and puts images where any model sees them.

    The SDK drops a tool's images on Chat Completions. Its filter of a model's input belongs to a
    run, so this is an agent's only way to change that input. The run's history stays as it was.
    """

    def __init__(self, own: AgentHooks[Any] | None) -> None:
        self._own = own or AgentHooks()
        for name in dir(AgentHooks):
            if name.startswith("on_") and name != "on_llm_start":
                setattr(self, name, getattr(self._own, name))

    async def on_llm_start(
        self,
        context: RunContextWrapper[Any],
        agent: Agent[Any],
        system_prompt: str | None,
        input_items: list[Any],
    ) -> None:
        input_items[:] = _with_images_as_messages(input_items)
        await self._own.on_llm_start(context, agent, system_prompt, input_items)


def _with_images_as_messages(items: list[Any]) -> list[Any]:
    """Move each image of `view_image` from its result to a user message that follows."""
    calls = {item.get("call_id") for item in items if item.get("name") == ViewImageTool.name}
    moved: list[Any] = []
    waiting: list[Any] = []  # Nothing may come between the results of calls made together.
    for item in items:
        match item:
            case {"call_id": call_id, "output": [*parts]} if call_id in calls:
                moved.append({**item, "output": IMAGE_FOLLOWS})
                waiting.append({"role": "user", "content": parts})
            case {"type": "function_call_output"}:
                moved.append(item)
            case _:
                moved += [*waiting, item]
                waiting = []
    return [*moved, *waiting]


def _output(part: str | Image) -> ToolOutputText | ToolOutputImage:
    if isinstance(part, str):
        return ToolOutputText(text=part)
    return ToolOutputImage(image_url=part.url, detail="auto")
