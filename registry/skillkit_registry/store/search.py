"""Finds skills by their words.

A skill's rank comes from where the words stand in that skill alone. BM25 would weigh a word by how
many skills have it, which would leak private ones, and must score every match to find the best.
Here each rank is a query of its own, newest skill first, and reading stops when the page is full.
"""

from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, delete, func, insert, select

from skillkit import wire
from skillkit.errors import RegistryError
from skillkit.server.paging import as_page
from skillkit_registry.access import Caller
from skillkit_registry.store import fulltext, words
from skillkit_registry.store.catalog import SERVED, SKILLS, AnyRow, as_skill, listable
from skillkit_registry.store.fulltext import FullTextDialect, SkillQuery, entries
from skillkit_registry.store.schema import skills, versions

MAX_QUERY_LENGTH = 500
MAX_QUERY_WORDS = 32
BLOCK_SKILLS = 1024
"""This many skills with neighbouring keys share a term. Stored indexes depend on the number."""
_BLOCKS_TRIED = (3, 16)
_REBUILD_BATCH = 500

# A term's first letter says where its word stands, so a look at names reads nothing of bodies.
_WHOLE_NAME, _NAME, _SUMMARY, _BODY = "wnsb"
_PREFIX, _STEM = "01"  # Its second says whether it is a prefix or a stem.
_BLOCK = "k"
_STOP_WORDS = frozenset(
    words.split("a an and are as at by do for from how i in into is it me my of on or the to with")
)

_SERVED = SKILLS.add_columns(skills.c.pk).where(SERVED)
_TOP = select(func.max(skills.c.pk))


def create(connection: Connection) -> None:
    _run(connection, fulltext.of(connection).create)


def index(connection: Connection, skill_id: str, text: str) -> None:
    """Index a skill's default version, whose body is `text`, or remove it if none is served."""
    pk = select(skills.c.pk).where(skills.c.id == skill_id).scalar_subquery()
    connection.execute(delete(entries).where(entries.c.rowid == pk))
    if skill := connection.execute(_SERVED.where(skills.c.id == skill_id)).first():
        connection.execute(insert(entries), _entry(skill, text))


def rebuild(connection: Connection) -> None:
    dialect = fulltext.of(connection)
    _run(connection, dialect.before_bulk_load)
    connection.execute(delete(entries))
    query = _SERVED.add_columns(versions.c.excerpt).order_by(skills.c.pk).limit(_REBUILD_BATCH)
    last = 0
    while batch := connection.execute(query.where(skills.c.pk > last)).all():
        connection.execute(insert(entries), [_entry(skill, skill.excerpt) for skill in batch])
        last = batch[-1].pk
    _run(connection, dialect.after_bulk_load)


def find(
    connection: Connection,
    caller: Caller,
    query: str,
    *,
    namespace: str | None = None,
    after: str | None = None,
    limit: int = 20,
) -> wire.Page[wire.Skill]:
    """Return the skills that `caller` may read and that have every word of `query`, best first."""
    dialect = fulltext.of(connection)
    matching = (
        dialect.matching(_SERVED)
        .where(caller.read_filter(skills.c.namespace), listable(caller))
        .order_by(dialect.key.desc())
        .limit(limit + 1)
    )
    if namespace:
        matching = matching.where(skills.c.namespace == namespace)
    ranks = _ranks(dialect, _query_words(query))
    wanted = limit + 1
    rows: list[AnyRow] = []
    if after:
        rank, pk = _position(connection, matching, ranks, after)
        rows += _newest(connection, matching.where(dialect.key < pk), ranks[rank], wanted, top=pk)
        ranks = ranks[rank + 1 :]
    top = connection.scalar(_TOP) or 0
    for ranked in ranks:
        if len(rows) < wanted:
            rows += _newest(connection, matching, ranked, wanted - len(rows), top=top)
    return as_page([as_skill(connection, caller, row) for row in rows[:wanted]], limit)


def _newest(
    connection: Connection, matching: SkillQuery, query: str, wanted: int, *, top: int
) -> Sequence[AnyRow]:
    """Return the newest matches, at least `wanted` if there are so many, with keys up to `top`.

    A common word fills a page from the newest blocks, so that its other matches are never read.
    """
    dialect, newest = fulltext.of(connection), top // BLOCK_SKILLS
    for width in _BLOCKS_TRIED if dialect.reads_every_match else ():
        if width > newest:
            break
        blocks = dialect.any_of(*(f"{_BLOCK}{newest - back}" for back in range(width)))
        rows = connection.execute(matching, {"query": dialect.all_of(query, blocks)}).all()
        if len(rows) >= wanted:
            return rows
        if not rows:  # The word is rare, so a wider look would hardly fill the page.
            break
    return connection.execute(matching, {"query": query}).all()


def _run(connection: Connection, statements: Iterable[str]) -> None:
    for statement in statements:
        connection.exec_driver_sql(statement)


def _entry(skill: AnyRow, text: str) -> dict[str, object]:
    namespace, name = words.split(skill.namespace), words.split(skill.name)
    summary = {*namespace, *name, *words.split(skill.description)}
    body = set(words.split(text))
    terms = [
        f"{_BLOCK}{skill.pk // BLOCK_SKILLS}",
        _whole_name(name),
        _whole_name(namespace + name),
        *_prefixes(_NAME, name),
        *_stems(_NAME, name),
        *_prefixes(_SUMMARY, summary),
        *_stems(_SUMMARY, summary),
        *_prefixes(_BODY, (word for word in body if not word.isascii())),  # Stems are English.
        *_stems(_BODY, body),
    ]
    return {"rowid": skill.pk, "terms": " ".join(terms)}


def _whole_name(parts: Iterable[str]) -> str:
    return _WHOLE_NAME + "".join(parts)[:128]


def _prefixes(place: str, found: Iterable[str]) -> set[str]:
    """Return a term for each prefix. A prefix query would read all its matches to give one."""
    return {place + _PREFIX + start for word in found for start in words.prefixes(word)}


def _stems(place: str, found: Iterable[str]) -> set[str]:
    return {place + _STEM + words.stem(word) for word in found}


def _query_words(query: str) -> list[str]:
    if len(query) > MAX_QUERY_LENGTH:
        raise RegistryError(
            f"the search is longer than {MAX_QUERY_LENGTH} characters", hint="Use a few words."
        )
    return words.split(query)[:MAX_QUERY_WORDS]


def _ranks(dialect: FullTextDialect, typed: list[str]) -> list[str]:
    """Return one query for each rank, best first. No skill matches two of them."""
    if not typed:
        return []
    wanted = [word for word in typed if word not in _STOP_WORDS] or typed

    def each_in(*places: str) -> list[str]:
        return [_word_query(dialect, word, places) for word in dict.fromkeys(wanted)]

    some_in_name = dialect.any_of(*each_in(_NAME))
    in_name = dialect.all_of(*each_in(_NAME))
    in_summary = dialect.all_of(*each_in(_SUMMARY))
    anywhere = dialect.all_of(*each_in(_SUMMARY, _BODY))
    exact = _whole_name(typed)
    return [
        exact,
        dialect.without(in_name, exact),
        dialect.without(dialect.all_of(in_summary, some_in_name), exact, in_name),
        dialect.without(in_summary, exact, some_in_name),
        dialect.without(dialect.all_of(anywhere, some_in_name), exact, in_summary),
        dialect.without(anywhere, exact, in_summary, some_in_name),
    ]


def _word_query(dialect: FullTextDialect, word: str, places: Iterable[str]) -> str:
    forms = (_PREFIX + word, _STEM + words.stem(word))
    return dialect.any_of(*(place + form for place in places for form in forms))


def _position(
    connection: Connection, matching: SkillQuery, ranks: list[str], skill_id: str
) -> tuple[int, int]:
    """Return the rank and key of the skill that ended the page before."""
    pk = connection.scalar(select(skills.c.pk).where(skills.c.id == skill_id)) or 0
    dialect = fulltext.of(connection)
    this, block = matching.where(dialect.key == pk), f"{_BLOCK}{pk // BLOCK_SKILLS}"
    for rank, query in enumerate(ranks):
        if connection.execute(this, {"query": dialect.all_of(query, block)}).first():
            return rank, pk
    raise RegistryError(
        f"after: {skill_id!r} is not among the results of this search",
        hint="Pass the `last_id` of the page before. If that skill has changed, search again.",
    )
