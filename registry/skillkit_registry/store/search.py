"""Finds the skills that match a search, a page at a time."""

from collections.abc import Iterator, Sequence
from itertools import islice

from sqlalchemy import Connection, select

from skillkit import wire
from skillkit.errors import RegistryError
from skillkit.search.ranking import SAMPLE_SIZE, Ranking, Similar, check_length, rank
from skillkit.server.paging import as_page
from skillkit_registry.access import Caller
from skillkit_registry.store.catalog import (
    MAX_NUMBER,
    SERVED,
    SKILLS,
    AnyRow,
    as_skill,
    listable,
    unindexed,
)
from skillkit_registry.store.fulltext import documents
from skillkit_registry.store.schema import skills
from skillkit_registry.store.search_index import IndexView

MAX_RANKED = 300
_BATCH = 1000


def find(
    connection: Connection,
    caller: Caller,
    query: str,
    *,
    namespace: str | None = None,
    similar: Similar = (),
    after: str | None = None,
    limit: int = 20,
) -> wire.Page[wire.Skill]:
    """Return a page of the skills that `caller` may read and that match `query`, best first."""
    index = _view(connection, caller, namespace)
    ranking = _rank(index, query, similar)
    keys = _keys_after(index, ranking, after) if after else _keys_from(index, ranking, 0)
    rows = _served(connection, caller, keys, limit + 1)
    return as_page([as_skill(connection, caller, row) for row in rows], limit)


def ranked(
    connection: Connection,
    caller: Caller,
    query: str,
    *,
    namespace: str | None = None,
    similar: Similar = (),
) -> list[int]:
    """Return the `pk` of at most `MAX_RANKED` of the skills that `find` gives first."""
    ranking = _rank(_view(connection, caller, namespace), query, similar)
    return [row.pk for row in _served(connection, caller, iter(ranking.keys), MAX_RANKED)]


def served_among(connection: Connection, caller: Caller, keys: Sequence[int]) -> set[int]:
    """Return those of the keys whose skills are served, and that `caller` may find."""
    return {row.pk for row in _served(connection, caller, iter(keys), len(keys))}


def _view(connection: Connection, caller: Caller, namespace: str | None) -> IndexView:
    readable = caller.read_filter(documents.c.namespace)
    if namespace:
        readable &= documents.c.namespace == namespace
    return IndexView(connection, readable)


def _rank(index: IndexView, query: str, similar: Similar) -> Ranking:
    check_length(query)
    return rank(index, query, similar=similar, sample_size=SAMPLE_SIZE)


def _keys_from(index: IndexView, ranking: Ranking, position: int) -> Iterator[int]:
    yield from ranking.keys[position:]
    yield from _unranked(index, ranking)


def _keys_after(index: IndexView, ranking: Ranking, skill_id: str) -> Iterator[int]:
    pk = index.connection.scalar(select(skills.c.pk).where(skills.c.id == skill_id)) or 0
    if pk in ranking.keys:
        return _keys_from(index, ranking, ranking.keys.index(pk) + 1)
    if next(rest := _unranked(index, ranking, pk), None) == pk:
        return rest
    raise RegistryError(
        f"after: {skill_id!r} is not among the results of this search",
        hint="Pass the `last_id` of the page before. If that skill has changed, search again.",
    )


def _unranked(index: IndexView, ranking: Ranking, top: int = MAX_NUMBER) -> Iterator[int]:
    """Yield the matches that the ranker did not read, newest first from the key `top`."""
    seen = set(ranking.keys)
    while True:
        older = IndexView(index.connection, index.condition & (documents.c.key <= top))
        found = {key for term in ranking.unfinished for key in older.matches(term, _BATCH)}
        if not (newest := sorted(found, reverse=True)[:_BATCH]):
            return
        yield from (key for key in newest if key not in seen)
        top = newest[-1] - 1


def _served(
    connection: Connection, caller: Caller, keys: Iterator[int], limit: int
) -> list[AnyRow]:
    """Return the first skills among `keys` that are served, and that `caller` may find."""
    allowed = caller.read_filter(skills.c.namespace) & listable(caller)
    query = SKILLS.add_columns(skills.c.pk).where(SERVED, unindexed(allowed))
    rows: list[AnyRow] = []
    while batch := list(islice(keys, limit - len(rows))):
        found = {row.pk: row for row in connection.execute(query.where(skills.c.pk.in_(batch)))}
        rows += (found[key] for key in batch if key in found)
    return rows
