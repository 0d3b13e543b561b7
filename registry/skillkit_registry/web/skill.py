"""A skill's pages. Each shows the default version, or the one that `?version=` names."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Response
from sqlalchemy import Connection

from skillkit import wire
from skillkit.bundle import Bundle
from skillkit.bundle.diff.compare import compare
from skillkit.bundle.frontmatter.access import read_access
from skillkit.errors import BlockedError
from skillkit.server.downloads import attachment
from skillkit.server.paging import Paging
from skillkit_registry.api.download import download
from skillkit_registry.archives import open_bundle
from skillkit_registry.resolve import locate
from skillkit_registry.store import catalog, evaluations, search, signatures
from skillkit_registry.web import contents
from skillkit_registry.web.guard import page_router
from skillkit_registry.web.namespaces import namespace_names
from skillkit_registry.web.review import actions_for
from skillkit_registry.web.visit import PAGE_SIZE, ThisVisit, Visit

VERSIONS_TO_COMPARE = 200

front_page = page_router()
router = page_router("/ui/skills/{namespace}/{name}")


@dataclass(frozen=True)
class Subject:
    """The version that a page is about."""

    visit: Visit
    skill: wire.Skill
    version: wire.Version

    def open(self, version: wire.Version | None = None) -> AbstractContextManager[Bundle]:
        return open_bundle(self.visit.registry, self.visit.caller, version or self.version)

    def page(self, template: str, **values: Any) -> Response:
        return self.visit.page(template, skill=self.skill, version=self.version, **values)


def _subject(visit: ThisVisit, namespace: str, name: str, version: str = "default") -> Subject:
    with visit.registry.database.read() as connection:
        found = locate(connection, visit.caller, f"{namespace}/{name}@{version}")
        return Subject(visit, catalog.get_skill(connection, visit.caller, found.skill_id), found)


ThisSubject = Annotated[Subject, Depends(_subject)]


@router.get("")
def overview(visit: ThisVisit, subject: ThisSubject) -> Response:
    skill, version = subject.skill, subject.version
    with visit.registry.database.read() as connection:
        details = catalog.version_details(connection, visit.caller, version)
        signed = signatures.of_version(connection, version)
        results = evaluations.of_version(connection, version)
    try:
        with subject.open() as bundle:
            document = contents.instructions(bundle, version)
    except BlockedError:
        document = None
    pin = "" if version.version == skill.default_version else f"@{version.label or version.version}"
    return subject.page(
        "overview",
        document=document,
        served=version.served,
        reference=catalog.full_name(skill) + pin,
        access=read_access(details.metadata),
        findings=details.findings,
        signatures=signed,
        evaluations=results,
        actions=list(actions_for(visit.caller, skill, version)),
    )


@router.get("/files")
def files(subject: ThisSubject) -> Response:
    with subject.open() as bundle:
        return subject.page("files", files=bundle.files)


@router.get("/files/{path:path}")
def source(subject: ThisSubject, path: str) -> Response:
    with subject.open() as bundle:
        file = contents.find_file(bundle, path)
        return subject.page("file", file=file, lines=contents.source_lines(file))


@router.get("/raw/{path:path}")
def raw(subject: ThisSubject, path: str) -> Response:
    """Always a download, so that a skill's HTML or SVG never becomes a page of this origin."""
    with subject.open() as bundle:
        content = contents.find_file(bundle, path).read()
    return Response(content, headers=attachment(path), media_type="application/octet-stream")


@router.get("/download")
def archive(visit: ThisVisit, subject: ThisSubject) -> Response:
    return download(visit.request, visit.registry, visit.caller, subject.version)


@router.get("/versions")
def versions(visit: ThisVisit, subject: ThisSubject) -> Response:
    with visit.registry.database.read() as connection:
        page = catalog.list_versions(connection, visit.caller, subject.skill, visit.paging)
        results = evaluations.newest(connection, page.data)
    return subject.page("versions", page=page, evaluations=results)


@router.get("/diff")
def diff(visit: ThisVisit, subject: ThisSubject, base: str = "") -> Response:
    skill, version = subject.skill, subject.version
    with visit.registry.database.read() as connection:
        recent = Paging(limit=VERSIONS_TO_COMPARE)
        choices = catalog.list_versions(connection, visit.caller, skill, recent).data
        old: wire.Version | None
        if base:
            old = locate(connection, visit.caller, f"{skill.id}@{base}")
        else:
            old = _predecessor(connection, subject)
    with subject.open(old) if old else nullcontext(Bundle(())) as before, subject.open() as after:
        changes = compare(before, after)
    choices += [each for each in (version, old) if each and each not in choices]
    rows = contents.diff_rows(changes)
    return subject.page("diff", diff=changes, rows=rows, base=old, choices=choices)


def _predecessor(connection: Connection, subject: Subject) -> wire.Version | None:
    """What users had before. Never an unapproved version, in which a change could hide."""
    caller, skill, version = subject.visit.caller, subject.skill, subject.version
    default = catalog.get_version(connection, caller, skill, int(skill.default_version))
    if version.review != "approved" and default.served:
        return default
    earlier = Paging(after=version.id, limit=VERSIONS_TO_COMPARE)
    candidates = catalog.list_versions(connection, caller, skill, earlier).data
    return next((each for each in candidates if each.served), None)


@front_page.get("/")
def browse(visit: ThisVisit, q: str = "", namespace: str = "") -> Response:
    caller, q, within = visit.caller, q.strip(), namespace or None
    with visit.registry.database.read() as connection:
        if q:
            page = search.find(
                connection, caller, q, namespace=within, after=visit.after, limit=PAGE_SIZE
            )
        else:
            page = catalog.list_skills(connection, caller, visit.paging, namespace=within)
            if not page.data:
                caller.require_user()  # Nothing is public, so signing in is all there is to do.
        names = namespace_names(connection, caller)
    return visit.page("browse", page=page, q=q, namespace=namespace, namespaces=names)
