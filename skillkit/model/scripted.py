"""Provides a stand-in for a model, for demonstrations and tests. It is always named "scripted"."""

from collections.abc import AsyncGenerator, Callable, Sequence

from skillkit.model.items import Item, text_of
from skillkit.model.protocol import Reply, Request, StreamEvent, TextDelta, Usage

Script = Callable[[Request], Sequence[Item]]


class ScriptedModel:
    """Answers each request with whatever `script` makes of it, and uses no tokens."""

    name = "scripted"

    def __init__(self, script: Script) -> None:
        self._script = script

    async def stream(self, request: Request) -> AsyncGenerator[StreamEvent, None]:
        items = self._script(request)
        for text in filter(None, map(text_of, items)):
            yield TextDelta(text)
        yield Reply(items, Usage())

    async def compact(self, request: Request) -> Reply | None:
        return None
