"""Gives skills to an agent of the OpenAI Agents SDK, as function tools and dynamic instructions."""

from typing import Any, TypeVar

from skillkit.extras import needing_extra
from skillkit.integrations.adapter import IMAGE_FOLLOWS, Adapter, name_taken_error
from skillkit.integrations.toolbox import Image, ToolSpec, tool_specs

with needing_extra("openai-agents"):
    from agents import Agent, FunctionTool, RunContextWrapper, ToolOutputImage, ToolOutputText
    from agents.run import CallModelData, ModelInputData

Context = TypeVar("Context")


class SkillkitTools(Adapter):
    """Skills and their sandbox, for `added_to`. It takes the arguments of `open_toolbox`."""

    def added_to(self, agent: Agent[Context]) -> Agent[Context]:
        """Return a copy of `agent` that has the catalog and the tools, besides its own."""

        async def instructions(context: RunContextWrapper[Context], running: Agent[Context]) -> str:
            own = await running.clone(instructions=agent.instructions).get_system_prompt(context)
            return "\n\n".join(filter(None, [own, await self._instructions()]))

        tools = list(map(self._tool, tool_specs()))
        if taken := {tool.name for tool in tools} & {tool.name for tool in agent.tools}:
            raise name_taken_error(min(taken))
        return agent.clone(instructions=instructions, tools=[*agent.tools, *tools])

    def _tool(self, spec: ToolSpec) -> FunctionTool:
        async def invoke(_: object, arguments: str) -> str | list[ToolOutputText | ToolOutputImage]:
            result = await self._toolbox.acall(spec.name, arguments)
            return list(map(_output, result.content)) if result.images else result.text

        return FunctionTool(
            spec.name, spec.description, spec.parameters, invoke, strict_json_schema=False
        )


def images_as_messages(data: CallModelData[Any]) -> ModelInputData:
    """Move tools' images to user messages, the only place where Chat Completions takes them.

    This is a `call_model_input_filter` for `RunConfig`. The Responses API does not need it.
    """
    moved: list[Any] = []
    waiting: list[Any] = []  # Nothing may come between the results of calls made together.
    for item in data.model_data.input:
        match item:
            case {"type": "function_call_output", "output": [*parts]} if any(map(_is_image, parts)):
                moved.append({**item, "output": IMAGE_FOLLOWS})
                waiting.append({"role": "user", "content": parts})
            case {"type": "function_call_output"}:
                moved.append(item)
            case _:
                moved += [*waiting, item]
                waiting = []
    return ModelInputData([*moved, *waiting], data.model_data.instructions)


def _is_image(part: Any) -> bool:
    return bool(part["type"] == "input_image")


def _output(part: str | Image) -> ToolOutputText | ToolOutputImage:
    if isinstance(part, str):
        return ToolOutputText(text=part)
    return ToolOutputImage(image_url=part.url, detail="auto")
