"""Summaries by a scripted model, and compaction by the endpoint."""

from dataclasses import replace

import pytest

from skillkit.agent.compaction import is_note
from skillkit.agent.prompt.attachments import skill_item
from skillkit.errors import ContextOverflowError, ModelError
from skillkit.model import items
from tests.support.compaction import (
    CONTEXT,
    IMAGE,
    ROOT,
    SEALED,
    TASK,
    Summarising,
    compacted,
    compactor,
    request,
    some_skills,
    step,
    work,
)
from tests.support.conversations import asks_for_summary, assert_paired, size
from tests.support.endpoint import say, shell

pytestmark = pytest.mark.anyio


@pytest.fixture
def skills(tmp_path):
    return some_skills(tmp_path)


async def test_the_request_for_a_summary_extends_the_conversation():
    model, old = Summarising(), request(TASK, *work(20))
    await compactor(model).compact(old, "request")
    (asked,) = model.requests
    assert replace(asked, input=asked.input[:-1]) == old
    assert asks_for_summary(asked)


@pytest.mark.parametrize(
    "huge",
    [
        step(shell("cat log"), "start " + "é" * 1_000_000 + " end"),
        step(shell("start " + "y" * 100_000 + " end")),
        step(shell("start"), [{"type": "input_image", "image_url": IMAGE}] * 9),
        [shell("start") | {"call_id": f"c{n}"} for n in range(300)]
        + [items.function_output(f"c{n}", "ok") for n in range(300)],
        [{"type": "reasoning", "encrypted_content": "z" * 90_000}, *step(shell("start"))],
    ],
    ids=["output", "command", "images", "calls", "reasoning"],
)
async def test_one_huge_step_breaks_nothing(huge):
    model = Summarising()
    kept = await compacted(compactor(model), TASK, *work(5), *huge)
    assert "start" in str(model.requests[-1].input)
    for sent in (*model.requests, request(*kept)):
        assert size(sent) < 4000
        assert_paired(sent.input)


async def test_a_conversation_of_many_windows_is_read_in_parts():
    model = Summarising(lambda _: [say(f"notes {len(model.requests)}.")])
    kept = await compacted(compactor(model), TASK, *work(150))
    assert all(f'echo {number}"' in str(model.requests) for number in range(150))
    for number, sent in enumerate(model.requests[1:], start=1):
        assert f"notes {number}." in items.text_of(sent.input[0])
        assert size(sent) < 4000
    assert f"notes {len(model.requests)}." in str(kept)


async def test_a_summary_request_that_overflows_is_made_smaller():
    def strict(sent):
        if size(sent) > 1500:
            raise ContextOverflowError("too long")
        return [say("Seven so far.")]

    assert "Seven so far." in str(await compacted(compactor(Summarising(strict)), TASK, *work(20)))


async def test_a_model_that_goes_on_working_is_asked_again_without_tools():
    model = Summarising(lambda sent: [say("Next."), shell("ls")] if sent.tools else [say("Seven.")])
    assert "Seven." in str(await compacted(compactor(model), TASK, *work(20)))


async def test_no_summary_is_an_error():
    with pytest.raises(ModelError, match="wrote no summary"):
        await compacted(compactor(Summarising(lambda _: [say(" ")])), TASK, *work(20))


async def test_the_endpoints_compaction_is_passed_on_whole(skills):
    kept = [TASK, say("I began with the marsh."), SEALED, say("Seven so far.")]
    model = Summarising(compacted=kept)
    subject = compactor(model, skills, server=True)
    old = request(TASK, *step(shell("cat /skills/pdf/SKILL.md")), *work(20))
    assert subject.prepare(old).compact_threshold == 3200
    shortened = await subject.compact(old, "request")
    assert shortened.items[:-1] == [*kept, *CONTEXT, skill_item(skills.get("pdf"), ROOT)]
    assert (shortened.report.method, shortened.report.usage.input_tokens) == ("server", 9)
    assert not model.requests


@pytest.mark.parametrize(
    "answer", [None, ModelError("no"), [TASK], [SEALED | {"encrypted_content": "z" * 20_000}]]
)
async def test_a_summary_is_written_where_the_endpoint_fails_to_compact(answer):
    model = Summarising(compacted=answer)
    kept = await compacted(compactor(model, server=True), TASK, *work(20))
    assert len(model.compactions) == 1
    assert "Seven so far." in str(kept)
    assert "compaction" not in [item["type"] for item in kept]


@pytest.mark.parametrize("position", [0, 1])
async def test_the_reply_that_brought_a_compaction_item_is_kept(position):
    model, last = Summarising(), step(shell("ls"), "new " * 500)
    reply = [*last[:position], SEALED, *last[position:]]
    older = SEALED | {"id": "cmp_0"}
    kept = await compacted(compactor(model), older, TASK, *work(20), *reply, cause="server")
    assert [item for item in kept if not is_note(item)] == [SEALED, *CONTEXT, TASK, *last]
    assert not model.requests
