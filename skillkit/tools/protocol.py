"""What the loop asks of a tool, and a base for tools with checked arguments."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Generic, Protocol, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from skillkit.model.items import Item, ToolCall, function_output
from skillkit.tools.events import ToolEvent

Emit = Callable[[ToolEvent], Awaitable[None]]


class ToolError(Exception):
    """A call that cannot be carried out. The model is told why, and the run goes on."""


class Tool(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def definition(self) -> Mapping[str, Any]:
        """The tool's entry in a request. It must not change within a conversation."""
        ...

    async def call(self, call: ToolCall, emit: Emit) -> Item:
        """Return the item that answers `call`, or raise `ToolError`."""
        ...


class Arguments(BaseModel):
    model_config = ConfigDict(defer_build=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, given: object) -> object:
        """Models often send null for an argument that they mean to leave out."""
        if isinstance(given, dict):
            return {name: value for name, value in given.items() if value is not None}
        return given


A = TypeVar("A", bound=Arguments)


class FunctionTool(ABC, Generic[A]):
    """A function tool whose schema and argument checks both come from `arguments`."""

    name: str
    description: str
    arguments: type[A]

    @abstractmethod
    async def run(self, arguments: A, call_id: str, emit: Emit) -> str: ...

    @property
    def definition(self) -> Mapping[str, Any]:
        schema = self.arguments.model_json_schema()
        for part in (schema, *schema["properties"].values()):
            part.pop("title", None)  # Titles repeat the names, and every request pays for them.
            match part:
                case {"anyOf": [kind, {"type": "null"}], "default": None}:
                    # Not being required says as much, and some local servers cannot read anyOf.
                    del part["anyOf"], part["default"]
                    part.update(kind)
        return {
            "type": "function",
            "name": self.name,
            "description": self.description,
            "parameters": schema,
            "strict": False,
        }

    async def call(self, call: ToolCall, emit: Emit) -> Item:
        try:
            arguments = self.arguments.model_validate_json(call.arguments)
        except ValidationError as error:
            faults = "; ".join(
                ": ".join([*map(str, fault["loc"]), fault["msg"]]) for fault in error.errors()
            )
            raise ToolError(f"bad arguments, so nothing was run: {faults}") from error
        return function_output(call.call_id, await self.run(arguments, call.call_id, emit))
