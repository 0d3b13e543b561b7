"""What outlives a compaction word for word, and what gives way when not all of it fits."""

from collections.abc import Iterable, Sequence
from itertools import takewhile

from skillkit.agent.compaction.clipping import clip_to_fit
from skillkit.agent.compaction.notes import is_note, left_out_note
from skillkit.agent.compaction.steps import Step, is_reply, joined, newest_within, split_steps
from skillkit.agent.compaction.used_skills import skills_used
from skillkit.agent.mentions import injected_name, skill_item
from skillkit.agent.prompt import is_context
from skillkit.agent.tokens import item_tokens, total_tokens
from skillkit.loader import Skills
from skillkit.loader.catalog import location
from skillkit.model.items import Item


class Survivors:
    """Sorts a conversation into the parts that are kept."""

    def __init__(
        self, history: Sequence[Item], *, context: Sequence[Item], skills: Skills, root: str
    ) -> None:
        own = _without(history, context)
        steps = split_steps(item for item in own if not _is_rewritten(item))
        requests = [step[0] for step in steps if not is_reply(step) and not is_note(step[0])]
        self._context = context
        self._root = root
        self._skills = skills_used(own, skills, root)
        self._earlier, self._latest = requests[:-1], requests[-1:]
        self._latest_is_new = bool(steps) and steps[-1] == self._latest
        self._plan = _last_plan(steps)
        answered = steps[:-1] if self._latest_is_new else steps
        self._replies = list(takewhile(is_reply, reversed(answered)))[::-1]
        self.has_past = bool(self._earlier) or any(step != self._latest for step in steps)
        """Whether there is anything to summarise."""

    @property
    def essential_tokens(self) -> int:
        """The size of what never gives way."""
        return total_tokens([*self._context, *self._latest, *self._plan])

    def around(self, memory: Sequence[Item], *, room: int, target: int) -> list[Item]:
        """The new conversation, in which `memory` stands for all that is dropped.

        Skills and earlier requests may fill `room`. The last replies, which `memory` covers, only
        take a share of what is left under `target`.
        """
        spent = self.essential_tokens + total_tokens(memory)
        skills = self._skills_within(room - spent)
        spent += total_tokens(skills)
        earlier = self._earlier_within(min(room - spent, room // 3))
        spent += total_tokens(earlier)
        replies = self._replies_within((min(room, target) - spent) // 4, memory, room - spent)
        plan = [] if _last_plan(split_steps(replies)) == self._plan else self._plan
        if plan and _last_plan(split_steps(replies)):  # A clipped copy must not supersede it.
            replies = []
        asked, new = ([], self._latest) if self._latest_is_new else (self._latest, [])
        # An endpoint may ignore whatever comes before its compaction item.
        *sealed, note = memory or [{}]
        notes = [note] if memory else []
        return [*sealed, *self._context, *skills, *earlier, *asked, *plan, *notes, *replies, *new]

    def _skills_within(self, budget: int) -> list[Item]:
        """The skills last used come first for room. The rest are named, to be read again."""
        whole = {location(each, self._root): skill_item(each, self._root) for each in self._skills}
        if total_tokens(whole.values()) <= max(budget, 0):
            return list(whole.values())
        budget -= item_tokens(left_out_note(whole))
        kept: list[Item] = []
        for path, item in reversed(list(whole.items())):
            if item_tokens(item) <= budget:
                budget -= item_tokens(item)
                kept.insert(0, whole.pop(path))
        return [left_out_note(whole), *kept]

    def _earlier_within(self, budget: int) -> list[Item]:
        """Long requests are cut first. Then the oldest go, but for the first, which set the task."""
        requests = split_steps(clip_to_fit(self._earlier, budget))
        first = newest_within(requests[:1], budget)
        return joined(first + newest_within(requests[1:], budget - total_tokens(joined(first))))

    def _replies_within(self, share: int, memory: Sequence[Item], room: int) -> list[Item]:
        if not self._replies:
            return []
        *older, last = self._replies
        if any(item in memory for item in last):
            # The endpoint compacted as it replied, so its item covers none of this step.
            return clip_to_fit([item for item in last if item not in memory], max(share, room // 2))
        older = [step for step in older if not any(map(is_compaction, step))]
        last = [item for item in last if not is_compaction(item)]
        return joined(newest_within([*older, clip_to_fit(last, share)], share))


def is_compaction(item: Item) -> bool:
    return bool(item["type"] == "compaction")


def _is_rewritten(item: Item) -> bool:
    return not is_note(item) and (is_context(item) or injected_name(item) is not None)


def _without(history: Sequence[Item], context: Iterable[Item]) -> list[Item]:
    """Worked examples are part of the context, but look like the conversation itself."""
    rest = list(history)
    for item in context:
        if item in rest:
            rest.remove(item)
    return rest


def _last_plan(steps: Sequence[Step]) -> Step:
    """The last `update_plan` call that succeeded, with its output."""
    for step in reversed(steps):
        outputs = {item.get("call_id"): item for item in step if "output" in item}
        for item in reversed(step):
            if item["type"] == "function_call" and item["name"] == "update_plan":
                output = outputs.get(item["call_id"])
                if output and not str(output["output"]).startswith("Error:"):
                    # With its `id`, OpenAI would demand the reasoning item that came with it.
                    call = {key: item[key] for key in ("type", "call_id", "name", "arguments")}
                    return [call, output]
    return []
