"""Holds a conversation as the next request will carry it. Between compactions, it only grows."""

import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Literal

from skillkit.model import Request, items
from skillkit.model.items import Item

CUT_OFF = (
    "This call was cut off before it gave a result. It may have run in part or in full, and it "
    "has not been run again. Check its effects before you repeat it."
)


@dataclass(frozen=True)
class RequestHead:
    """The instructions and tools that open a request. A change would void the endpoint's cache."""

    instructions: str = ""
    tools: Sequence[Mapping[str, Any]] = ()


@dataclass(frozen=True)
class HistoryEntry:
    """One change to a history. Applying its entries in order rebuilds the history."""

    kind: Literal["restart", "add", "answer", "settle"]
    items: Sequence[Item] = ()
    head: RequestHead | None = None


class History:
    """A conversation. `record` gets each change first, so that nothing is sent or run unsaved."""

    def __init__(
        self,
        entries: Iterable[HistoryEntry] = (),
        *,
        thread_id: str | None = None,
        record: Callable[[HistoryEntry], None] = lambda _: None,
    ) -> None:
        self.id = thread_id or str(uuid.uuid4())
        self.head = RequestHead()
        self.items: list[Item] = []
        self._record = record
        self._open_calls: list[items.ToolCall] = []
        self._answers: dict[str, Item] = {}
        for entry in entries:
            self._apply(entry)

    def request(self) -> Request:
        return Request(
            instructions=self.head.instructions,
            tools=self.head.tools,
            input=tuple(self.items),
            cache_key=self.id,
        )

    def last_answer(self) -> str:
        """Return the model's answer if the conversation ends with one, or else an empty string."""
        reply = list(takewhile(items.is_from_model, reversed(self.items)))[::-1]
        text = items.answer_of(reply)
        return text if text.strip() else ""

    def unsaved_copy(self) -> "History":
        held = HistoryEntry("answer", list(self._answers.values()))
        return History([HistoryEntry("restart", self.items, self.head), held], thread_id=self.id)

    def restart(self, head: RequestHead, kept: Sequence[Item]) -> None:
        self._change(HistoryEntry("restart", kept, head))

    def add(self, new: Sequence[Item]) -> None:
        if new:
            self._change(HistoryEntry("add", new))

    def answer(self, output: Item) -> None:
        """Hold one call's output. Calls finish in any order, and the last puts them in theirs."""
        waiting = [call.call_id for call in self._unanswered()]
        self._change(
            HistoryEntry("settle" if waiting == [output["call_id"]] else "answer", [output])
        )

    def settle(self) -> None:
        """Follow the last calls with their outputs, and say so where one never came."""
        if self._open_calls:
            cut_off = [items.output_for(call, CUT_OFF) for call in self._unanswered()]
            self._change(HistoryEntry("settle", cut_off))

    def _unanswered(self) -> list[items.ToolCall]:
        return [call for call in self._open_calls if call.call_id not in self._answers]

    def _change(self, entry: HistoryEntry) -> None:
        self._record(entry)
        self._apply(entry)

    def _apply(self, entry: HistoryEntry) -> None:
        if entry.kind == "restart":
            self.head, self.items, self._open_calls = entry.head or self.head, [], []
        if entry.kind in ("restart", "add"):
            self.items += entry.items
            self._open_calls += items.open_calls(entry.items)
            return
        self._answers.update((output["call_id"], output) for output in entry.items)
        if entry.kind == "settle":
            self.items += (self._answers[call.call_id] for call in self._open_calls)
            self._open_calls, self._answers = [], {}
