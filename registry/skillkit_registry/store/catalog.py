"""Reads skills and versions. One that is deleted, or hidden from the caller, is not found."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    FromClause,
    Row,
    Select,
    String,
    bindparam,
    case,
    cast,
    false,
    func,
    literal_column,
    or_,
    select,
    true,
    tuple_,
)

from skillkit import wire
from skillkit.errors import NotFoundError
from skillkit.server.paging import Paging
from skillkit_registry.access import Caller
from skillkit_registry.store.paging import read_page
from skillkit_registry.store.schema import namespaces, skills, users, versions

MAX_NUMBER = 2**31 - 1  # What an INTEGER column holds in every database.

AnyRow = Row[*tuple[Any, ...]]

STATE = case(
    (versions.c.quarantined.is_not(None), "quarantined"),
    (versions.c.review != "approved", versions.c.review),
    (versions.c.yanked.is_not(None), "yanked"),
    else_="served",
)

# A skill is described by its default version, and is seen by whoever may see that.
SKILLS = (
    select(
        *skills.c["id", "namespace", "name", "created_at", "deprecation"],
        skills.c.mirror_id.label("mirror"),
        *versions.c["description", "review"],
        cast(skills.c.default_number, String).label("default_version"),
        cast(skills.c.latest_number, String).label("latest_version"),
        STATE.label("default_state"),
    )
    .join_from(skills, versions)
    .where(versions.c.number == skills.c.default_number, skills.c.deleted_at.is_(None))
)
_REPORT_USE = select(namespaces.c.report_use).where(namespaces.c.name == skills.c.namespace)
VERSIONS = (
    select(
        *versions.c["id", "skill_id", "description", "created_at", "label", "digest"],
        *versions.c["size", "file_count", "review", "yanked", "quarantined"],
        *versions.c["edit", "origin", "ci_job", "notes", "rejection"],
        *skills.c["namespace", "name", "deprecation"],
        cast(versions.c.number, String).label("version"),
        users.c.name.label("publisher"),
        _REPORT_USE.correlate(skills).scalar_subquery().label("report_use"),
    )
    .join_from(versions, skills)
    .join_from(versions, users)
    .where(versions.c.deleted_at.is_(None))
)
# Were it a parameter, SQLite would plan again at every call, to see if `ix_versions_review` fits.
_APPROVED = versions.c.review == literal_column("'approved'")
SERVED = _APPROVED & versions.c.quarantined.is_(None)
IN_USE = SERVED & versions.c.yanked.is_(None)
"""Matches the versions that a range or `latest` may choose."""


def turn_of(table: FromClause) -> ColumnElement[int]:
    """Return a version's place in its skill's order of publication.

    That is the order of their numbers, except that content which returns takes a new turn.
    """
    return func.coalesce(table.c.turn, table.c.number)  # Rows from before schema 0002 have none.


TURN = turn_of(versions)


def _lookup(query: Select[*tuple[Any, ...]], **columns: ColumnElement[Any]) -> Select[Any]:
    """Build a query once for all callers, since building one costs more than running it."""
    public = select(namespaces.c.public).where(namespaces.c.name == skills.c.namespace)
    matches = (column == bindparam(name) for name, column in columns.items())
    return query.add_columns(public.scalar_subquery().label("public")).where(*matches)


def _of_default(column: ColumnElement[Any]) -> ColumnElement[Any]:
    default = (versions.c.skill_id == skills.c.id) & (versions.c.number == skills.c.default_number)
    return select(column).where(default).scalar_subquery()


_FROM_DEFAULT = ("description", "review", "default_state")
# This is `SKILLS` without its join, for which SQLite would sort every skill to find one page.
_LISTED = select(
    *(each for each in SKILLS.selected_columns if each.key not in _FROM_DEFAULT),
    _of_default(versions.c.description).label("description"),
    _of_default(STATE).label("default_state"),
).where(skills.c.deleted_at.is_(None))

_SKILL_BY_ID = _lookup(SKILLS, id=skills.c.id)
_SKILL_BY_NAME = _lookup(SKILLS, namespace=skills.c.namespace, name=skills.c.name)
_BY_NUMBER = _lookup(VERSIONS, skill=versions.c.skill_id, number=versions.c.number)
_BY_ID = _lookup(VERSIONS, skill=versions.c.skill_id, id=versions.c.id)
_LABELLED = _lookup(VERSIONS, skill=versions.c.skill_id, label=versions.c.label)
_BY_LABEL = _LABELLED.where(versions.c.edit == 0)
# The default comes first, so that a rollback to an earlier edit holds for ranges too.
_BY_LABEL_IN_RANGE = _LABELLED.where(IN_USE).order_by(
    versions.c.number != skills.c.default_number, TURN.desc()
)
_BY_CONTENT = _lookup(VERSIONS, skill=versions.c.skill_id, digest=versions.c.digest)
_LABELS_IN_USE = select(func.aggregate_strings(versions.c.label, " ")).where(
    versions.c.skill_id == bindparam("skill"), versions.c.deleted_at.is_(None), IN_USE
)


@dataclass(frozen=True)
class VersionDetails:
    findings: list[wire.Finding]
    archive_sha256: str
    """The hash of the zip as it is served, in hexadecimal."""


def visible(caller: Caller) -> ColumnElement[bool]:
    """Return a condition for the rows of `SKILLS` or `VERSIONS` that `caller` may know of."""
    uploader = caller.role_filter("uploader", skills.c.namespace)
    return caller.read_filter(skills.c.namespace) & or_(_APPROVED, uploader)


def listable(caller: Caller) -> ColumnElement[bool]:
    """Return a condition for the skills whose names the caller's client can read in a list."""
    return skills.c.name.regexp_match("^[a-z0-9-]+$") if caller.ascii_only else true()


def unindexed(condition: ColumnElement[bool]) -> ColumnElement[bool]:
    """Keep the planner off the indexes on `namespace`, with which it would read and sort all."""
    return case((condition, true()), else_=false())


def get_skill(connection: Connection, caller: Caller, skill_id: str) -> wire.Skill:
    if row := _one(connection, caller, _SKILL_BY_ID, id=skill_id):
        return as_skill(connection, caller, row)
    raise no_such_skill(caller, skill_id)


def find_skill(
    connection: Connection, caller: Caller, namespace: str, name: str
) -> wire.Skill | None:
    row = _one(connection, caller, _SKILL_BY_NAME, namespace=namespace, name=name)
    return as_skill(connection, caller, row) if row else None


def list_skills(
    connection: Connection, caller: Caller, paging: Paging, *, namespace: str | None = None
) -> wire.Page[wire.Skill]:
    uploader = caller.role_filter("uploader", skills.c.namespace)
    # Compared outside the subquery, PostgreSQL would expect so few matches that it sorts them all.
    approved = _of_default(_APPROVED)
    query = _LISTED.where(caller.read_filter(skills.c.namespace), or_(approved, uploader))
    query = query.where(listable(caller))
    if namespace:
        query = query.where(skills.c.namespace == namespace)
    cursor = (skills.c.id == paging.after) & caller.read_filter(skills.c.namespace)
    item = partial(as_skill, connection, caller)
    return read_page(connection, query, paging, keys=[skills.c.pk], cursor=cursor, item=item)


def get_version(
    connection: Connection, caller: Caller, skill: wire.Skill, number: int
) -> wire.Version:
    if 0 < number <= MAX_NUMBER and (
        row := _one(connection, caller, _BY_NUMBER, skill=skill.id, number=number)
    ):
        return as_version(connection, caller, row)
    raise no_such_version(skill, str(number))


def get_labelled(
    connection: Connection, caller: Caller, skill: wire.Skill, label: str, *, in_range: bool = False
) -> wire.Version:
    """Return the content that first had a label or, for a range, its current edit."""
    lookup = _BY_LABEL_IN_RANGE if in_range else _BY_LABEL
    if row := _one(connection, caller, lookup, skill=skill.id, label=label):
        return as_version(connection, caller, row)
    raise no_such_version(skill, label)


def find_content(
    connection: Connection, caller: Caller, skill: wire.Skill, digest: str
) -> wire.Version | None:
    row = _one(connection, caller, _BY_CONTENT, skill=skill.id, digest=digest)
    return as_version(connection, caller, row) if row else None


def find_version_id(
    connection: Connection, caller: Caller, skill: wire.Skill, version_id: str
) -> wire.Version | None:
    row = _one(connection, caller, _BY_ID, skill=skill.id, id=version_id)
    return as_version(connection, caller, row) if row else None


def latest_of(connection: Connection, listed: Sequence[wire.Skill]) -> dict[str, AnyRow]:
    """Return the `id` and `created_at` of each skill's latest version, by skill ID."""
    wanted = [(skill.id, int(skill.latest_version)) for skill in listed]
    query = select(*versions.c["skill_id", "id", "created_at"]).where(
        versions.c.skill_id.in_([skill.id for skill in listed]),  # So that SQLite uses the index.
        tuple_(versions.c.skill_id, versions.c.number).in_(wanted),
    )
    return {row.skill_id: row for row in connection.execute(query)}


def get_by_digest(connection: Connection, caller: Caller, digest: str) -> list[wire.Version]:
    """Return the one or more versions with this content, of which served ones come first."""
    query = VERSIONS.where(versions.c.digest == digest, visible(caller)).order_by(SERVED.desc())
    if rows := connection.execute(query).all():
        return [as_version(connection, caller, row) for row in rows]
    raise _unknown(caller, f"the registry has no content {digest!r}")


def list_versions(
    connection: Connection, caller: Caller, skill: wire.Skill, paging: Paging
) -> wire.Page[wire.Version]:
    its_own = versions.c.skill_id == skill.id
    return read_page(
        connection,
        VERSIONS.where(its_own, visible(caller)),
        paging,
        keys=[versions.c.number],
        cursor=its_own & (versions.c.id == paging.after),
        item=partial(as_version, connection, caller),
    )


def version_details(
    connection: Connection, caller: Caller, version: wire.Version
) -> VersionDetails:
    query = select(*versions.c["findings", "archive_sha256"]).join(skills)
    row = connection.execute(query.where(versions.c.id == version.id, visible(caller))).first()
    if row is None:
        raise no_such_skill(caller, full_name(version))
    return VersionDetails([wire.Finding(**each) for each in row.findings], row.archive_sha256)


def labels_in_use(connection: Connection, skill_id: str) -> str:
    """Return the labels with spaces between them, which costs far less than a row for each."""
    return connection.scalar(_LABELS_IN_USE, {"skill": skill_id}) or ""


def full_name(item: wire.Skill | wire.Version) -> str:
    return f"{item.namespace}/{item.name}"


def no_such_skill(caller: Caller, wanted: str) -> NotFoundError:
    error = _unknown(caller, f"the registry has no skill {wanted!r}")
    if "/" in wanted or wanted.startswith("skill_"):
        return error
    bare = "A bare name is looked for in the namespace default. For another, write NAMESPACE/NAME."
    return NotFoundError(error.message, hint=f"{bare}\n  {error.hint}")


def no_such_version(skill: wire.Skill, wanted: str) -> NotFoundError:
    return NotFoundError(
        f"{full_name(skill)} has no version {wanted!r}",
        hint=f"See its versions: skillkit show {full_name(skill)}",
    )


def as_skill(connection: Connection, caller: Caller, row: AnyRow) -> wire.Skill:
    return wire.Skill.model_validate(fields_of(connection, caller, row))


def as_version(connection: Connection, caller: Caller, row: AnyRow) -> wire.Version:
    return wire.Version.model_validate(fields_of(connection, caller, row))


def fields_of(connection: Connection, caller: Caller, row: AnyRow) -> dict[str, Any]:
    """Return a row of `SKILLS` or `VERSIONS`, without a successor that `caller` may not know of."""
    fields = row._asdict()
    if (mark := row.deprecation) and mark["successor"]:
        namespace, _, name = mark["successor"].partition("/")
        if not _one(connection, caller, _SKILL_BY_NAME, namespace=namespace, name=name):
            fields["deprecation"] = mark | {"successor": None}
    return fields


def _unknown(caller: Caller, message: str) -> NotFoundError:
    caller.require_user()  # With a token, it might be found.
    return NotFoundError(message, hint="See what it has: skillkit list")


def _one(
    connection: Connection, caller: Caller, lookup: Select[Any], **values: str | int
) -> AnyRow | None:
    """Run a `_lookup`, and return its row if the rule of `visible` lets the caller see it."""
    row = connection.execute(lookup, values).first()
    if row is None:
        return None
    if row.review != "approved":
        return row if caller.can("uploader", row.namespace) else None
    return row if caller.may_read(row.namespace, public=row.public) else None
