"""Defines what the loop asks of a model, and what it gets back."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from operator import add
from typing import Any, Protocol, runtime_checkable

from skillkit.model.items import Item


@dataclass(frozen=True, kw_only=True)
class Request:
    """A request. It holds the whole conversation, so the endpoint need remember nothing."""

    instructions: str
    tools: Sequence[Mapping[str, Any]]
    input: Sequence[Item]
    cache_key: str
    compact_threshold: int | None = None
    """Past this many tokens, the endpoint may put a `compaction` item in its reply."""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """More fields for the request's body, such as `temperature`, in the Responses API's terms."""


@dataclass(frozen=True, kw_only=True)
class Usage:
    input_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def cached_share(self) -> float:
        """The share of the input tokens that came from the endpoint's cache."""
        return self.cached_tokens / self.input_tokens if self.input_tokens else 0

    def __add__(self, other: "Usage") -> "Usage":
        sums = map(add, vars(self).values(), vars(other).values())
        return Usage(**dict(zip(vars(self), sums, strict=True)))


@dataclass(frozen=True)
class TextDelta:
    """More of what the model is saying."""

    text: str
    phase: str | None = None
    """This is "commentary" for what the model says on the way to an answer, if that is marked."""
    index: int = 0
    """Which of the reply's messages this is part of. The later ones begin with a blank line."""


@dataclass(frozen=True)
class ReasoningDelta:
    """More of the model's summary of its reasoning."""

    text: str


@dataclass(frozen=True)
class Retrying:
    """The request failed and is sent again in `seconds`. The deltas before this are void."""

    attempt: int
    """This is 1 for the first retry."""
    seconds: float
    reason: str


@dataclass(frozen=True)
class Reply:
    items: Sequence[Item]
    usage: Usage


StreamEvent = TextDelta | ReasoningDelta | Retrying | Reply


class Model(Protocol):
    @property
    def name(self) -> str: ...

    def stream(self, request: Request) -> AsyncGenerator[StreamEvent, None]:
        """Yield deltas and then exactly one `Reply`, or raise a `SkillkitError`."""
        ...

    async def compact(self, request: Request) -> Reply | None:
        """Return items that stand for the whole input, or None if the endpoint cannot make them."""
        ...


@runtime_checkable
class SupportsContextWindow(Protocol):
    """A model that can find out how many tokens it takes."""

    async def context_window(self) -> int | None: ...


async def complete(model: Model, request: Request) -> Reply:
    """Return the model's reply, for a caller that has no use for the deltas."""
    async with aclosing(model.stream(request)) as stream:
        (reply,) = [event async for event in stream if isinstance(event, Reply)]
    return reply
