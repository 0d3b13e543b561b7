"""Declare the endpoint's own web search, which the endpoint carries out."""

from collections.abc import Mapping
from typing import Any

from skillkit.model.items import Item, ToolCall
from skillkit.tools.protocol import Emit, ToolError


class WebSearchTool:
    name = "web_search"

    @property
    def definition(self) -> Mapping[str, Any]:
        return {"type": "web_search"}

    async def call(self, call: ToolCall, emit: Emit) -> Item:
        """Refuse a call, which comes only if the endpoint took the declaration for a function."""
        raise ToolError("this endpoint cannot search the web; go on without it")
