"""Answers the addresses under /ui that no page has, such as one that a person has shortened."""

from urllib.parse import quote, urlencode

from fastapi import FastAPI, Response
from starlette.types import Receive, Scope, Send

from skillkit.errors import NotFoundError
from skillkit_registry.subpath import route_path
from skillkit_registry.web.context import ThisContext, redirect
from skillkit_registry.web.guard import page_router

_router = page_router()


def install(app: FastAPI) -> None:
    """Become the app's last resort. A route for all of /ui would hide the forms' addresses."""
    not_found, [route] = app.router.default, _router.routes

    async def default(scope: Scope, receive: Receive, send: Send) -> None:
        is_page = scope.get("method") == "GET" and f"{route_path(scope)}/".startswith("/ui/")
        await (route.handle if is_page else not_found)(scope, receive, send)

    app.router.default = default


@_router.get("/ui")
def nearest_page(context: ThisContext) -> Response:
    path = route_path(context.request.scope)
    match [part for part in path.split("/") if part][1:]:
        case [] | ["skills"]:
            return redirect("/")
        case ["skills", namespace]:
            return redirect(f"/?{urlencode({'namespace': namespace})}")
        case ["collections", namespace]:
            return redirect(f"/ui/collections?{urlencode({'namespace': namespace})}")
        case ["skills", namespace, name, "versions", version]:
            skill = quote(f"{namespace}/{name}")
            return redirect(f"/ui/skills/{skill}?{urlencode({'version': version})}")
    raise NotFoundError(f"there is no page at {path!r}", hint="Check the address.")
