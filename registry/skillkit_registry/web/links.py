"""Turns the links in a skill's Markdown into addresses of the registry's pages."""

import posixpath
import re
import unicodedata
from collections import Counter
from urllib.parse import quote, unquote, urlsplit

from skillkit import wire
from skillkit.bundle import Bundle
from skillkit.bundle.files.paths import normalise
from skillkit_registry.web.formatting import file_url, version_url

# As on GitHub, the prefix keeps a skill's anchors apart from the page's own and from `L12`.
ANCHOR_PREFIX = "user-content-"

# With no host, a browser reads `http:/ui/users` as an address on the registry.
_EXTERNAL = re.compile(r"https?://[^/]|mailto:", re.IGNORECASE)
_LINES = re.compile(r"(L\d+)(C\d+)?(-L?\d+(C\d+)?)?")
# Authors write these for the skill's own folder.
_SKILL_FOLDER = re.compile(r"^(\{baseDir\}|\$\{CLAUDE_SKILL_DIR\})/")
_IMAGE_TYPES = {
    ".gif": "image/gif",
    ".jpeg": "image/jpeg",
    ".jpg": "image/jpeg",
    ".png": "image/png",
    ".svg": "image/svg+xml",
    ".webp": "image/webp",
}


def image_type(path: str) -> str | None:
    return _IMAGE_TYPES.get(posixpath.splitext(path)[1].lower())


class Anchors:
    """The anchors of one document."""

    def __init__(self) -> None:
        self.names: dict[str, str] = {}
        """Each anchor's name as the document spells it, by its `id`."""
        self._slugs: Counter[str] = Counter()

    def add_heading(self, text: str) -> str | None:
        """Add the anchor that GitHub gives a heading, which numbers those that repeat."""
        slug = base = "".join(filter(_is_in_slug, text.lower())).replace(" ", "-")
        while slug in self._slugs:
            self._slugs[base] += 1
            slug = f"{base}-{self._slugs[base]}"
        self._slugs[slug] = 0
        return self.add(slug)

    def add(self, name: str) -> str | None:
        """Return the `id` for an anchor's name, or None if an earlier anchor has it."""
        if (anchor := _anchor_id(name)) in self.names:
            return None
        self.names[anchor] = name
        return anchor


class LinkResolver:
    """Resolves the links of one file. Every address that it gives keeps the version."""

    def __init__(self, version: wire.Version, bundle: Bundle, path: str) -> None:
        self._version, self._path = version, path
        self._files = {file.path for file in bundle.files}
        self._folders = {""}
        for folder in self._files:
            while (folder := posixpath.dirname(folder)) not in self._folders:
                self._folders.add(folder)

    def link(self, destination: str, anchors: Anchors) -> str | None:
        """Return where a link leads, or None if that is neither the web nor in the skill."""
        if _EXTERNAL.match(destination):
            return destination
        if (path := self._find(destination)) is None:
            return None
        if path in self._folders:
            return file_url(self._version, path) if path else version_url(self._version, "files")
        page, fragment = file_url(self._version, path), unquote(destination.partition("#")[2])
        if lines := _LINES.fullmatch(fragment):
            return f"{page}#{lines[1]}"
        anchor = _anchor_id(fragment)
        if path != self._path:
            return f"{page}#{quote(anchor)}" if fragment else page
        if fragment and anchor in anchors.names:
            return f"#{quote(anchor)}"
        return "#top" if fragment.lower() in ("", "top") else None

    def image(self, destination: str) -> str | None:
        """Return the address of one of the skill's own images, or else None."""
        path = self._find(destination)
        if path and path in self._files and image_type(path):
            return file_url(self._version, path, "images")
        return None

    def _find(self, destination: str) -> str | None:
        """Return the path of the file or folder that a destination names, if the skill has it."""
        try:
            parts = urlsplit(destination)
        except ValueError:
            return None
        if parts.scheme or parts.netloc:
            return None
        if not parts.path:
            return self._path
        # A link may leave the skill's folder and come back into it by name.
        root = f"/skills/{self._version.name}/"
        wanted = _SKILL_FOLDER.sub("/", normalise(unquote(parts.path)))
        # Agents read a path from the skill's top, so authors write such paths in any file.
        for relative in (posixpath.join(posixpath.dirname(self._path), wanted), wanted):
            place = posixpath.normpath(root + relative) + "/"
            path = place.removeprefix(root).removesuffix("/")
            if place.startswith(root) and (path in self._files or path in self._folders):
                return path
        return None


def _anchor_id(name: str) -> str:
    # GitHub's slug drops an emoji but keeps its invisible selector, which authors do not type.
    name = name.lower().replace("\ufe0f", "").removeprefix(ANCHOR_PREFIX)
    return ANCHOR_PREFIX + "-".join(name.split())


def _is_in_slug(character: str) -> bool:
    category = unicodedata.category(character)
    return category[0] in "LM" or category in ("Nd", "Nl", "Pc") or character in " -"
