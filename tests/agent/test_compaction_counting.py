"""How tokens are counted, and when a compaction is due."""

import json

import pytest

from skillkit.agent.compaction import tokens
from skillkit.errors import ContextOverflowError
from skillkit.model import Reply, Usage
from skillkit.model.items import user_message
from tests.support.compaction import (
    IMAGE,
    TASK,
    compacted,
    compactor,
    request,
    some_skills,
    step,
    work,
)
from tests.support.conversations import size
from tests.support.endpoint import shell

pytestmark = pytest.mark.anyio


@pytest.fixture
def skills(tmp_path):
    return some_skills(tmp_path)


def test_compaction_is_due_at_the_threshold_and_never_later_than_the_window_allows():
    short, long, full = (request(TASK, *work(count)) for count in (18, 24, 27))
    assert [compactor().is_due(each) for each in (short, long)] == [False, True]
    assert compactor(threshold=2000).is_due(short)
    assert compactor(threshold=99_000).is_due(full)
    assert [compactor(server=True).is_due(each) for each in (long, full)] == [False, True]


async def test_a_threshold_below_what_survives_does_not_compact_at_every_step():
    subject = compactor(threshold=1000)
    kept = await compacted(subject, user_message("word " * 1000), *work(5))
    assert not subject.is_due(request(*kept[1:], *work(1)))


@pytest.mark.parametrize("stated", [8000, None])
def test_an_overflow_teaches_the_window(stated):
    subject, refused = compactor(window=None), request(TASK, *work(90))
    assert not subject.is_due(refused)
    subject.overflowed(refused, ContextOverflowError("too long", window=stated))
    assert subject.window == stated
    assert subject.threshold == pytest.approx(0.8 * (stated or 0.9 * size(refused)), rel=0.01)


@pytest.mark.parametrize(("reported", "believed"), [(2, 2), (0, 1), (0.3, 1), (-1, 1), (500, 1)])
def test_reported_usage_raises_the_count_if_it_is_plausible(reported, believed):
    subject, sent = compactor(), request(TASK, *work(5))
    estimate = subject.tokens(sent)
    subject.observe(sent, Reply([], Usage(input_tokens=int(estimate * reported))))
    assert subject.tokens(sent) == estimate * believed


async def test_dense_output_does_not_cost_a_skill_its_place(skills):
    subject, first = compactor(skills=skills), request(TASK)
    dense = request(TASK, *step(shell("/skills/atlas/table"), "1 " * 2000))
    for sent, ratio in ((first, 1), (dense, 3)):
        subject.observe(sent, Reply([], Usage(input_tokens=subject.tokens(sent) * ratio)))
    assert "North is up." in str((await subject.compact(dense, "threshold")).items)


def test_an_image_is_not_counted_by_the_length_of_its_file():
    assert tokens.item_tokens(user_message("See.", [IMAGE])) < 2000


def test_each_item_is_measured_once(monkeypatch):
    counter, history, measured = tokens.TokenCounter(), work(50), []
    monkeypatch.setattr(tokens, "item_tokens", lambda item: measured.append(json.dumps(item)) or 1)
    counts = [counter.count(request(*history[:length])) for length in range(101)]
    assert len(measured) == len(set(measured)) == 101
    assert counter.count(request(*history[50:])) == counts[50]
