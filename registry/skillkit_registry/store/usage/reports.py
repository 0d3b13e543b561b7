"""Reports on usage. Whoever may read a skill sees its counts, and its publishers see the names."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import chain, groupby, islice

from sqlalchemy import (
    ColumnElement,
    Connection,
    and_,
    bindparam,
    case,
    exists,
    false,
    func,
    select,
    true,
)

from skillkit import wire
from skillkit.bundle import Default, Label, Number, Reference, parse_reference
from skillkit.errors import NotFoundError, RegistryError
from skillkit.server.paging import Paging, as_page
from skillkit.wire.usage import Counts, Day, FetchRecord, SkillCounts, VersionUsage
from skillkit_registry.access import Caller
from skillkit_registry.resolve import locate
from skillkit_registry.store import catalog
from skillkit_registry.store.catalog import AnyRow
from skillkit_registry.store.paging import read_page
from skillkit_registry.store.schema import namespaces, skills, usage_by_day, usage_by_user, versions
from skillkit_registry.store.usage.recorder import DAY_SECONDS

_COUNTS = tuple(Counts.model_fields)
_SUMS = select(*(func.coalesce(func.sum(usage_by_day.c[name]), 0).label(name) for name in _COUNTS))


@dataclass(frozen=True)
class Subject:
    """The skill that a report is about, and those of its versions that it covers."""

    skill: Reference
    versions: Sequence[AnyRow]
    """The quarantined come first, and then the newest."""
    names_shown: bool

    @property
    def skill_ids(self) -> set[str]:
        return {row.skill_id for row in self.versions}

    @property
    def recorded_since(self) -> int | None:
        """When the registry began to record usage, if one of the versions is older than that."""
        older = (row for row in self.versions if row.created_at <= (row.usage_since or 0))
        return next((row.usage_since for row in older), None)


def find_subject(connection: Connection, caller: Caller, name: str, version: str | None) -> Subject:
    """Find a skill by its name, with one version or all. Its publishers also get deleted ones.

    No number is ever used twice under a name, so skills that had the name in turn count as one.
    """
    reference = parse_reference(name if version is None else f"{name}@{version}")
    skill = replace(reference, selector=Default())
    names_shown = caller.can("publisher", skill.namespace)
    query = (
        select(
            *versions.c["skill_id", "number", "label", "quarantined"], catalog.STATE.label("state")
        )
        .add_columns(*versions.c["created_at", "deleted_at"], skills.c.usage_since)
        .join(skills)
        .where(skills.c.namespace == skill.namespace, skills.c.name == skill.name)
        .where(catalog.visible(caller), true() if names_shown else versions.c.deleted_at.is_(None))
        .order_by(versions.c.quarantined.is_(None), versions.c.number.desc())
    )
    if not (found := connection.execute(query).all()):
        raise catalog.no_such_skill(caller, str(skill))
    match reference.selector:
        case Number(number):
            found = [row for row in found if row.number == number]
        case Label(label):
            found = [row for row in found if row.label == label]
        case _ if version is not None:
            number = int(locate(connection, caller, str(reference)).version)
            found = [row for row in found if row.number == number]
    if not found:
        raise NotFoundError(
            f"{name} has no version {version!r}", hint=f"See its versions: skillkit usage {name}"
        )
    return Subject(skill, found, names_shown)


def daily_counts(connection: Connection, subject: Subject, days: int) -> list[Day]:
    """Return the counts of each of the last `days` days, oldest first."""
    first, table = _first_day(days), usage_by_day.c
    totals = _totals(connection, subject.versions, table.day, table.day >= first)
    return [Day(date=_date(day), **totals.get(day, {})) for day in range(first, first + days)]


def version_counts(connection: Connection, listed: Sequence[AnyRow]) -> list[VersionUsage]:
    """Return the counts for some of a `Subject`'s versions."""
    totals = _totals(connection, listed, usage_by_day.c.number)
    return [
        VersionUsage(
            version=str(version.number),
            label=version.label,
            state=version.state,
            deleted=version.deleted_at is not None,
            users=_count_users(connection, version),
            **totals.get(version.number, {}),
        )
        for version in listed
    ]


def _totals(
    connection: Connection,
    listed: Sequence[AnyRow],
    by: ColumnElement[int],
    *conditions: ColumnElement[bool],
) -> dict[int, dict[str, int]]:
    table = usage_by_day.c
    query = _SUMS.add_columns(by).where(
        table.skill_id.in_({version.skill_id for version in listed}),
        # Written into the statement, since there may be more than it can have parameters.
        table.number.in_(bindparam("numbers", [v.number for v in listed], literal_execute=True)),
        *conditions,
    )
    rows = connection.execute(query.group_by(by))
    return {key: dict(zip(_COUNTS, sums, strict=True)) for *sums, key in rows}


def _count_users(connection: Connection, version: AnyRow) -> int:
    name = usage_by_user.c.user_name
    # Unlike COUNT(DISTINCT), this reads the names in the order of the index, and sorts nothing.
    names = select(name).where(_records_of(version), name > "").distinct().subquery()
    return connection.execute(select(func.count()).select_from(names)).scalar_one()


def list_fetchers(
    connection: Connection, caller: Caller, subject: Subject, paging: Paging
) -> wire.Page[FetchRecord]:
    """List who had each version, in the order of the versions and then by name."""
    table = usage_by_user.c
    own = table.user_name == caller.name if caller.user else false()
    shown = true() if subject.names_shown else own
    due = [(version, shown) for version in subject.versions]
    if paging.after:
        number, _, name = paging.after.partition(":")
        numbers = [str(version.number) for version in subject.versions]
        if number not in numbers:
            raise RegistryError(
                f"after: {paging.after!r} is not the ID of an item in this list",
                hint="Pass the `last_id` of the page before.",
            )
        (version, _), *rest = due[numbers.index(number) :]
        due = [(version, shown & (table.user_name > name)), *rest]
    found = chain.from_iterable(_fetchers(connection, *each, paging.limit + 1) for each in due)
    return as_page(list(islice(found, paging.limit + 1)), paging.limit)


def _fetchers(
    connection: Connection, version: AnyRow, among: ColumnElement[bool], limit: int
) -> Iterator[FetchRecord]:
    table = usage_by_user.c
    names = select(table.user_name).where(_records_of(version), among).distinct()
    first_names = names.order_by(table.user_name).limit(limit).correlate(None)
    query = select(usage_by_user).where(_records_of(version), table.user_name.in_(first_names))
    rows = connection.execute(query.order_by(table.user_name, table.way)).all()
    for name, group in groupby(rows, lambda row: row.user_name):
        records = list(group)
        yield FetchRecord(
            id=f"{version.number}:{name}",
            user=name or None,
            version=str(version.number),
            label=version.label,
            quarantined=version.quarantined is not None,
            first_at=min(each.first_at for each in records),
            last_at=max(each.last_at for each in records),
            ways={each.way: each.times for each in records},
        )


def list_skill_counts(
    connection: Connection,
    caller: Caller,
    paging: Paging,
    *,
    namespace: str | None,
    days: int,
    only_unused: bool,
) -> wire.Page[SkillCounts]:
    """List each skill's counts over the last `days` days, by name."""
    table, first_day = usage_by_day.c, _first_day(days)
    used = _was_used(first_day)
    since = case((skills.c.usage_since > first_day * DAY_SECONDS, skills.c.usage_since))
    last_day = select(func.max(table.day)).where(table.skill_id == skills.c.id).scalar_subquery()
    query = (
        catalog.SKILLS.join(namespaces, namespaces.c.name == skills.c.namespace)
        .add_columns(namespaces.c.report_use, last_day.label("last_day"), used.label("used"))
        .add_columns(since.label("recorded_since"))
        .where(catalog.visible(caller), catalog.listable(caller))
    )
    if namespace:
        query = query.where(skills.c.namespace == namespace)
    if only_unused:
        query = query.where(~used)

    sums = _SUMS.where(table.skill_id == bindparam("skill"), table.day >= first_day)

    def counted(row: AnyRow) -> SkillCounts:
        counts = connection.execute(sums, {"skill": row.id}).one()
        last_date = None if row.last_day is None else _date(row.last_day)
        return SkillCounts(
            **row._asdict(), **counts._asdict(), last_date=last_date, unused=not row.used
        )

    cursor = (skills.c.id == paging.after) & caller.read_filter(skills.c.namespace)
    keys = [*skills.c["namespace", "name"]]
    by_name = paging.model_copy(update={"order": "asc"})
    return read_page(connection, query, by_name, keys=keys, cursor=cursor, item=counted)


def _was_used(first_day: int) -> ColumnElement[bool]:
    """Return a condition for the skills that have had a download, a resolve or a use.

    A clone takes every skill of a namespace, so it does not count where real use is reported.
    """
    days, users = usage_by_day.c, usage_by_user.c
    counted = exists().where(days.skill_id == skills.c.id, days.day >= first_day)
    chosen = exists().where(
        users.skill_id == skills.c.id,
        users.last_at >= first_day * DAY_SECONDS,
        users.way.not_in(["git", "poll", "view"]),
    )
    return counted & (~namespaces.c.report_use | chosen)


def _records_of(version: AnyRow) -> ColumnElement[bool]:
    table = usage_by_user.c
    return and_(table.skill_id == version.skill_id, table.number == version.number)


def _first_day(days: int) -> int:
    """Return the first of the last `days` days, of which today is one."""
    return int(time.time()) // DAY_SECONDS - days + 1


def _date(day: int) -> str:
    return datetime.fromtimestamp(day * DAY_SECONDS, UTC).date().isoformat()
