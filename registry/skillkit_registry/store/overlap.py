"""Finds the skills that do the same job as another. None is stored: that depends on who asks."""

from collections.abc import Sequence
from functools import cache
from itertools import chain

from sqlalchemy import Connection

from skillkit import wire
from skillkit.search import overlap
from skillkit.search.index import Field, Term
from skillkit_registry.access import Caller
from skillkit_registry.store import catalog
from skillkit_registry.store.catalog import AnyRow
from skillkit_registry.store.fulltext import documents
from skillkit_registry.store.schema import skills
from skillkit_registry.store.search_index import IndexView

_SKILLS_PER_LOOKUP = 20  # Reading this many costs about as much as looking up one skill's words.
_WORDS = 32
_MATCHES_PER_WORD = 200


def find(
    connection: Connection, caller: Caller, subjects: Sequence[wire.OverlapQuery | wire.Version]
) -> list[list[wire.Skill]]:
    """Return for each subject the skills that `caller` may use for its job, closest first."""
    profiles = overlap.profiles((each.name, each.description) for each in subjects)
    rows = [row for row in _candidates(connection, caller, profiles) if not row.deprecation]
    finder = overlap.Finder(overlap.profiles((row.name, row.description) for row in rows))
    positions = {(row.namespace, row.name): position for position, row in enumerate(rows)}
    found = []
    for subject, profile in zip(subjects, profiles, strict=True):
        closest = finder.closest(profile, but=positions.get((subject.namespace, subject.name)))
        found.append([catalog.as_skill(connection, caller, rows[each]) for each in closest])
    return found


def of_versions(
    connection: Connection, caller: Caller, versions: Sequence[wire.Version]
) -> dict[str, list[wire.Skill]]:
    """Return the overlaps of versions by their IDs. A deprecated skill needs no more advice."""
    current = [each for each in versions if not each.deprecation]
    found = find(connection, caller, current) if current else []
    return {version.id: others for version, others in zip(current, found, strict=True) if others}


def _candidates(
    connection: Connection, caller: Caller, profiles: Sequence[overlap.Profile]
) -> Sequence[AnyRow]:
    """Return the skills worth comparing: all if they are few, or else those with the same words."""
    usable = catalog.SKILLS.where(
        catalog.IN_USE, caller.read_filter(skills.c.namespace), catalog.listable(caller)
    )
    index = IndexView(connection, caller.read_filter(documents.c.namespace))
    few = _SKILLS_PER_LOOKUP * len(profiles)

    # A search for each skill would be several times slower, and repeat the words that they share.
    @cache
    def holders(word: str, field: Field) -> list[int]:
        return list(index.matches(Term(word, field), _MATCHES_PER_WORD))

    def likeliest(profile: overlap.Profile) -> list[int]:
        # In a large registry all its words may be common in descriptions, but rarely in names.
        in_names = (holders(word, "name") for word in profile.name_words)
        in_summaries = (holders(word, "summary") for word in profile.keywords[:_WORDS])
        return overlap.likeliest(chain(in_names, in_summaries))

    if len(index.newest(few)) == few:
        usable = usable.where(
            skills.c.pk.in_({key for each in profiles for key in likeliest(each)})
        )
    return connection.execute(usable.order_by(skills.c.pk)).all()
