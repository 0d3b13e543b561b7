"""Define what the loop asks of a tool, and a base class for tools with checked arguments."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Generic, Protocol, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from skillkit.model.items import Item, ToolCall
from skillkit.tools.events import ToolEvent
from skillkit.tools.schema import parameters

Emit = Callable[[ToolEvent], Awaitable[None]]

FAULTS_SHOWN = 10


class ToolError(Exception):
    """A call cannot be carried out. The model is told why, and the run goes on."""


class HandOver(Exception):  # noqa: N818 - It is no error.
    """The agent's own caller must carry out this call. It stays open, and the turn ends."""


class Tool(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def definition(self) -> Mapping[str, Any]:
        """Return the tool's entry in a request. It must not change within a conversation."""

    async def call(self, call: ToolCall, emit: Emit) -> Item:
        """Return the item that answers `call`, or raise `ToolError` or `HandOver`."""


class Arguments(BaseModel):
    model_config = ConfigDict(defer_build=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, given: object) -> object:
        """Drop null arguments, which models often send for one that they mean to leave out."""
        if isinstance(given, dict):
            return {name: value for name, value in given.items() if value is not None}
        return given

    @classmethod
    def of(cls, call: ToolCall) -> Self:
        """Parse the call's arguments, or raise a `ToolError` that tells the model what is wrong."""
        try:
            return cls.model_validate_json(call.arguments)
        except ValidationError as error:
            faults = "; ".join(
                ": ".join([*map(str, fault["loc"]), fault["msg"]])
                for fault in error.errors()[:FAULTS_SHOWN]
            )
            raise ToolError(f"bad arguments, so nothing was run: {faults}") from error


A = TypeVar("A", bound=Arguments)


class FunctionTool(ABC, Generic[A]):
    """Derive a function tool from this. Its schema and its checks both come from `arguments`."""

    name: str
    description: str
    arguments: type[A]

    @abstractmethod
    async def run(self, arguments: A, call_id: str, emit: Emit) -> str | list[Item]:
        """Carry out the call, and return text, or content parts such as `input_image`."""

    @property
    def definition(self) -> Mapping[str, Any]:
        return {
            "type": "function",
            "name": self.name,
            "description": self.description,
            "parameters": parameters(self.arguments),
            "strict": False,
        }

    async def call(self, call: ToolCall, emit: Emit) -> Item:
        output = await self.run(self.arguments.of(call), call.call_id, emit)
        return {"type": "function_call_output", "call_id": call.call_id, "output": output}
