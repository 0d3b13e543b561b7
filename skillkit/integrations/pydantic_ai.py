"""Gives skills to a pydantic-ai agent, as a capability whose toolset has the instructions."""

from base64 import b64decode
from dataclasses import dataclass
from typing import Any

from pydantic_core import SchemaValidator, core_schema

from skillkit.extras import needing_extra
from skillkit.integrations.adapter import Adapter
from skillkit.integrations.background import BackgroundToolbox
from skillkit.integrations.toolbox import Image, tool_specs

with needing_extra("pydantic-ai"):
    from pydantic_ai import BinaryContent, RunContext, ToolDefinition
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.exceptions import ToolFailed
    from pydantic_ai.toolsets import AbstractToolset, ToolsetTool

# Only arguments that are no JSON object count as retries. By default, the second ends the run.
MAX_RETRIES = 20
_ANY_OBJECT = SchemaValidator(core_schema.dict_schema())  # The tools check the rest themselves.


class SkillkitCapability(Adapter, AbstractCapability[Any]):
    """Skills and their sandbox, for `capabilities`. It takes the arguments of `open_toolbox`."""

    __eq__ = object.__eq__  # The base class would compare only its own fields.
    __hash__ = object.__hash__

    def get_toolset(self) -> AbstractToolset[Any]:
        # It is another object, since pydantic-ai enters and leaves a toolset at every run.
        return SkillkitToolset(self._toolbox)


@dataclass
class SkillkitToolset(AbstractToolset[Any]):
    toolbox: BackgroundToolbox

    @property
    def id(self) -> str:
        return "skillkit"

    async def get_instructions(self, ctx: RunContext[Any]) -> str:
        return await self.toolbox.instructions()

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        return {
            spec.name: ToolsetTool(
                toolset=self,
                tool_def=ToolDefinition(
                    name=spec.name,
                    description=spec.description,
                    parameters_json_schema=spec.parameters,
                    strict=False,
                ),
                max_retries=MAX_RETRIES,
                args_validator=_ANY_OBJECT,
            )
            for spec in tool_specs()
        }

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> str | list[str | BinaryContent]:
        result = await self.toolbox.acall(name, tool_args)
        if result.is_error:
            raise ToolFailed(result.text)
        return list(map(_content, result.content)) if result.images else result.text


def _content(part: str | Image) -> str | BinaryContent:
    if isinstance(part, str):
        return part
    return BinaryContent(b64decode(part.base64), media_type=part.media_type)
