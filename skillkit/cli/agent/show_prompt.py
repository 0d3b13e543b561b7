"""Prints a request part by part, with the size of each, for `run --show-prompt`."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from skillkit.agent import open_agent
from skillkit.agent.compaction.tokens import IMAGE_TOKENS
from skillkit.agent.prompt import sections
from skillkit.agent.prompt.attachments import injected_name
from skillkit.agent.session import SessionPlan
from skillkit.agent.threads import Threads
from skillkit.cli import output
from skillkit.model import Request, ScriptedModel, items
from skillkit.model.items import Item
from skillkit.text import estimate_tokens


@dataclass(frozen=True)
class _Part:
    name: str
    role: str | None
    text: str
    tokens: int


async def first_request(plan: SessionPlan, prompt: str | None, images: Sequence[Path]) -> Request:
    """Return what `run` would send first. No model is needed, and no thread is made or changed."""
    with Threads() as threads:
        thread = threads.open(plan.thread_id) if plan.thread_id else None
        async with open_agent(
            ScriptedModel(lambda _: []),
            skills=plan.skills,
            workspace=plan.workspace,
            container=replace(plan.container, state=thread.folder if thread else None),
            options=plan.agent,
            history=thread.history.unsaved_copy() if thread else None,
        ) as agent:
            output.warn_all([*plan.warnings, *agent.warnings])
            agent.history.add(agent.prompt_source.opening(prompt, images, agent.history.items))
            return agent.history.request()


def print_prompt(request: Request, as_json: bool) -> None:
    parts = list(_parts(request))
    total = sum(part.tokens for part in parts)
    if as_json:
        output.print_json(
            {
                "instructions": request.instructions,
                "tools": list(request.tools),
                "input": list(request.input),
                "parts": [asdict(part) for part in parts],
                "tokens": total,
            }
        )
        return
    for part in parts:
        role = f" ({part.role})" if part.role else ""
        output.result(f"{part.name}{role}: about {output.count(part.tokens, 'token')}", bold=True)
        # Indented, so that no text can pass for a heading.
        for line in part.text.strip().splitlines():
            output.result(f"    {line}".rstrip())
        output.result()
    rows = [(part.name, part.role or "", f"{part.tokens:,}") for part in parts]
    output.print_table(("PART", "ROLE", "TOKENS"), [*rows, ("total, estimated", "", f"{total:,}")])


def _parts(request: Request) -> Iterator[_Part]:
    yield _text_part("instructions", None, request.instructions)
    for tool in request.tools:
        yield _text_part(f"tool {tool.get('name', tool['type'])}", None, _json(tool))
    for item in request.input:
        yield from _item_parts(item)


def _item_parts(item: Item) -> Iterator[_Part]:
    """Yield an item's parts. A resumed thread also holds calls, outputs and unknown items."""
    role = item.get("role")
    if found := sections.found_in(item):
        for tag, content in zip(found, item["content"], strict=False):
            yield _text_part(tag, role, content["text"])
    elif item["type"] == "message":
        skill = injected_name(item)
        yield _text_part(f"skill {skill}" if skill else "message", role, items.text_of(item))
        yield from _image_parts(item["content"], role)
    elif item["type"] == "function_call_output" and isinstance(item["output"], list):
        text = "".join(content.get("text", "") for content in item["output"])
        yield _text_part(item["type"], role, text)
        yield from _image_parts(item["output"], role)
    else:
        yield _text_part(item["type"], role, _json(item))


def _image_parts(contents: str | list[Item], role: str | None) -> Iterator[_Part]:
    for content in () if isinstance(contents, str) else contents:
        if content["type"] == "input_image":
            kind, _, data = content.get("image_url", "").removeprefix("data:").partition(";base64,")
            size = output.count(len(data.rstrip("=")) * 3 // 4, "byte")
            yield _Part("image", role, f"{kind}, {size}", IMAGE_TOKENS)


def _text_part(name: str, role: str | None, text: str) -> _Part:
    return _Part(name, role, text, estimate_tokens(text))


def _json(value: Mapping[str, Any]) -> str:
    return json.dumps(value, ensure_ascii=False)
