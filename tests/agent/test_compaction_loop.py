"""Compaction in the running loop, with a scripted model and a real sandbox."""

import pytest

import skillkit
from skillkit.agent import AgentOptions, events, open_agent
from skillkit.errors import ContextOverflowError, ModelError
from skillkit.model import ResponsesModel, ScriptedModel
from tests.support import needs
from tests.support.conversations import asks_for_summary, assert_paired, size
from tests.support.endpoint import USAGE, ScriptedEndpoint, as_json, call, outputs, say, shell
from tests.support.skills import make_skill

pytestmark = pytest.mark.anyio

RULE = "Always count the herons twice."
READ_SKILL = "cat /skills/greeter/SKILL.md"
SEALED = {"type": "compaction", "id": "cmp_1", "encrypted_content": "opaque"}


@pytest.fixture
def start(tmp_path):
    needs.program("bwrap")
    (tmp_path / "work").mkdir()
    skills = skillkit.load(make_skill(tmp_path, body=f"{RULE}\n"))
    return lambda model, **options: open_agent(
        model, skills=skills, workspace=tmp_path / "work", options=AgentOptions(**options)
    )


def long_task(steps, requests, *, refuses_over=None):
    def replies():
        yield [shell(READ_SKILL)]
        yield [call("update_plan", plan=[{"step": "Survey every lake", "status": "in_progress"}])]
        for number in range(steps - 3):
            lines = 5000 if number % 100 == 50 else 40
            yield [shell(f"echo {number} >> log; seq {lines}")]
        yield [say("Done.")]

    remaining = replies()

    def script(request):
        if refuses_over and size(request) > refuses_over:
            raise ContextOverflowError("too long", window=refuses_over)
        requests.append(request)
        return [say("Some lakes are done.")] if asks_for_summary(request) else next(remaining)

    return ScriptedModel(script)


def compactions(seen):
    return [event for event in seen if isinstance(event, events.Compacted)]


async def test_a_thousand_steps_in_a_small_window(start, tmp_path):
    requests = []
    async with start(long_task(1000, requests), context_window=4096) as agent:
        seen = [event async for event in agent.run("Survey the county.")]
    assert (seen[-1].reason, seen[-1].steps) == ("answered", 1000)
    assert 20 < len(compactions(seen)) < 200
    assert max(map(size, requests)) < 4096
    for request in requests:
        assert_paired(request.input)
    last = str(requests[-1].input)
    assert READ_SKILL not in last
    assert [last.count(kept) for kept in (RULE, "Survey the county.", "Survey every")] == [1, 1, 1]
    assert (tmp_path / "work/log").read_text().split() == [str(n) for n in range(997)]


async def test_an_overflow_compacts_and_is_not_met_again(start):
    async with start(long_task(100, [], refuses_over=4096)) as agent:
        seen = [event async for event in agent.run("Survey the county.")]
    first, *later = (each.cause for each in seen if isinstance(each, events.CompactionStarted))
    assert (first, set(later), seen[-1].answer) == ("overflow", {"threshold"}, "Done.")


async def test_a_failed_compaction_leaves_the_conversation_as_it_was(start):
    model = ScriptedModel(lambda request: [] if asks_for_summary(request) else [say("Hello.")])
    async with start(model) as agent:
        [event async for event in agent.run("Hello?")]
        before = list(agent.history.items)
        with pytest.raises(ModelError, match="no summary"):
            [event async for event in agent.compact()]
        assert agent.history.items == before


async def test_both_of_the_endpoints_routes_keep_the_skill(start):
    newer = SEALED | {"id": "cmp_2"}
    with ScriptedEndpoint() as endpoint:
        endpoint.script([shell(READ_SKILL)], [SEALED, shell("echo after")], [say("Done.")])
        endpoint.routes["/v1/responses/compact"] = as_json({"output": [newer], "usage": USAGE})
        async with (
            ResponsesModel("scripted", base_url=endpoint.url) as model,
            start(model, context_window=10_000, server_compaction=True) as agent,
        ):
            seen = [event async for event in agent.run("Survey the county.")]
            seen += [event async for event in agent.compact()]
            seen += [event async for event in agent.run("And the next.")]
    assert [each.method for each in compactions(seen)] == ["server", "server"]
    first, _, third, fourth = endpoint.requests
    assert first["context_management"] == [{"type": "compaction", "compact_threshold": 8000}]
    assert outputs(third["input"]) == ["Exit code: 0\nafter\n"]
    for request, sealed in ((third, SEALED), (fourth, newer)):
        assert request["input"][0] == sealed
        assert [str(request).count(kept) for kept in (RULE, "the county", "opaque")] == [1, 1, 1]
