"""The `llamacpp` profile's requests, put through real models' own chat templates.

The small model cannot write in those models' formats. So llama.cpp reads each request in full and
writes one token, and a script supplies the reply.
"""

from dataclasses import replace

import pytest

from skillkit.agent import AgentOptions, ContainerOptions, RunLimits, events, open_agent
from skillkit.model import Reply, Usage, items
from skillkit.model.failures import CutShortError
from tests.live import llamacpp, templates, weights
from tests.live.conftest import MODEL, SANDBOX, Server

pytestmark = [pytest.mark.live, pytest.mark.anyio, pytest.mark.timeout(1200)]

ANSWER = [items.assistant_message("Done.")]


@pytest.fixture(scope="module", params=templates.SOURCES)
def server(request, tmp_path_factory):
    home, template = tmp_path_factory.mktemp(request.param), templates.template_file(request.param)
    with llamacpp.serve(home, weights.gguf_file(), MODEL, template=template) as url:
        yield Server("llamacpp", f"{url}/v1")


class ServerCheckedModel:
    """Gives the next of `replies`, once the real server has accepted the request."""

    name = MODEL

    def __init__(self, real, *replies):
        self._real = real
        self._replies = iter(replies)
        self.prompt_tokens = []

    async def stream(self, request):
        brief = replace(request, parameters={"max_output_tokens": 1})
        try:
            *_, ended = [streamed async for streamed in self._real.stream(brief)]
        except CutShortError as cut:
            ended = cut
        self.prompt_tokens.append(ended.usage.input_tokens)
        yield Reply(next(self._replies), Usage())


def calls(*words):
    """A reply that echoes each word at once, with IDs as long as llama.cpp's own."""
    echoes = (
        items.function_call(w.ljust(32, "0"), "shell", {"command": f"echo {w}"}) for w in words
    )
    return [items.assistant_message("I will look."), *echoes]


def open_thread(model, history=None, *, steps=2):
    # Short instructions, because reading the prompt takes most of the time.
    options = AgentOptions(instructions="Be brief.", limits=RunLimits(steps=steps))
    container = ContainerOptions(backend=SANDBOX)
    return open_agent(model, container=container, options=options, history=history)


async def last(stream):
    return [event async for event in stream][-1]


async def test_later_turns_a_resume_and_a_summary_are_accepted(model):
    checked = ServerCheckedModel(model, *[ANSWER] * 5)
    async with open_thread(checked) as agent:
        await last(agent.run("Hello."))
        await last(agent.run("Again."))
    async with open_thread(checked, agent.history.unsaved_copy()) as agent:
        await last(agent.run("I am back."))
        assert (await last(agent.compact())).method == "summary"
        await last(agent.run("Go on."))

    first, second, resumed, summary, compacted = checked.prompt_tokens
    assert 0 < first < second < resumed < summary
    assert compacted > first


async def test_whatever_follows_a_tool_result_is_accepted(model):
    checked = ServerCheckedModel(
        model, calls("a", "b"), calls("c"), calls("d"), calls("e"), ANSWER, ANSWER
    )
    async with open_thread(checked, steps=3) as agent:
        async for event in agent.run("Look around."):
            if isinstance(event, events.CommandFinished) and event.command == "echo c":
                agent.steer("Be quick.")
        assert event.reason == "step_limit"
    async with open_thread(checked, agent.history.unsaved_copy(), steps=1) as agent:
        await last(agent.run("I am back."))
        assert (await last(agent.compact())).method == "summary"
        await last(agent.run())

    first, parallel, steered, resumed, summary, compacted = checked.prompt_tokens
    assert 0 < first < steered < resumed < summary
    assert min(parallel, compacted) > 0
