"""The context of one request from a browser: who made it, and how to answer with a page."""

import hmac
import re
import time
from dataclasses import dataclass
from typing import Annotated, get_args
from urllib.parse import quote, urlencode

from fastapi import Form, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic import AfterValidator

from skillkit import wire
from skillkit.server.paging import Paging
from skillkit.server.requests import from_state
from skillkit.text import count
from skillkit_registry.access import ANONYMOUS, Caller
from skillkit_registry.registry import Registry
from skillkit_registry.store import sessions
from skillkit_registry.web import formatting

PAGE_SIZE = 30

_LOCAL_PATH = re.compile(r"/(ui/[!-~]*|\?[!-~]*)?")

_TEMPLATES = Environment(
    loader=PackageLoader("skillkit_registry.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(
    count_of=count,
    relative_time=formatting.relative_time,
    reveal=formatting.reveal,
    sentence=formatting.sentence,
    timestamp=formatting.timestamp,
)
_TEMPLATES.globals.update(
    action_url=formatting.action_url,
    file_url=formatting.file_url,
    skill_url=formatting.skill_url,
    tokens_url=formatting.tokens_url,
    version_url=formatting.version_url,
    roles=get_args(wire.Role),
)


@dataclass
class PageContext:
    request: Request
    caller: Caller = ANONYMOUS
    cookie: str = ""
    """The session's secret or, before signing in, a random value that only this browser has."""

    def __post_init__(self) -> None:
        self.cookie = self.request.cookies.get(self._cookie_name, "")

    @property
    def registry(self) -> Registry:
        registry: Registry = self.request.app.state.registry
        return registry

    @property
    def csrf(self) -> str:
        """The forms' CSRF token. It derives from the cookie, so replicas need no shared key."""
        return hmac.new(self.cookie.encode(), b"csrf", "sha256").hexdigest()

    @property
    def origin(self) -> str:
        return str(self.request.base_url).removesuffix("/")

    @property
    def after(self) -> str | None:
        return self.request.query_params.get("after") or None

    @property
    def paging(self) -> Paging:
        return Paging(after=self.after, limit=PAGE_SIZE)

    @property
    def previous_url(self) -> str:
        return local_path(self.request.headers.get("referer", "").removeprefix(self.origin))

    @property
    def sign_in_url(self) -> str:
        """A sign-in link that leads back here or, from a form, to the page that it was on."""
        query = urlencode(self.request.query_params)
        here = quote(self.request.scope["path"]) + (f"?{query}" if query else "")
        back = here if self.request.method == "GET" else self.previous_url
        return "/ui/sign-in" + ("" if back == "/" else f"?{urlencode({'next': back})}")

    def page_url(self, after: str | None) -> str:
        query = {**self.request.query_params, "after": after}
        return f"?{urlencode({name: value for name, value in query.items() if value})}"

    def has_role_anywhere(self, role: wire.Role) -> bool:
        """Return whether to link to the pages for a role. This guards nothing."""
        limit = self.caller.token.namespace if self.caller.token else None
        return any(self.caller.can(role, name) for name in (limit or "", *self.caller.memberships))

    def page(self, template: str, /, *, status: int = 200, **values: object) -> Response:
        html = _TEMPLATES.get_template(f"{template}.html").render(
            values, context=self, now=time.time()
        )
        # A skill's frontmatter can spell a lone surrogate, which UTF-8 cannot.
        return HTMLResponse(html.encode(errors="replace"), status)

    def with_cookie(self, response: Response, cookie: str | None) -> Response:
        response.set_cookie(
            self._cookie_name,
            cookie or "",
            max_age=sessions.LIFETIME_SECONDS if cookie else 0,
            secure=self._secure,
            httponly=True,
            samesite="lax",
        )
        return response

    @property
    def _secure(self) -> bool:
        return bool(self.request.scope["scheme"] == "https")

    @property
    def _cookie_name(self) -> str:
        # The prefix keeps sibling hosts from setting the cookie. Browsers want HTTPS for it.
        return "__Host-skillkit" if self._secure else "skillkit"


def local_path(wanted: str) -> str:
    """Return `wanted` if it is one of these pages, or "/", so no link leads off the registry."""
    return wanted if _LOCAL_PATH.fullmatch(wanted) else "/"


def redirect(url: str) -> Response:
    return RedirectResponse(url, 303)


ThisContext = Annotated[PageContext, from_state("context")]
Text = Annotated[str, Form(), AfterValidator(str.strip)]
Checkbox = Annotated[bool, Form()]
