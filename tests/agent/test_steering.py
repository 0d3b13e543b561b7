"""Messages that the user sends while a turn runs."""

from itertools import pairwise

import pytest

import skillkit
from skillkit.agent import AgentOptions, History, RunLimits, events, open_agent
from skillkit.model import items
from tests.agent.test_loop import playing
from tests.support import needs
from tests.support.endpoint import say, shell
from tests.support.skills import make_skill

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def bubblewrap(monkeypatch):
    needs.program("bwrap")
    monkeypatch.setenv("SKILLKIT_SANDBOX", "bubblewrap")


async def steered(agent, at, *texts):
    """Take a turn, and send `texts` at its first event of the type `at`."""
    seen = []
    async for event in agent.run("go"):
        if isinstance(event, at) and not any(isinstance(each, at) for each in seen):
            for text in texts:
                agent.steer(text)
        seen.append(event)
    return seen


async def test_a_message_follows_the_outputs_is_saved_and_survives_compaction(tmp_path):
    requests, entries = [], []
    model = playing([shell("echo a"), shell("echo b")], requests=requests)
    skills = skillkit.load(make_skill(tmp_path, body="The word is heron.\n"))
    history = History(record=entries.append)
    async with open_agent(model, workspace=tmp_path, skills=skills, history=history) as agent:
        seen = await steered(agent, events.CommandStarted, "use $greeter", " ", "briefly")
        *_, first, second, message, skill = requests[1].input
        assert first["type"] == second["type"] == "function_call_output"
        assert message == items.user_message("use $greeter\n\nbriefly")
        assert "heron" in items.text_of(skill)
        assert events.UserMessageAdded(text="use $greeter\n\nbriefly") in seen
        for old, new in pairwise(requests):
            assert new.input[: len(old.input)] == old.input
        assert message in History(entries).items
        assert [event async for event in agent.compact()]
        assert {"go", items.text_of(message)} <= set(map(items.text_of, agent.history.items))


async def test_a_message_during_the_last_reply_makes_the_turn_go_on(tmp_path):
    async with open_agent(playing([say("Red.")], [say("Blue.")]), workspace=tmp_path) as agent:
        ended = (await steered(agent, events.ModelReplied, "no, blue"))[-1]
    assert (ended.reason, ended.answer, ended.steps) == ("answered", "Blue.", 2)
    assert list(map(items.text_of, agent.history.items[-3:])) == ["Red.", "no, blue", "Blue."]


async def test_a_message_that_a_limit_keeps_out_opens_the_next_turn(tmp_path):
    options = AgentOptions(limits=RunLimits(steps=1))
    async with open_agent(playing([say("Red.")]), workspace=tmp_path, options=options) as agent:
        assert (await steered(agent, events.ModelReplied, "no, blue"))[-1].reason == "step_limit"
        assert [event async for event in agent.run()][-1].answer == "Done."
        agent.steer("never mind")
        assert (agent.take_queued(), agent.queued) == (("never mind",), ())
    assert list(map(items.text_of, agent.history.items[-2:])) == ["no, blue", "Done."]
