"""Chooses what a compaction keeps word for word, and what it drops when not all of that fits."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from skillkit.agent.compaction.clipping import clip_to_fit
from skillkit.agent.compaction.notes import is_note, left_out_note, left_out_paths
from skillkit.agent.compaction.steps import Step, is_reply, joined, newest_within, split_steps
from skillkit.agent.compaction.tokens import item_tokens, total_tokens
from skillkit.agent.prompt import is_context, sections
from skillkit.agent.prompt.attachments import injected_name, skill_item
from skillkit.loader import LoadedSkill, Skills
from skillkit.loader.catalog import location
from skillkit.model.items import Item, parse_arguments, text_of

_NAME = r"[\w.-]+"
_BEFORE_SKILL_FILE = re.compile(rf"(?<![\w.-])({_NAME})/+skill\.md", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class CompactedPast:
    """The summary, or the endpoint's compaction, that replaces the dropped items."""

    note: Item
    sealed: Sequence[Item] = ()
    """The endpoint's own items, whole and in its order, if it did the compacting."""
    covers_last_reply: bool = True
    """This is False if the endpoint compacted before it wrote that reply."""

    @property
    def tokens(self) -> int:
        return total_tokens([self.note, *self.sealed])


class RetainedHistory:
    """The parts of a conversation that a compaction keeps word for word."""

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
        """The size of what is always kept: the context, the latest request and the plan."""
        return total_tokens([*self._context, *self._latest, *self._plan])

    def around(self, past: CompactedPast | None, *, room: int, target: int) -> list[Item]:
        """Return the new conversation, with `past` in place of what is dropped.

        Skills and earlier requests may fill `room`. The last replies take only a share of what
        is left under `target`.
        """
        spent = self.essential_tokens + (past.tokens if past else 0)
        skills = self._skills_within(room - spent)
        spent += total_tokens(skills)
        if past is None:
            return [*self._context, *skills, *self._latest]
        earlier = self._earlier_within(min(room - spent, room // 3))
        spent += total_tokens(earlier)
        if not past.covers_last_reply:
            replies = clip_to_fit(joined(self._replies[-1:]), room - spent)
        elif past.sealed:
            replies = []
        else:
            replies = self._replies_within((min(room, target) - spent) // 4)
        replies = _without_compactions(replies)
        plan = [] if _last_plan(split_steps(replies)) else self._plan
        asked, new = ([], self._latest) if self._latest_is_new else (self._latest, [])
        messages = _not_among(past.sealed, [*self._context, *skills, *earlier, *asked])
        return [*past.sealed, *messages, *plan, past.note, *replies, *new]

    def _skills_within(self, budget: int) -> list[Item]:
        """Return the most recently used skills that fit, and a note that names the rest."""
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
        """Return the earlier requests that fit. The first, which set the task, is dropped last."""
        requests = split_steps(clip_to_fit(self._earlier, budget))
        first = newest_within(requests[:1], budget)
        return joined(first + newest_within(requests[1:], budget - total_tokens(joined(first))))

    def _replies_within(self, budget: int) -> list[Item]:
        """Return the last replies. The newest is cut to fit, as the model has yet to act on it."""
        last = clip_to_fit(joined(self._replies[-1:]), budget)
        return joined(newest_within([*self._replies[:-1], last], budget))


def is_compaction(item: Item) -> bool:
    return bool(item["type"] == "compaction")


def is_half_compacted(history: Sequence[Item]) -> bool:
    """Return whether the endpoint compacted, but the turn stopped before history was restored."""
    return any(map(is_compaction, takewhile(lambda item: not is_note(item), reversed(history))))


def _not_among(sealed: Sequence[Item], messages: Iterable[Item]) -> list[Item]:
    """Return those of `messages` that the endpoint did not keep among its own items."""
    kept = {text_of(item) for item in sealed if not is_reply([item])}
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
    """Return `history` without `context`, whose worked examples look like the conversation."""
    rest = list(history)
    for item in context:
        if item in rest:
            rest.remove(item)
    return rest


def _last_plan(steps: Sequence[Step]) -> Step:
    """Return the last `update_plan` call that succeeded, with its output."""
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


def skills_used(items: Iterable[Item], skills: Skills, root: str) -> list[LoadedSkill]:
    """Return the skills that are among `items` or in a command's paths, with the latest last."""
    used: dict[str, LoadedSkill] = {}
    for item in items:
        for name in _skill_names(item, root):
            if skill := skills.get(name):
                used.pop(name, None)
                used[name] = skill
    return list(used.values())


def _skill_names(item: Item, root: str) -> Iterator[str]:
    if name := injected_name(item):
        yield name
    under_root = re.compile(rf"{re.escape(root.rstrip('/'))}(?![\w.-])[/\"']*(?:\./)?({_NAME})?")
    for text in (*_commands(item), *left_out_paths(item)):
        for path in under_root.finditer(text):
            if path[1]:
                yield path[1]
            else:  # As in `cd /skills && cat pdf/forms.md` or `cat /skills/{pdf,xlsx}/SKILL.md`.
                yield from re.findall(_NAME, text[path.end() :])
                break
        yield from _BEFORE_SKILL_FILE.findall(text)


def _commands(item: Item) -> list[str]:
    match item:
        case {"type": "shell_call", "action": {"commands": list(commands)}}:
            return [command for command in commands if isinstance(command, str)]
        case {"type": "function_call", "name": "shell" | "job", "arguments": str(arguments)}:
            match parse_arguments(arguments):
                case {"command": str(command)} | {"input": str(command)}:
                    return [command]
    return []
