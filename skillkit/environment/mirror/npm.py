"""Present the user's npm registries as one."""

import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urljoin, urlsplit

from skillkit.environment.indexes.index import Index
from skillkit.environment.mirror.fetcher import Fetcher, ListingCache
from skillkit.environment.mirror.replies import MirrorError, NotFoundError, Reply
from skillkit.environment.mirror.server import Request

_ABBREVIATED = "application/vnd.npm.install-v1+json"
_PART = r"[\w~][\w.~-]{0,213}"
_NAME = rf"(?:@{_PART}/{_PART}|{_PART})"
_PACKUMENT = re.compile(rf"/({_NAME})", re.ASCII)
# A lock file's addresses have the path of the registry that they were written for. GitHub's
# registry has the second form.
_TARBALLS = (
    re.compile(rf"/({_NAME})/-/(?:@{_PART}/)?([^/]+\.tgz)$", re.ASCII),
    re.compile(rf"/download/({_NAME})/([^/]+)/[0-9a-f]+$", re.ASCII),
)
# A registry adds other fields of its own, in which it may write its address.
_PACKUMENT_FIELDS = ("name", "description", "dist-tags", "time", "modified", "license", "readme")
_DIST_FIELDS = ("integrity", "shasum", "fileCount", "unpackedSize")
_SHORTEST_SECRET = 8  # A shorter one would turn up by chance.


class NpmMirror:
    def __init__(
        self, registry_for: Callable[[str], Awaitable[Index]], fetcher: Fetcher, *, public: bool
    ) -> None:
        """`public` means that every package comes from npm's default registry."""
        self._registry_for = registry_for
        self._fetcher = fetcher
        self._public = public
        self._recent: ListingCache[str] = ListingCache()

    @asynccontextmanager
    async def respond(self, request: Request) -> AsyncIterator[Reply]:
        if packument := _PACKUMENT.fullmatch(request.path):
            yield await self._page(packument[1], request)
            return
        tarball = next(filter(None, (form.search(request.path) for form in _TARBALLS)), None)
        if not tarball:
            raise NotFoundError("only packages and their tarballs are served")
        name, file = tarball.groups()
        version = file.removeprefix(f"{_unscoped(name)}-").removesuffix(".tgz")
        registry = await self._registry_for(name)
        url = self._recent.get(name, version)
        if not url:
            url = (await self._packument(registry, name, abbreviated=True))[1].get(version)
        if not url:
            raise NotFoundError("the registry lists no such version")
        label = _tarball_path(name, version)
        async with self._fetcher.download(registry, url, label=label) as download:
            yield download

    async def _page(self, name: str, request: Request) -> Reply:
        registry = await self._registry_for(name)
        abbreviated = _ABBREVIATED in request.accept
        packument, tarballs = await self._packument(registry, name, abbreviated=abbreviated)
        # npm takes its default registry's address to mean the one that it is set to. So links
        # to there come to the mirror, and a lock file gets what it would get on the host.
        as_on_host = self._public and request.user_agent.startswith("npm/")
        base = registry.url.rstrip("/") if as_on_host else request.mirror_url
        versions = {
            version: _manifest(packument["versions"][version], base + _tarball_path(name, version))
            for version in tarballs
        }
        shown = {key: packument[key] for key in _PACKUMENT_FIELDS if key in packument}
        text = json.dumps({**shown, "versions": versions}, separators=(",", ":"))
        for secret in () if self._public and not registry.authorization else _secrets(registry):
            text = text.replace(secret, "redacted")
        return Reply.of(text.encode(), "application/json")

    async def _packument(
        self, registry: Index, name: str, *, abbreviated: bool
    ) -> tuple[dict[str, Any], dict[str, str]]:
        """Return a package's document, and the address of each version's tarball."""
        url = registry.url_of(name.replace("/", "%2f"))
        accept = f"{_ABBREVIATED}, application/json;q=0.8" if abbreviated else "application/json"
        document = await self._fetcher.read(registry, url, label=f"/{name}", accept=accept)
        try:
            packument = json.loads(document.content)
            tarballs = {
                version: _absolute(link, document.url)
                for version, manifest in packument.get("versions", {}).items()
                if (link := manifest.get("dist", {}).get("tarball"))
            }
        except (ValueError, AttributeError, RecursionError):
            raise MirrorError("the registry sent a document that cannot be read") from None
        if tarballs:
            self._recent.put(name, tarballs)
        return packument, tarballs


def _absolute(link: str, base: str) -> str:
    # A package can have thousands of versions, and joining is slow.
    return link if link.startswith(("https://", "http://")) else urljoin(base, link)


def _unscoped(name: str) -> str:
    return name.rpartition("/")[2]


def _tarball_path(name: str, version: str) -> str:
    return f"/{name}/-/{_unscoped(name)}-{version}.tgz"


def _manifest(manifest: dict[str, Any], tarball: str) -> dict[str, Any]:
    kept = {
        key: value for key, value in manifest.items() if key[:1] != "_" or key == "_hasShrinkwrap"
    }
    dist = {key: manifest["dist"][key] for key in _DIST_FIELDS if key in manifest["dist"]}
    return {**kept, "dist": {**dist, "tarball": tarball}}


def _secrets(registry: Index) -> list[str]:
    """Return the parts of a registry's address and token that a manifest must not repeat."""
    parts = urlsplit(registry.url)
    path = parts.path.rstrip("/")
    token = (registry.authorization or "").partition(" ")[2]
    texts = (parts.netloc + path if path else "", parts.query, token)
    return [json.dumps(text)[1:-1] for text in texts if len(text) >= _SHORTEST_SECRET]
