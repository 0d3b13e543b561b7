"""The pages and downloads of a version's files."""

from fastapi import Response

from skillkit.server.downloads import attachment
from skillkit_registry.api.download import download
from skillkit_registry.web import contents
from skillkit_registry.web.context import ThisContext
from skillkit_registry.web.guard import page_router
from skillkit_registry.web.subject import SKILL_PATH, ThisVersion

router = page_router(SKILL_PATH)


@router.get("/files")
def files(subject: ThisVersion) -> Response:
    with subject.open() as bundle:
        return subject.page("files", files=bundle.files)


@router.get("/files/{path:path}")
def source(subject: ThisVersion, path: str) -> Response:
    with subject.open() as bundle:
        file = contents.find_file(bundle, path)
        return subject.page("file", file=file, lines=contents.source_lines(file))


@router.get("/raw/{path:path}")
def raw(subject: ThisVersion, path: str) -> Response:
    """Send a file as a download, so that a skill's HTML or SVG is never a page of this origin."""
    with subject.open(way="page") as bundle:
        content = contents.find_file(bundle, path).read()
    return Response(content, headers=attachment(path), media_type="application/octet-stream")


@router.get("/download")
def archive(context: ThisContext, subject: ThisVersion) -> Response:
    return download(context.request, context.registry, context.caller, subject.version, way="page")
