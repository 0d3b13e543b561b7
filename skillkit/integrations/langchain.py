"""Gives skills to an agent of LangChain's `create_agent`, as middleware."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any, Literal

from pydantic import Field

from skillkit.extras import needing_extra
from skillkit.integrations.adapter import IMAGE_FOLLOWS, Adapter, name_taken_error
from skillkit.integrations.background import BackgroundToolbox
from skillkit.integrations.toolbox import Image, ToolResult, tool_specs

with needing_extra("langchain"):
    from langchain.agents.middleware import (
        AgentMiddleware,
        AgentState,
        ModelRequest,
        ModelResponse,
        hook_config,
    )
    from langchain.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage, ToolMessage
    from langchain.tools import BaseTool, ToolException

Request = ModelRequest[Any]
Response = ModelResponse[Any]
Output = tuple[str, dict[str, Any] | None]
"""A tool message's content and artifact."""

_IMAGE_CONTENT = "skillkit_content"


class SkillkitMiddleware(Adapter, AgentMiddleware[AgentState[Any], Any]):
    """Skills and their sandbox, for `middleware`. It takes the arguments of `open_toolbox`."""

    @cached_property
    def tools(self) -> Sequence[BaseTool]:  # type: ignore[override]
        return [
            _Tool(
                name=spec.name,
                description=spec.description,
                args_schema=spec.parameters,
                toolbox=self._toolbox,
            )
            for spec in tool_specs()
        ]

    def wrap_model_call(self, request: Request, handler: Callable[[Request], Response]) -> Response:
        return handler(self._extended(request, self._toolbox.open().result().instructions))

    async def awrap_model_call(
        self, request: Request, handler: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        return await handler(self._extended(request, await self._toolbox.instructions()))

    @hook_config(can_jump_to=["model"])
    def after_model(self, state: AgentState[Any], runtime: object) -> dict[str, Any] | None:
        """Ask the model again if no call of its reply was JSON. LangChain would end the run."""
        match state["messages"]:
            case [*_, AIMessage(tool_calls=[], invalid_tool_calls=calls)]:
                if {call["name"] for call in calls} & {tool.name for tool in self.tools}:
                    return {"jump_to": "model"}
        return None

    def _extended(self, request: Request, instructions: str) -> Request:
        ours = {tool.name: tool for tool in self.tools}
        for tool in request.tools:
            if isinstance(tool, BaseTool) and ours.get(tool.name, tool) is not tool:
                raise name_taken_error(tool.name)
        system = request.system_message or SystemMessage("")
        content = (
            f"{system.content}\n\n{instructions}".lstrip()
            if isinstance(system.content, str)
            else [*system.content, {"type": "text", "text": f"\n\n{instructions}"}]
        )
        return request.override(
            system_message=system.model_copy(update={"content": content}),
            messages=list(_with_images(request.messages)),
        )


class _Tool(BaseTool):
    toolbox: BackgroundToolbox = Field(exclude=True)
    response_format: Literal["content_and_artifact"] = "content_and_artifact"
    handle_tool_error: bool = True

    # A `StructuredTool` would end the run if the model wrote an argument named "self".
    def _run(self, /, **arguments: Any) -> Output:
        return _output(self.toolbox.call(self.name, arguments))

    async def _arun(self, /, **arguments: Any) -> Output:
        return _output(await self.toolbox.acall(self.name, arguments))


def _output(result: ToolResult) -> Output:
    if result.is_error:
        raise ToolException(result.text)
    if not result.images:
        return result.text, None
    return IMAGE_FOLLOWS, {_IMAGE_CONTENT: list(map(_block, result.content))}


def _block(part: str | Image) -> dict[str, str]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image", "base64": part.base64, "mime_type": part.media_type}


def _with_images(messages: Sequence[AnyMessage]) -> Iterator[AnyMessage]:
    """Follow tools' results with their images, which Chat Completions takes only from the user."""
    for _, group in groupby(messages, key=type):
        together = list(group)  # Nothing may come between the results of calls made together.
        yield from together
        for message in together:
            match message:
                case ToolMessage(artifact=dict(artifact)) if _IMAGE_CONTENT in artifact:
                    yield HumanMessage(artifact[_IMAGE_CONTENT])
