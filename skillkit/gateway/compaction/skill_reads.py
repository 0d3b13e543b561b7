"""Keeps the instructions of skills whose files the gateway does not have.

They are on the client's machine, or their container is gone, so the conversation has the only copy.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from skillkit.agent.compaction import CompactionResult, Compactor, is_note
from skillkit.agent.compaction.steps import Step, joined, newest_within
from skillkit.agent.events import CompactionCause
from skillkit.agent.prompt.attachments import injected_name
from skillkit.model import Request
from skillkit.model.items import Item


class SkillKeepingCompactor(Compactor):
    async def compact(self, request: Request, cause: CompactionCause) -> CompactionResult:
        budget = self.threshold // 4
        shortened = await super().compact(request, cause)
        kept = with_skill_reads(shortened.items, request.input, budget=budget)
        return replace(shortened, items=kept)


def with_skill_reads(kept: Sequence[Item], history: Sequence[Item], *, budget: int) -> list[Item]:
    """Return `kept` with each SKILL.md as `history` last showed it, the newest first to fit."""
    latest: dict[str, Step] = {}
    for subject, read in _skill_reads(history):
        latest.pop(subject, None)
        latest[subject] = read
    reads = joined(newest_within(list(latest.values()), budget))
    calls = {item["call_id"] for item in reads if "call_id" in item}
    rest = [item for item in kept if item.get("call_id") not in calls]
    place = max((index for index, item in enumerate(rest) if is_note(item)), default=0)
    return [*rest[:place], *reads, *rest[place:]]


def _skill_reads(history: Sequence[Item]) -> Iterator[tuple[str, Step]]:
    calls: dict[str, Item] = {}
    for item in history:
        if name := injected_name(item):
            yield name, [item]
        elif item["type"] == "shell_call" and "skill.md" in _script(item).lower():
            calls[item["call_id"]] = item
        elif item["type"] == "shell_call_output":
            call = calls.pop(item["call_id"], None)
            if call and any(result["stdout"] for result in item["output"]):
                yield _script(call), [call, item]


def _script(call: Item) -> str:
    return "\n".join(call["action"]["commands"])
