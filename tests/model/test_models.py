"""What every `Model` must do."""

import pytest

from skillkit.model import Reply, Request, ResponsesModel, ScriptedModel, TextDelta, items
from tests.support.endpoint import say, shell

pytestmark = pytest.mark.anyio

REQUEST = Request(instructions="", tools=[], input=[items.user_message("hi")], cache_key="key")
OUTPUT = [{"type": "reasoning", "new_field": [1]}, say("Looking."), shell("ls")]


@pytest.fixture(params=["responses", "scripted"])
async def model(request, endpoint):
    if request.param == "scripted":
        yield ScriptedModel(lambda _: OUTPUT)
    else:
        endpoint.script(OUTPUT)
        async with ResponsesModel("scripted", base_url=endpoint.url) as model:
            yield model


async def test_streams_text_and_then_one_reply_with_the_items_untouched(model):
    *deltas, reply = [streamed async for streamed in model.stream(REQUEST)]
    assert deltas == [TextDelta("Looking.")]
    assert isinstance(reply, Reply)
    assert list(reply.items) == OUTPUT


async def test_can_be_asked_again_after_a_stream_is_dropped(model):
    stream = model.stream(REQUEST)
    await anext(stream)
    await stream.aclose()
    assert len([streamed async for streamed in model.stream(REQUEST)]) == 2
