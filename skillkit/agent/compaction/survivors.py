"""What outlives a compaction word for word, and what gives way when not all of it fits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile

from skillkit.agent.compaction.clipping import clip_to_fit
from skillkit.agent.compaction.notes import is_note, left_out_note
from skillkit.agent.compaction.steps import (
    Step,
    is_reply,
    is_to_model,
    joined,
    newest_within,
    split_steps,
)
from skillkit.agent.compaction.tokens import item_tokens, total_tokens
from skillkit.agent.compaction.used_skills import skills_used
from skillkit.agent.prompt import is_context, sections
from skillkit.agent.prompt.attachments import skill_item
from skillkit.loader import Skills
from skillkit.loader.catalog import location
from skillkit.model.items import Item, text_of


@dataclass(frozen=True, kw_only=True)
class Memory:
    """What stands for the part of a conversation that is dropped."""

    note: Item
    sealed: Sequence[Item] = ()
    """The endpoint's own items, whole and in its order, if it did the compacting."""
    covers_last_reply: bool = True
    """False where the endpoint compacted before it wrote that reply."""

    @property
    def tokens(self) -> int:
        return total_tokens([self.note, *self.sealed])


class Survivors:
    """Sorts a conversation into the parts that are kept."""

    def __init__(
        self, history: Sequence[Item], *, context: Sequence[Item], skills: Skills, root: str
    ) -> None:
        own = _without(history, context)
        steps = split_steps(item for item in own if not is_context(item))
        requests = [step[0] for step in steps if not is_reply(step) and not is_note(step[0])]
        self._context = context
        self._root = root
        self._skills = skills_used(own, skills, root)
        self._earlier, self._latest = requests[:-1], requests[-1:]
        self._latest_is_new = bool(steps) and steps[-1] == self._latest
        self._plan = _last_plan(steps)
        answered = steps[:-1] if self._latest_is_new else steps
        self._replies = list(takewhile(is_reply, reversed(answered)))[::-1]
        self.has_past = len(steps) > len(self._latest)
        """Whether there is anything to summarise."""

    @property
    def essential_tokens(self) -> int:
        """The size of what never gives way."""
        return total_tokens([*self._context, *self._latest, *self._plan])

    def around(self, memory: Memory | None, *, room: int, target: int) -> list[Item]:
        """The new conversation.

        Skills and earlier requests may fill `room`. The last replies take only a share of what
        is left under `target`.
        """
        spent = self.essential_tokens + (memory.tokens if memory else 0)
        skills = self._skills_within(room - spent)
        spent += total_tokens(skills)
        if memory is None:
            return [*self._context, *skills, *self._latest]
        earlier = self._earlier_within(min(room - spent, room // 3))
        spent += total_tokens(earlier)
        if not memory.covers_last_reply:
            replies = clip_to_fit(joined(self._replies[-1:]), room - spent)
        elif memory.sealed:
            replies = []
        else:
            replies = self._replies_within((min(room, target) - spent) // 4)
        replies = _without_compactions(replies)
        plan = [] if _last_plan(split_steps(replies)) else self._plan
        asked, new = ([], self._latest) if self._latest_is_new else (self._latest, [])
        messages = _beyond(memory.sealed, [*self._context, *skills, *earlier, *asked])
        return [*memory.sealed, *messages, *plan, memory.note, *replies, *new]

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
        """Long requests are cut first. Then the oldest go, except the one that set the task."""
        requests = split_steps(clip_to_fit(self._earlier, budget))
        first = newest_within(requests[:1], budget)
        return joined(first + newest_within(requests[1:], budget - total_tokens(joined(first))))

    def _replies_within(self, budget: int) -> list[Item]:
        """The model has not yet acted on the last outputs, so part of them beats none."""
        last = clip_to_fit(joined(self._replies[-1:]), budget)
        return joined(newest_within([*self._replies[:-1], last], budget))


def is_compaction(item: Item) -> bool:
    return bool(item["type"] == "compaction")


def is_half_compacted(history: Sequence[Item]) -> bool:
    """Whether the endpoint compacted, and the turn stopped before the survivors were put back."""
    return any(map(is_compaction, takewhile(lambda item: not is_note(item), reversed(history))))


def _beyond(sealed: Sequence[Item], messages: Iterable[Item]) -> list[Item]:
    """Return those of `messages` that the endpoint did not keep among its own items."""
    kept = {text_of(item) for item in sealed if is_to_model(item)}
    said = sections.last_said(sealed)
    return [
        item
        for item in messages
        if text_of(item) not in kept or not sections.found_in(item).items() <= said.items()
    ]


def _without_compactions(replies: Iterable[Item]) -> list[Item]:
    kept = [item for item in replies if not is_compaction(item)]
    while kept and kept[-1]["type"] == "reasoning":  # OpenAI refuses one that leads to nothing.
        kept.pop()
    return kept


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
