"""Convert a server's result to the form and the size that the model is given."""

import base64
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from mcp import types

from skillkit.model.items import Item, function_output, image_part
from skillkit.tools.excerpt import Excerpt
from skillkit.tools.images.formats import data_url
from skillkit.tools.shell.jobs import OUTPUT_LIMIT

MAX_IMAGES = 4


@dataclass(frozen=True)
class McpResult:
    text: str
    image_urls: Sequence[str] = ()
    failed: bool = False

    @classmethod
    def of(cls, result: types.CallToolResult) -> Self:
        images: list[str] = []
        lines = [_describe(block, images) for block in result.content]
        # Servers are asked to repeat structured content as text, and the model needs it once.
        has_text = any(block.type == "text" and block.text for block in result.content)
        if result.structured_content is not None and not has_text:
            lines.append(json.dumps(result.structured_content, ensure_ascii=False))
        text = "\n".join(filter(None, lines)) or "(no output)"
        return cls(_cut(text), images, result.is_error)

    @classmethod
    def failure(cls, reason: str) -> Self:
        return cls(_cut(reason), failed=True)

    def item(self, call_id: str) -> Item:
        text = f"Error: {self.text}" if self.failed else self.text
        item = function_output(call_id, text)
        if self.image_urls:
            images = map(image_part, self.image_urls)
            item["output"] = [{"type": "input_text", "text": text}, *images]
        return item


def _describe(block: types.ContentBlock, images: list[str]) -> str:
    """Return the text for `block`, and add it to `images` if it is one that can be shown."""
    match block:
        case types.TextContent():
            return block.text
        case types.ImageContent():
            return _attach(block.data, images)
        case types.ResourceLink():
            return f"[link: {block.name} <{block.uri}>] {block.description or ''}".rstrip()
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return f"[resource: {resource.uri}]\n{resource.text}"
        case types.EmbeddedResource(resource=types.BlobResourceContents() as binary):
            is_image = (binary.mime_type or "").startswith("image/")
            content = _attach(binary.blob, images) if is_image else "[binary content left out]"
            return f"[resource: {binary.uri}]\n{content}"
        case _:
            return f"[{block.type} left out]"


def _attach(encoded: str, images: list[str]) -> str:
    if len(images) == MAX_IMAGES:
        return f"[image left out: a result shows at most {MAX_IMAGES}]"
    try:
        data = base64.b64decode(encoded)
    except ValueError:
        return "[image left out: it is not base64]"
    try:
        images.append(data_url(data))
    except ValueError as fault:
        return f"[image left out: it {fault}]"
    return f"[image {len(images)}]"


def _cut(text: str) -> str:
    excerpt = Excerpt(OUTPUT_LIMIT)
    excerpt.add(text)
    return excerpt.within(OUTPUT_LIMIT, "ask for less to see them")
