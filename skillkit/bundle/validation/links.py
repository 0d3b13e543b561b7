"""The rule that each link in a skill's Markdown leads to a file that the skill ships."""

import posixpath
import re
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import NamedTuple
from urllib.parse import unquote

from skillkit.bundle.files.bundle import Bundle
from skillkit.bundle.files.paths import lineage, normalise
from skillkit.bundle.findings import Finding
from skillkit.bundle.frontmatter.document import Document, with_line_feeds

_MARKDOWN = (".md", ".markdown")
_SKILL_FOLDER = re.compile(r"(?:\$\{CLAUDE_SKILL_DIR\}|\{baseDir\})/")
_ON_THE_AUTHORS_DISK = re.compile(
    r"file:|[a-z]:[\\/]|~/|/(?:home|users|root|tmp|mnt)/", re.IGNORECASE
)
# A URL, a path on some web site, or a place in the same page.
_NOT_A_FILE = re.compile(r"[a-z][a-z0-9+.-]*:(?![0-9]+$)|www\.|[/#?]|$", re.IGNORECASE)
_SUFFIX = re.compile(r"[#?].*|:[0-9]+$", re.DOTALL)
# What a template leaves for the agent to fill in: {url}, $1, path/to/file, or a bare "link".
_PLACEHOLDER = re.compile(r"[{}<>\[\]$*…]|\.\.\.|path/to/|^[^./\\]*$")
# Whatever may start an inline link. The group is set if the destination needs no parsing.
_INLINE_LINK = re.compile(r"\]\((?!https?://)(?:([^\s()<>\\&]*)\))?")
# The same for the definition of a reference link.
_DEFINITION = re.compile(r"\]:(?!\s*https?://)\s*(?:([^\s<>\\&]*)(?!\S))?")


class _Fault(NamedTuple):
    rule: str
    cause: str
    remedy: str


_OUTSIDE = _Fault(
    "outside-link",
    "is outside the skill",
    "Copy the file into the skill, or link to it by URL: a skill is installed alone.",
)
_MISSING = _Fault("broken-link", "does not exist", "Add the file, or correct the link.")


def check_links(bundle: Bundle, document: Document) -> Iterator[Finding]:
    contents = _LinkTargets(bundle)
    for path, first_line, text in _pages(bundle, document):
        fault_of = partial(contents.fault, posixpath.dirname(path))
        for line, destination in _wanted_links(text, fault_of):
            if fault := fault_of(destination):
                message = f"the link's target, {destination}, {fault.cause}"
                yield Finding.of(fault.rule, path, first_line + line, message, fault.remedy)


def _wanted_links(text: str, wanted: Callable[[str], object]) -> list[tuple[int, str]]:
    """Return the line, from 0, and the destination of each link whose destination is `wanted`."""

    def may_hold(pattern: re.Pattern[str], source: str) -> bool:
        return any(match[1] is None or wanted(match[1]) for match in pattern.finditer(source))

    # Parsing costs more than all other rules together, and little text needs it.
    is_defined = may_hold(_DEFINITION, text)
    if not is_defined and not may_hold(_INLINE_LINK, text):
        return []
    from skillkit.bundle.markdown import links

    found = links(text, lambda part: "]" in part if is_defined else may_hold(_INLINE_LINK, part))
    return [(line, destination) for line, destination in found if wanted(destination)]


def _pages(bundle: Bundle, document: Document) -> Iterator[tuple[str, int, str]]:
    """Yield the path, the first line and the text of each piece of Markdown."""
    yield document.path, document.body_line, document.body
    for file in bundle.files:
        if file.path != document.path and file.path.lower().endswith(_MARKDOWN):
            text = file.read().decode("utf-8-sig", errors="replace")
            yield file.path, 1, with_line_feeds(text)


class _LinkTargets:
    """The files and folders of a bundle that a link can lead to."""

    def __init__(self, bundle: Bundle) -> None:
        self._files = {file.path for file in bundle.files}
        self._left_out = bundle.left_out

    def fault(self, folder: str, destination: str) -> _Fault | None:
        """Return what is wrong with a link from a page in `folder`, if anything is."""
        if destination in self._files or destination.partition("#")[0] in self._files:
            return None
        if _ON_THE_AUTHORS_DISK.match(destination):
            return _OUTSIDE
        if variable := _SKILL_FOLDER.match(destination):
            folder, destination = "", destination[variable.end() :]
        if _NOT_A_FILE.match(destination):
            return None
        written = normalise(unquote(_SUFFIX.sub("", destination)))
        # Markdown starts at the page's folder; agents are told to start at the skill's.
        paths = [posixpath.normpath(posixpath.join(start, written)) for start in (folder, "")]
        if not self._paths.isdisjoint(paths):
            return None
        if near_miss := next(filter(None, map(self._near_miss, paths)), None):
            return near_miss
        if _PLACEHOLDER.search(written) and written != "..":
            return None
        return _OUTSIDE if paths[0].replace("\\", "/").partition("/")[0] == ".." else _MISSING

    def _near_miss(self, path: str) -> _Fault | None:
        if actual := self._spellings.get(path.casefold().replace("\\", "/")):
            cause = "has a backslash" if "\\" in path else "is in the wrong letter case"
            return _Fault("broken-link", f"{cause}, so it fails on Linux", f"The file is {actual}.")
        for left_out in self._left_out:
            if f"{path}/".startswith(f"{left_out.path}/"):
                cause = f"is left out of the bundle ({left_out.reason})"
                return _Fault("broken-link", cause, "Remove the link, or have the file packed.")
        return None

    @cached_property
    def _paths(self) -> set[str]:
        return {".", *(part for path in self._files for part in lineage(path))}

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {path.casefold(): path for path in sorted(self._paths)}
