"""Finding skills by their words.

A skill's rank comes from where the words stand in that skill alone. BM25 would weigh a word by how
many skills have it, which tells of private ones, and must score every match to find the best.
Here each rank is a query of its own, newest skill first, and reading stops when the page is full.
"""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection, Select, delete, insert, select, text

from skillkit import wire
from skillkit.errors import RegistryError
from skillkit_registry.access import Caller
from skillkit_registry.store import fulltext, words
from skillkit_registry.store.catalog import SKILLS, AnyRow, as_skill
from skillkit_registry.store.fulltext import FullText, entries
from skillkit_registry.store.schema import skills, versions

MAX_QUERY_LENGTH = 500
MAX_QUERY_WORDS = 32
_REBUILD_BATCH = 500

# A term's first letter says where its word stands, so a look at names reads nothing of bodies.
_WHOLE_NAME, _NAME, _SUMMARY, _ANYWHERE = "wnsa"
_FILLERS = frozenset(
    words.split("a an and are as at by do for from how i in into is it me my of on or the to with")
)

_SERVED = SKILLS.add_columns(skills.c.pk).where(
    versions.c.review == "approved", versions.c.quarantined.is_(None)
)


def create(connection: Connection) -> None:
    for statement in fulltext.of(connection).create:
        connection.exec_driver_sql(statement)


def index(connection: Connection, skill_id: str, text: str) -> None:
    """Enter a skill's default version, whose body is `text`, or remove it if none is served."""
    pk = select(skills.c.pk).where(skills.c.id == skill_id).scalar_subquery()
    connection.execute(delete(entries).where(entries.c.rowid == pk))
    if skill := connection.execute(_SERVED.where(skills.c.id == skill_id)).first():
        connection.execute(insert(entries), _entry(skill, text))


def rebuild(connection: Connection) -> None:
    connection.execute(delete(entries))
    query = _SERVED.add_columns(versions.c.excerpt).order_by(skills.c.pk).limit(_REBUILD_BATCH)
    last = 0
    while batch := connection.execute(query.where(skills.c.pk > last)).all():
        connection.execute(insert(entries), [_entry(skill, skill.excerpt) for skill in batch])
        last = batch[-1].pk


def find(
    connection: Connection,
    caller: Caller,
    query: str,
    *,
    namespace: str | None = None,
    after: str | None = None,
    limit: int = 20,
) -> wire.Page[wire.Skill]:
    """The skills that `caller` may read and that have every word of `query`, best first."""
    dialect = fulltext.of(connection)
    matching = (
        _SERVED.join(entries, entries.c.rowid == skills.c.pk)
        .where(text(dialect.matches), caller.reads(skills.c.namespace))
        .order_by(entries.c.rowid.desc())
        .limit(limit + 1)
    )
    if namespace:
        matching = matching.where(skills.c.namespace == namespace)
    ranks = _ranks(dialect, _query_words(query))
    rows: list[AnyRow] = []
    if after:
        rank, pk = _position(connection, matching, ranks, after)
        rows += connection.execute(matching.where(entries.c.rowid < pk), {"query": ranks[rank]})
        ranks = ranks[rank + 1 :]
    for ranked in ranks:
        if len(rows) <= limit:
            rows += connection.execute(matching, {"query": ranked})
    found = [as_skill(row) for row in rows[:limit]]
    return wire.Page(
        data=found,
        first_id=found[0].id if found else None,
        last_id=found[-1].id if found else None,
        has_more=len(rows) > limit,
    )


def _entry(skill: AnyRow, body: str) -> dict[str, object]:
    namespace, name = words.split(skill.namespace), words.split(skill.name)
    summary = [*namespace, *name, *words.split(skill.description)]
    terms = [
        _whole_name(name),
        _whole_name(namespace + name),
        *_terms(_NAME, name),
        *_terms(_SUMMARY, summary),
        *_terms(_ANYWHERE, summary + words.split(body)),
    ]
    return {"rowid": skill.pk, "terms": " ".join(terms)}


def _whole_name(parts: Iterable[str]) -> str:
    return _WHOLE_NAME + "".join(parts)[:128]


def _terms(place: str, found: list[str]) -> list[str]:
    """Each word as written, for prefixes to match, and its stem, for other forms to."""
    return [place + word for word in {*found, *map(words.stem, found)}]


def _query_words(query: str) -> list[str]:
    if len(query) > MAX_QUERY_LENGTH:
        raise RegistryError(
            f"the search is longer than {MAX_QUERY_LENGTH} characters", hint="Use a few words."
        )
    return words.split(query)[:MAX_QUERY_WORDS]


def _ranks(dialect: FullText, typed: list[str]) -> list[str]:
    """One query for each rank, best first. No skill matches two."""
    if not typed:
        return []
    wanted = [word for word in typed if word not in _FILLERS] or typed

    def each_in(place: str) -> list[str]:
        return [_word_query(dialect, place, word) for word in dict.fromkeys(wanted)]

    some_in_name = dialect.any_of(*each_in(_NAME))
    in_name, in_summary, anywhere = (
        dialect.all_of(*each_in(place)) for place in (_NAME, _SUMMARY, _ANYWHERE)
    )
    ranks = [_whole_name(typed), in_name, dialect.all_of(in_summary, some_in_name), in_summary]
    ranks += [dialect.all_of(anywhere, some_in_name), anywhere]
    return [dialect.but_not.join([rank, *ranks[:better]]) for better, rank in enumerate(ranks)]


def _word_query(dialect: FullText, place: str, word: str) -> str:
    if len(word) == 1 and word.isascii():  # The language R, not all that starts with an r.
        return place + word
    return dialect.any_of(place + word + dialect.prefix, place + words.stem(word))


def _position(
    connection: Connection, matching: Select[*tuple[Any, ...]], ranks: list[str], skill_id: str
) -> tuple[int, int]:
    """The rank and key of the skill that ended the page before."""
    pk = connection.scalar(select(skills.c.pk).where(skills.c.id == skill_id)) or 0
    for rank, query in enumerate(ranks):
        if connection.execute(matching.where(entries.c.rowid == pk), {"query": query}).first():
            return rank, pk
    raise RegistryError(
        f"after: {skill_id!r} is not among the results of this search",
        hint="Pass the `last_id` of the page before. If that skill has changed, search again.",
    )
