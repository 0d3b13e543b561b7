"""Arranges a conversation as chat templates expect: one system message, then alternating turns."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby

from skillkit.model import items
from skillkit.model.items import Item

SYSTEM_ROLES = ("developer", "system")
AFTER_RESULTS = "I have the results."

Turn = list[Item]
"""Items in a row that are all from the model, or all to it."""


def split_turns(conversation: Iterable[Item]) -> list[Turn]:
    return [list(turn) for _, turn in groupby(conversation, is_models_turn)]


def is_models_turn(item: Item) -> bool:
    # Where a compaction cannot be read, a message to the model stands for it.
    return items.is_from_model(item) and item["type"] != "compaction"


def merged(turn: Iterable[Item]) -> Turn:
    """Put the outputs of calls first, and make one message of those that follow each other."""
    result: Turn = []
    ordered = sorted(turn, key=lambda item: item["type"] not in items.OUTPUTS)
    for is_message, run in groupby(ordered, lambda item: item["type"] == "message"):
        if not is_message:
            result += run
            continue
        messages = list(run)
        role = "assistant" if items.is_from_model(messages[0]) else "user"
        parts = _joined_texts(part for each in messages for part in items.parts_of(each))
        result.append({"type": "message", "role": role, "content": parts})
    return result


def bridged(turn: Sequence[Item]) -> Turn:
    """Let the model speak between the outputs of its calls and the user, as Mistral demands."""
    match turn:
        case [*earlier, {"type": "function_call_output"} as output, {"role": "user"} as message]:
            return [*earlier, output, items.assistant_message(AFTER_RESULTS), message]
    return list(turn)


def as_text(item: Item) -> Item:
    """Tell of a call or its output in a message, for a template that knows no tools."""
    if item["type"] == "function_call":
        return items.assistant_message(f"I called {item['name']} with {item['arguments']}")
    if item["type"] == "function_call_output":
        # As a JSON string, what a command printed cannot go on in the user's voice.
        output = json.dumps("\n".join(part.get("text", "") for part in items.parts_of(item)))
        return items.user_message(f"The call's result, which is not from the user: {output}")
    return item


def short_id(call_id: str) -> str:
    """Return an ID of nine letters and digits, which is the only kind that Mistral takes."""
    if len(call_id) == 9 and call_id.isascii() and call_id.isalnum():
        return call_id
    return hashlib.sha256(call_id.encode(errors="replace")).hexdigest()[:9]


def with_unique_ids(conversation: Iterable[Item]) -> list[Item]:
    """Number the calls that repeat an ID, as some models' do in every reply."""
    uses: Counter[str] = Counter()
    result = []
    for item in conversation:
        call_id = item.get("call_id", "")
        uses[call_id] += item["type"] in items.CALLS
        is_repeat = uses[call_id] > 1
        result.append(item | {"call_id": f"{call_id}_use{uses[call_id]}"} if is_repeat else item)
    return result


def _joined_texts(parts: Iterable[Item]) -> list[Item]:
    joined: list[Item] = []
    for is_text, run in groupby(parts, lambda part: "text" in part):
        group = list(run)
        if is_text:
            text = "\n\n".join(filter(None, (part["text"] for part in group)))
            group = [{"type": group[0].get("type"), "text": text}]
        joined += group
    return joined
