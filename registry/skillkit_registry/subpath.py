"""Serves the registry under a sub-path of its host, such as /tools.

Code and templates write every address as if the registry were at the root: `/ui/users`. The
sub-path is ASGI's `root_path`, and is added on the way out, to each redirect and each page's links.
"""

import ipaddress
import logging
import re
from collections.abc import Sequence
from functools import cache
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.routing import BaseRoute, Match
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from skillkit.errors import ConfigError

logger = logging.getLogger(__name__)

MAX_LENGTH = 200

_RULE = f"A sub-path may have {MAX_LENGTH} ASCII letters, digits and -._~ between single slashes."
# Nothing here needs escaping in HTML, a header or a shell, or can make a link leave the host.
_SUB_PATH = re.compile(r"(/(?!\.\.?(/|$))[A-Za-z0-9._~-]+)*")
# A page's text may spell an attribute, but never a tag, since its `<` is escaped.
_LINK = re.compile(r'<\w++(?:\s++[\w-]++(?:="[^"]*+")?)*?\s++(?:href|src|(?:form)?action)="(?=/)')


def of_public_url(url: str) -> str:
    """Return the sub-path in the registry's public URL, which is empty at a host's root."""
    try:
        parts = urlsplit(url)
        is_plain = parts.scheme in ("http", "https") and parts.hostname and not set(url) & {*"?#@"}
    except ValueError:
        is_plain = False
    if not is_plain or (sub_path := _parse(parts.path)) is None:
        raise ConfigError(
            f"{url!r} cannot be the URL of the registry",
            hint=f"Write it like https://skills.example.com or https://example.com/tools. {_RULE}",
        )
    return sub_path


def route_path(scope: Scope) -> str:
    """Return a request's path without the sub-path, as the routes spell it."""
    path: str = scope["path"]
    return path.removeprefix(scope.get("root_path", ""))


def add_to_links(html: str, sub_path: str) -> str:
    return _LINK.sub(lambda start: start[0] + sub_path, html) if sub_path else html


def mount(
    app: ASGIApp, routes: Sequence[BaseRoute], *, fixed: str, trusted_proxies: Sequence[str]
) -> ASGIApp:
    """Serve `app` under the `fixed` sub-path, or else the one that a trusted proxy names.

    This must see the proxy's own address, so it goes outside whatever reads X-Forwarded-For.
    """
    networks = [ipaddress.ip_network(each) for each in trusted_proxies]

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if not (sub_path := fixed or _forwarded(scope, networks)):
            await app(scope, receive, send)
            return

        async def add_to_redirect(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if headers.get("location", "").startswith("/"):
                    headers["location"] = sub_path + headers["location"]
            await send(message)

        if _is_stripped(scope, sub_path, routes):  # ASGI wants the whole path.
            scope["path"] = sub_path + scope["path"]
            scope["raw_path"] = sub_path.encode() + scope["raw_path"]
        scope["root_path"] = sub_path
        await app(scope, receive, add_to_redirect)

    return serve


def _parse(text: str) -> str | None:
    path = text.removesuffix("/")
    return path if len(path) <= MAX_LENGTH and _SUB_PATH.fullmatch(path) else None


def _forwarded(
    scope: Scope, networks: Sequence[ipaddress.IPv4Network | ipaddress.IPv6Network]
) -> str:
    if not ((sent := Headers(scope=scope).getlist("x-forwarded-prefix")) and scope.get("client")):
        return ""
    peer = ipaddress.ip_address(scope["client"][0])
    if not any(peer in network for network in networks):
        return ""
    if (sub_path := _parse(sent[-1])) is None:  # The last is the nearest proxy's.
        _warn_once()
    return sub_path or ""


@cache
def _warn_once() -> None:
    logger.warning("An X-Forwarded-Prefix that is not like /tools was ignored. %s", _RULE)


def _is_stripped(scope: Scope, sub_path: str, routes: Sequence[BaseRoute]) -> bool:
    """Return whether the proxy has taken the sub-path off the request's path."""
    if not f"{scope['path']}/".startswith(f"{sub_path}/"):
        return True
    # A route may start as the sub-path does, such as the index of a namespace called `tools`.
    return any(route.matches(dict(scope))[0] is not Match.NONE for route in routes)
