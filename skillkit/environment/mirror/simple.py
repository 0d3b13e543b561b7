"""Read and write the pages of Python's simple repository API (PEPs 503, 658, 691 and 700)."""

import html
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from html.parser import HTMLParser
from urllib.parse import quote, unquote, urldefrag, urljoin, urlsplit

from pydantic import AliasChoices, BaseModel, Field

from skillkit.environment.mirror.fetcher import Document
from skillkit.environment.mirror.replies import MirrorError, Reply

ACCEPT = (
    "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, "
    "text/html;q=0.01"
)

_DISTRIBUTION = re.compile(r"\w[\w.+!-]*\.(?:whl|zip|tgz|tar(?:\.gz|\.bz2|\.xz)?)", re.ASCII)
_HASH = re.compile(r"(?:md5|sha\d+)=[0-9a-fA-F]+")
_PLAIN_ATTRIBUTES = ("data-requires-python", "data-yanked", "data-upload-time")


@dataclass(frozen=True, slots=True)
class Link:
    """A link names a file on a project's page. All but its `url` may be shown to the container."""

    filename: str
    url: str = field(repr=False)
    digest: str = ""
    """This is empty, or has the form `sha256=0f17...`."""
    attributes: Mapping[str, str] = field(default_factory=dict)

    def belongs_to(self, project: str) -> bool:
        """Return whether this is a wheel or a source archive of `project`, a normalised name."""
        pattern = project.replace("-", "[-_.]+") + r"-v?\d"
        named = re.match(pattern, self.filename, re.IGNORECASE)
        return bool(named and _DISTRIBUTION.fullmatch(self.filename))

    @property
    def metadata_url(self) -> str | None:
        parts = urlsplit(self.url)
        offered = "data-core-metadata" in self.attributes
        return parts._replace(path=f"{parts.path}.metadata").geturl() if offered else None


def parse_page(document: Document) -> list[Link]:
    try:
        return list(
            _from_json(document) if "json" in document.content_type else _from_html(document)
        )
    except (ValueError, AssertionError):  # The second is how HTMLParser gives up.
        raise MirrorError("the index sent a page that cannot be read") from None


def render_page(links: Iterable[Link], *, keep_folders: bool) -> Reply:
    """Write a project's page as HTML, which every installer reads.

    Its files are beside it, or with `keep_folders` where the index has them below /packages/.
    """
    lines = ["<!DOCTYPE html>", "<html><body>"]
    for link in links:
        target = quote(link.filename) + (f"#{link.digest}" if link.digest else "")
        if keep_folders:
            folders = re.search(r"/packages/([\w./-]*/)", link.url, re.ASCII)
            target = f"/packages/{folders[1] if folders else ''}{target}"
        data = "".join(f' {name}="{html.escape(text)}"' for name, text in link.attributes.items())
        lines.append(f'<a href="{target}"{data}>{link.filename}</a><br>')
    page = "\n".join([*lines, "</body></html>\n"])
    return Reply.of(page.encode(errors="replace"), "text/html; charset=utf-8")


class _File(BaseModel):
    filename: str
    url: str
    hashes: dict[str, str] = {}
    requires_python: str | None = Field(None, alias="requires-python")
    upload_time: str | None = Field(None, alias="upload-time")
    yanked: bool | str | None = False
    metadata: bool | dict[str, str] | None = Field(
        False, validation_alias=AliasChoices("core-metadata", "dist-info-metadata")
    )


class _Project(BaseModel):
    files: list[_File]


def _from_json(document: Document) -> Iterator[Link]:
    for file in _Project.model_validate_json(document.content).files:
        attributes = {
            "data-requires-python": file.requires_python,
            "data-upload-time": file.upload_time,
            "data-yanked": "" if file.yanked is True else file.yanked or None,
            "data-core-metadata": (_digest(file.metadata) or "true") if file.metadata else None,
        }
        given = {name: text for name, text in attributes.items() if text is not None}
        url = urldefrag(urljoin(document.url, file.url)).url
        yield Link(file.filename, url, _digest(file.hashes), given)


def _digest(hashes: Mapping[str, str] | bool) -> str:
    if isinstance(hashes, bool):
        return ""
    names = sorted(hashes, key=lambda name: name != "sha256")
    return next(filter(_HASH.fullmatch, (f"{name}={hashes[name]}" for name in names)), "")


class _AnchorParser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.base = ""
        self.anchors: list[dict[str, str]] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = {name: text or "" for name, text in attrs}
        if tag == "base":
            self.base = self.base or attributes.get("href", "")
        elif tag == "a" and attributes.get("href"):
            self.anchors.append(attributes)


def _from_html(document: Document) -> Iterator[Link]:
    parser = _AnchorParser()
    parser.feed(document.content.decode(errors="replace"))
    base = urljoin(document.url, parser.base)
    for anchor in parser.anchors:
        url, fragment = urldefrag(urljoin(base, anchor["href"]))
        attributes = {name: anchor[name] for name in _PLAIN_ATTRIBUTES if name in anchor}
        metadata = anchor.get("data-core-metadata", anchor.get("data-dist-info-metadata", "false"))
        if metadata != "false":
            attributes["data-core-metadata"] = metadata if _HASH.fullmatch(metadata) else "true"
        filename = unquote(urlsplit(url).path.rpartition("/")[2])
        yield Link(filename, url, fragment if _HASH.fullmatch(fragment) else "", attributes)
