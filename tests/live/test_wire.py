"""What the built-in profiles believe about each server, checked against it."""

import pytest

from skillkit.errors import ContextOverflowError
from skillkit.model import Request, items
from tests.live import llamacpp

pytestmark = [pytest.mark.live, pytest.mark.anyio, pytest.mark.timeout(1200)]

QUESTION = items.user_message("What is 2 + 2? Answer with one number.")


def request(*history):
    return Request(instructions="Be brief.", tools=[], input=history, cache_key="wire")


async def ask(model, *history):
    return [streamed async for streamed in model.stream(request(*history))][-1]


async def test_a_developer_message_reaches_the_model(model):
    plain = await ask(model, QUESTION)
    briefed = await ask(model, items.developer_message("Use digits. " * 20), QUESTION)
    assert briefed.usage.input_tokens >= plain.usage.input_tokens + 40


async def test_a_thread_that_began_at_another_endpoint_is_accepted(model):
    native = {"type": "shell_call", "call_id": "a", "action": {"commands": ["ls"]}}
    image = {"type": "input_image", "image_url": "data:image/png;base64,AAAA"}
    reply = await ask(
        model,
        {"type": "compaction", "encrypted_content": "opaque"},
        items.user_message("Look around."),
        {"type": "reasoning", "summary": [], "encrypted_content": "opaque"},
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]},
        {"type": "web_search_call", "id": "ws", "status": "completed"},
        native,
        items.output_for(*items.tool_calls([native]), "refused"),
        items.function_call("b", "view_image", {"path": "a.png"}),
        {"type": "function_call_output", "call_id": "b", "output": [image]},
        QUESTION,
    )
    assert reply.usage.output_tokens > 0


async def test_there_is_no_compaction_route(model):
    assert await model.compact(request(QUESTION)) is None


@pytest.mark.parametrize("server", ["llamacpp"], indirect=True)
async def test_an_overflow_tells_the_window(model):
    with pytest.raises(ContextOverflowError) as caught:
        await ask(model, items.user_message("word " * 2 * llamacpp.WINDOW))
    assert caught.value.window == llamacpp.WINDOW
