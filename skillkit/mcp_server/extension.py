"""MCP's skills extension, and its resources: `skill://NAMESPACE/NAME/PATH`."""

import base64
import logging
import mimetypes
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeAlias, TypeVar
from urllib.parse import quote, unquote

import anyio.to_thread
from mcp import MCPError, types
from mcp.extensions.skills.catalog import SkillCatalog
from mcp.extensions.skills.server import Skills
from mcp.extensions.skills.types import (
    MAX_RESOURCES_PER_SKILL,
    MAX_TOTAL_SIZE,
    GetSkillRequestParams,
    GetSkillResult,
    ListSkillsRequestParams,
    ListSkillsResult,
    ReadResourceDirectoryRequestParams,
    ReadResourceDirectoryResult,
)
from mcp.server.context import ServerRequestContext

from skillkit.bundle.names import is_skill_name, is_valid_name
from skillkit.errors import BadReferenceError, BundleError, NotFoundError, SkillkitError
from skillkit.mcp_server.library import OUTAGES, SKILL_FILE, Library, OfferedSkill

logger = logging.getLogger(__name__)

T = TypeVar("T")
Context: TypeAlias = ServerRequestContext[Any, Any]

SCHEME = "skill://"
PAGE_SIZE = 50


class RegistrySkills(Skills):
    """Loads a skill when it is asked for, where the SDK's own catalog holds all in memory."""

    def __init__(self, library: Library) -> None:
        super().__init__(list_skills=self._list, get_skill=self._get, read_directory=self._children)
        self._library = library

    async def list_resources(self, ctx: Context) -> Sequence[types.Resource]:
        """List only the first skills' SKILL.md, since the SDK gives a provider no pages."""
        page = await _in_thread(lambda: self._library.page(limit=PAGE_SIZE))
        return [
            types.Resource(
                uri=_uri(offer),
                name=offer.full_name,
                description=offer.skill.description,
                mime_type="text/markdown",
            )
            for offer in page.offers
        ]

    async def read_resource(
        self, ctx: Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult | None:
        if not params.uri.startswith(SCHEME):
            return None
        return await _in_thread(lambda: self._read(params.uri))

    async def _list(self, _: Context, params: ListSkillsRequestParams) -> ListSkillsResult:
        return await _in_thread(lambda: self._entries(params.cursor))

    async def _get(self, _: Context, params: GetSkillRequestParams) -> GetSkillResult:
        entry = await _in_thread(lambda: _pick(self._catalog_at(params.uri).skills, params.uri))
        return GetSkillResult(skill=entry)

    async def _children(
        self, _: Context, params: ReadResourceDirectoryRequestParams
    ) -> ReadResourceDirectoryResult:
        uri = params.uri
        children = await _in_thread(lambda: _pick(self._catalog_at(uri).directories, uri))
        return ReadResourceDirectoryResult(resources=list(children))

    def _entries(self, cursor: str | None) -> ListSkillsResult:
        page = self._library.page(limit=PAGE_SIZE, cursor=cursor)
        entries = []
        for offer in page.offers:
            try:
                entries.append(_catalog(offer).skills[_uri(offer)])
            except BundleError as error:
                logger.warning("%r", error.message)
        return ListSkillsResult(skills=entries, next_cursor=page.next_cursor)

    def _catalog_at(self, uri: str) -> SkillCatalog:
        return _catalog(self._library.open(_split(uri)[0]))

    def _read(self, uri: str) -> types.ReadResourceResult:
        name, path = _split(uri)
        data = b"".join(self._library.open(name).file(path).chunks())
        return types.ReadResourceResult(contents=[_contents(uri, data)])


async def _in_thread(work: Callable[[], T]) -> T:
    try:
        return await anyio.to_thread.run_sync(work)
    except SkillkitError as error:
        code = types.INTERNAL_ERROR if isinstance(error, OUTAGES) else types.INVALID_PARAMS
        raise MCPError(code=code, message=str(error)) from error


def _uri(offer: OfferedSkill) -> str:
    return f"{SCHEME}{quote(offer.full_name)}/{SKILL_FILE}"


def _split(uri: str) -> tuple[str, str]:
    """Return the skill's full name, and the path within it."""
    namespace, _, rest = uri.removeprefix(SCHEME).partition("/")
    name, _, path = map(unquote, rest.partition("/"))
    if not (uri.startswith(SCHEME) and is_valid_name(namespace) and is_skill_name(name)):
        raise BadReferenceError(
            f"{uri!r} is not in a skill", hint=f"Write {SCHEME}NAMESPACE/NAME/{SKILL_FILE}"
        )
    return f"{namespace}/{name}", path


def _pick(by_uri: Mapping[str, T], uri: str) -> T:
    if uri not in by_uri:
        raise NotFoundError(f"there is no {uri!r}")
    return by_uri[uri]


def _catalog(offer: OfferedSkill) -> SkillCatalog:
    """Apply the extension's stricter rules, as some hosts drop a list for one bad entry."""
    unfit = f"{offer.version.pin} does not fit the skills extension"
    hint = "Read it with the read_skill tool."
    files = offer.files()
    if len(files) > MAX_RESOURCES_PER_SKILL or sum(f.size for f in files.values()) > MAX_TOTAL_SIZE:
        limits = f"{MAX_RESOURCES_PER_SKILL} files or {MAX_TOTAL_SIZE // 2**20} MiB"
        raise BundleError(f"{unfit}: it has more than {limits}", hint=hint)
    try:
        return SkillCatalog(
            {f"{offer.full_name}/{path}": b"".join(file.chunks()) for path, file in files.items()}
        )
    except ValueError as error:
        raise BundleError(f"{unfit}: {error}", hint=hint) from error


def _contents(uri: str, data: bytes) -> types.TextResourceContents | types.BlobResourceContents:
    """Keep every byte, because hosts check them against the entry's digest."""
    kind = "text/markdown" if uri.lower().endswith(".md") else mimetypes.guess_type(uri)[0]
    if b"\0" not in data:
        with suppress(UnicodeDecodeError):
            return types.TextResourceContents(uri=uri, mime_type=kind, text=data.decode())
    return types.BlobResourceContents(uri=uri, mime_type=kind, blob=base64.b64encode(data).decode())
