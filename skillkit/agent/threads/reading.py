"""Listing, searching and reading threads. None of it needs to hold one."""

import heapq
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from skillkit.agent.events import NetworkRequest
from skillkit.agent.threads import fulltext
from skillkit.agent.threads.thread import ThreadDetails
from skillkit.agent.threads.transcript import Passage, describe
from skillkit.database import Database
from skillkit.model import Usage

SNIPPET_WORDS = 12

_MATCHES = """
    FROM thread_text JOIN thread_entries ON thread_entries.id = thread_text.rowid
    WHERE thread_text MATCH ?
"""


@dataclass(frozen=True)
class ThreadSummary:
    id: str
    title: str
    """The start of the user's first message."""
    created: datetime
    updated: datetime
    details: ThreadDetails
    usage: Usage


def recent(database: Database, limit: int | None) -> list[ThreadSummary]:
    with database.tables() as tables:
        rows = tables["threads"].rows_where(order_by="updated DESC", limit=limit)
        return [_summary(row) for row in rows]


def summary(database: Database, thread_id: str) -> ThreadSummary | None:
    with database.tables() as tables:
        return next(map(_summary, list(tables["threads"].rows_where("id = ?", [thread_id]))), None)


def search(database: Database, query: str, limit: int | None) -> list[tuple[ThreadSummary, str]]:
    phrases = fulltext.phrases(query)
    if not phrases:
        return []
    # The words may be in different messages of a thread.
    with_every_phrase = set.intersection(
        *(set(database.rows(f"SELECT DISTINCT thread_id {_MATCHES}", each)) for each in phrases)
    )
    any_phrase = " OR ".join(phrases)
    best_entries: dict[str, int] = {}
    for thread_id, entry_id in database.rows(
        f"SELECT thread_id, id {_MATCHES} ORDER BY rank, id DESC", any_phrase
    ):
        if (thread_id,) in with_every_phrase:
            best_entries.setdefault(thread_id, entry_id)
    return [
        (found, fulltext.readable(snippet))
        for thread_id, entry_id in list(best_entries.items())[:limit]
        if (found := summary(database, thread_id))
        for (snippet,) in database.rows(
            f"SELECT snippet(thread_text, 0, '', '', '…', {SNIPPET_WORDS}) FROM thread_text"
            " WHERE thread_text MATCH ? AND rowid = ?",
            any_phrase,
            entry_id,
        )
    ]


def transcript(database: Database, thread_id: str) -> list[Passage]:
    with database.tables() as tables:
        entries, requests = (
            tables[name].rows_where("thread_id = ?", [thread_id], order_by="id")
            for name in ("thread_entries", "thread_requests")
        )
        return list(
            heapq.merge(_said(entries), map(_requested, requests), key=lambda each: each.time)
        )


def _said(entries: Iterator[Mapping[str, Any]]) -> Iterator[Passage]:
    for position, entry in enumerate(entries):
        time, items = _time(entry["time"]), json.loads(entry["items"])
        if entry["kind"] != "restart":
            yield from (Passage(time, *describe(item), item) for item in items)
        elif position == 0:
            yield from (Passage(time, "context", describe(item)[1], item) for item in items)
        else:
            kept = "\n\n".join(describe(item)[1] for item in items)
            yield Passage(time, "compaction", kept, items)


def _requested(row: Mapping[str, Any]) -> Passage:
    fields = json.loads(row["request"])
    request = NetworkRequest(**fields)
    outcome = (request.status or "no answer") if request.allowed else "denied"
    text = f"{request.method} {request.host}:{request.port}{request.path} {outcome}"
    reason = f" ({request.reason})" if request.reason else ""
    return Passage(_time(row["time"]), "network", text + reason, fields)


def _summary(row: Mapping[str, Any]) -> ThreadSummary:
    return ThreadSummary(
        id=row["id"],
        title=row["title"] or "",
        created=_time(row["created"]),
        updated=_time(row["updated"]),
        details=ThreadDetails(**json.loads(row["details"])),
        usage=Usage(**json.loads(row["usage"])),
    )


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
