"""Present the user's Python indexes as one."""

import asyncio
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from packaging.utils import canonicalize_name

from skillkit.environment.indexes.index import Index
from skillkit.environment.mirror.fetcher import Fetcher, ListingCache, local_path, read_local
from skillkit.environment.mirror.replies import ForbiddenError, MirrorError, NotFoundError, Reply
from skillkit.environment.mirror.server import Request
from skillkit.environment.mirror.simple import ACCEPT, Link, parse_page, render_page

_PATHS = (
    re.compile(
        r"/(?:simple|index)/(?P<project>[A-Za-z0-9][\w.-]{0,213})/(?P<file>[^/]*)", re.ASCII
    ),
    # These are the default index's own paths, which a uv.lock has. The file's name is enough.
    re.compile(
        r"/packages/(?:.*/)?(?P<file>(?P<project>\w[\w.]{0,213})-[^/]+\.whl[^/]*)", re.ASCII
    ),
    re.compile(r"/packages/(?:.*/)?(?P<file>(?P<project>\w[\w.-]{0,213})-v?\d[^/]*)", re.ASCII),
)

Files = dict[str, tuple[Index, Link]]


class PythonMirror:
    def __init__(self, indexes: Sequence[Index], fetcher: Fetcher, *, public: bool) -> None:
        """`public` means that the only index is uv's default, whose paths hold no credential."""
        self._public = public
        self._indexes = indexes
        self._fetcher = fetcher
        self._recent: ListingCache[tuple[Index, Link]] = ListingCache()

    @asynccontextmanager
    async def respond(self, request: Request) -> AsyncIterator[Reply]:
        path = next(filter(None, (form.fullmatch(request.path) for form in _PATHS)), None)
        if not path:
            raise NotFoundError("only /simple/PROJECT/ and the files listed there are served")
        project, name = canonicalize_name(path["project"]), path["file"]
        if not name:
            links = (link for _, link in (await self._files(project)).values())
            yield render_page(links, keep_folders=self._public)
            return
        filename = name.removesuffix(".metadata")
        found = self._recent.get(project, filename) or (await self._files(project)).get(filename)
        url = found and (found[1].url if name == filename else found[1].metadata_url)
        if not (found and url):
            raise NotFoundError("the index lists no such file")
        async with self._fetcher.download(found[0], url, label=f"/{project}/{name}") as download:
            yield download

    async def _files(self, project: str) -> Files:
        """Return the files of the first index that has `project`, and those of find-links."""
        files: Files = {}
        for index in self._indexes:
            if index.flat:
                files = _named(index, await self._links(index, project)) | files
        try:
            files = await self._from_first_index(project) | files
        except MirrorError:
            if not files:
                raise
        if not files:
            raise NotFoundError("no index that the user is set to has this package")
        self._recent.put(project, files)
        return files

    async def _from_first_index(self, project: str) -> Files:
        """Ask the indexes in order. One that fails ends the search, since it may own the name."""
        files: Files = {}
        for index in self._indexes:
            if index.flat:
                continue
            try:
                links = await self._links(index, project)
            except MirrorError:
                if files:
                    break
                raise
            # A folder that holds the very files of a later index is a partial copy of it.
            digests = {link.digest for _, link in files.values() if link.digest}
            if not files or any(link.digest in digests for link in links):
                files = _named(index, links) | files
            if links and not index.local:
                break
        return files

    async def _links(self, index: Index, project: str) -> list[Link]:
        url = index.url if index.flat else index.url_of(f"{project}/")
        try:
            if index.local:
                return await asyncio.to_thread(_local_links, url, project)
            document = await self._fetcher.read(index, url, label=f"/{project}/", accept=ACCEPT)
        except NotFoundError:
            return []
        except ForbiddenError:
            # A bucket answers 403 for a page that it lacks. One that refuses us does so for all.
            if await self._is_readable(index):
                return []
            raise
        links = await asyncio.to_thread(parse_page, document)
        return [link for link in links if link.belongs_to(project)]

    async def _is_readable(self, index: Index) -> bool:
        try:
            async with self._fetcher.download(index, index.url_of(""), label="/"):
                return True
        except MirrorError:
            return False


def _named(index: Index, links: Sequence[Link]) -> Files:
    return {link.filename: (index, link) for link in links}


def _local_links(url: str, project: str) -> list[Link]:
    """Read a page on disk, or list a folder that has none."""
    path = local_path(url)
    page = path / "index.html" if path.is_dir() else path
    try:
        links = parse_page(read_local(page))
    except NotFoundError:
        links = []
    if not links:
        links = [Link(file.name, file.as_uri()) for file in sorted(path.glob("*"))]
    return [link for link in links if link.belongs_to(project)]
