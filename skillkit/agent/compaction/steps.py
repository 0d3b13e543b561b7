"""Splits a conversation into steps that are kept or dropped whole, so no call loses its output."""

from collections.abc import Iterable, Sequence
from itertools import chain

from skillkit.agent.compaction.tokens import total_tokens
from skillkit.model.items import Item

Step = list[Item]
"""One message to the model, or one reply of the model with the outputs of its calls."""


def split_steps(items: Iterable[Item]) -> list[Step]:
    steps: list[Step] = []
    for item in items:
        if steps and _continues(steps[-1][-1], item):
            steps[-1].append(item)
        else:
            steps.append([item])
    return steps


def joined(steps: Iterable[Step]) -> list[Item]:
    return list(chain.from_iterable(steps))


def newest_within(steps: Sequence[Step], budget: int) -> list[Step]:
    kept = []
    for step in reversed(steps):
        budget -= total_tokens(step)
        if budget < 0:
            break
        kept.append(step)
    return kept[::-1]


def is_reply(step: Step) -> bool:
    return not _is_to_model(step[0])


def _is_to_model(item: Item) -> bool:
    return item.get("role") in ("user", "developer", "system")


def _continues(last: Item, item: Item) -> bool:
    if _is_to_model(last) or _is_to_model(item):
        return False
    return _is_output(item) or not _is_output(last)


def _is_output(item: Item) -> bool:
    return str(item["type"]).endswith("_call_output")
