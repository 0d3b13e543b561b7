"""Reads the address of a code host's web page as a repository, a revision and a path."""

import re
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

_URL = re.compile(
    r"(?P<server>https?://[^/@?#]+)(?P<path>/[^?#]*)(?:\?(?P<query>[^#]*))?(?:#(?P<fragment>.*))?",
    re.IGNORECASE,
)
_NAME = r"/[^/@]+"
# In each, `rest` is a revision and then a path. The first match counts.
_LAYOUTS = (
    # GitLab, whose groups nest.
    rf"(?P<repository>(?:{_NAME})+)/-/(?:tree|blob|raw|commit|tags)/(?P<rest>.+)",
    # GitHub, and Bitbucket Cloud's `src`.
    rf"(?P<repository>{_NAME}{_NAME})/(?:tree|blob|commit|releases/tag)/(?P<rest>.+)",
    # Gitea and Forgejo, which may be served under a path.
    rf"(?P<repository>(?:{_NAME}){{2,}}?)/(?:src|raw)/(?:branch|tag|commit)/(?P<rest>.+)",
    rf"(?P<repository>{_NAME}{_NAME})/(?:src|raw)/(?P<rest>.+)",
)
_GITHUB_RAW = re.compile(rf"(?P<repository>{_NAME}{_NAME})/(?P<rest>.+)")
_BITBUCKET_SERVER = re.compile(
    r"(?P<prefix>.*?)/(?P<owner>projects|users)/(?P<key>[^/]+)/repos/(?P<name>[^/]+)"
    r"(?:/browse(?P<path>/.*)?|/)?"
)
_HOME_PAGE_KEYS = frozenset({"tab", "ref_type", "ref", "_a", "files", "source"})


class Page(NamedTuple):
    url: str
    rev: str | None
    path: str
    rev_may_continue: bool = False
    """Whether `path` may start with the rest of a revision that has a slash in its name."""


def read_page(text: str) -> Page | None:
    """Return what a page shows, or None if `text` is not plainly the address of a page."""
    if not (url := _URL.fullmatch(text)):
        return None
    server, path, fragment = url["server"], url["path"], url["fragment"] or ""
    query = dict(parse_qsl(url["query"] or ""))
    if "/_git/" in path and query:  # Azure DevOps writes GB before a branch, GT or GC otherwise.
        return Page(server + path, query.get("version", "")[2:] or None, query.get("path", ""))
    if re.search(r"\.git/?(@|$)", path):
        return None
    if page := _BITBUCKET_SERVER.fullmatch(path):
        key = page["key"] if page["owner"] == "projects" else f"~{page['key']}"
        repository = f"{server}{page['prefix']}/scm/{key}/{page['name']}.git"
        return Page(repository, query.get("at"), unquote(page["path"] or ""))
    if server.lower().endswith("//raw.githubusercontent.com"):
        server, page = "https://github.com", _GITHUB_RAW.fullmatch(path)
    else:
        page = next(filter(None, (re.fullmatch(each, path) for each in _LAYOUTS)), None)
    if page:
        rest = re.sub("^refs/(heads|tags)/", "", page["rest"]).strip("/")
        rev, _, folder = map(unquote, rest.partition("/"))
        # After a folder or a query, a fragment is only a place on the page.
        if not (folder or query or fragment == "readme"):
            return Page(server + page["repository"], rev, unquote(fragment))
        return Page(server + page["repository"], rev, folder, rev_may_continue=bool(folder))
    is_home = all(key in _HOME_PAGE_KEYS or key.startswith("utm_") for key in query)
    if "@" not in path and is_home and (query or fragment == "readme"):
        return Page(server + path.rstrip("/"), None, "")
    return None
