"""The web UI. Its pages are rendered on the server; they need no script and allow none."""

from importlib import resources

from fastapi import FastAPI, Response

from skillkit_registry.web import (
    audit,
    collections,
    fallback,
    files,
    home,
    members,
    namespaces,
    queue,
    review,
    sign_in,
    skill,
    tokens,
    usage,
    users,
    versions,
)

_PAGES = (
    audit,
    collections,
    files,
    home,
    members,
    namespaces,
    queue,
    review,
    sign_in,
    skill,
    tokens,
    usage,
    users,
    versions,
)
_STATIC = resources.files(__name__) / "static"
# Later sheets override earlier ones.
_SHEETS = ("base.css", "home.css", "overview.css", "documents.css", "versions.css")
_ASSETS = {"style.css": ("text/css", _SHEETS), "icon.svg": ("image/svg+xml", ("icon.svg",))}


def install(app: FastAPI) -> None:
    app.get("/ui/static/{name}", include_in_schema=False)(_asset)
    for module in _PAGES:
        app.include_router(module.router, include_in_schema=False)
    fallback.install(app)


def _asset(name: str) -> Response:
    """Serve the style sheet or the icon. There is no guard, so no database is needed."""
    if name not in _ASSETS:
        return Response("There is no such file.", 404, media_type="text/plain")
    media_type, parts = _ASSETS[name]
    content = b"\n".join((_STATIC / part).read_bytes() for part in parts)
    return Response(content, media_type=media_type, headers={"cache-control": "max-age=600"})
