"""Reads the files in which a source describes itself. A damaged one is only a notice."""

import configparser
import json
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from skillkit.bundle.files.limits import MB
from skillkit.bundle.files.paths import INSTALL_RECORD, SKILLS_CLI_LOCK
from skillkit.bundle.files.tree import Kind, Tree, base_name, join
from skillkit.bundle.finder.search import GITMODULES, PLUGIN_FOLDER, Search, Spot
from skillkit.errors import BundleError
from skillkit.text import listing

_MAX_BYTES = 10 * MB
_MARKETPLACE = f"{PLUGIN_FOLDER}/marketplace.json"
_PLUGIN = f"{PLUGIN_FOLDER}/plugin.json"
# Each part of a plugin that is not a skill: its key in a manifest, and its default path.
_OTHER_PARTS = {
    "hooks": ("hooks", "hooks/hooks.json"),
    "commands": ("commands", "commands"),
    "agents": ("agents", "agents"),
    "MCP servers": ("mcpServers", ".mcp.json"),
    "LSP servers": ("lspServers", ".lsp.json"),
}


class Manifests:
    """What the plugin manifests and the install records that a search met have to say."""

    def __init__(self, search: Search) -> None:
        self.declared: set[str] = set()
        """The folders that a plugin lists as a skill, or as a folder of skills."""
        self.installed: set[str] = set()
        """The folders into which skillkit installed a skill."""
        self.locked_names: set[str] = set()
        """The skills that `npx skills` installed for the project."""
        self.notices: list[str] = []
        self._tree = search.tree
        self._plugins: dict[str, set[str]] = defaultdict(set)
        self._remote: list[str] = []
        self._missing: list[str] = []
        for spot in search.marked[PLUGIN_FOLDER]:
            if plugin := self._read(spot, _PLUGIN):
                self._add_plugin(spot, plugin)
            self._add_marketplace(spot, self._read(spot, _MARKETPLACE))
        for spot in search.marked[INSTALL_RECORD]:
            if spot != search.start:  # Whoever names an agent's folder means what is in it.
                names = _table(self._read(spot, INSTALL_RECORD), "skills")
                self.installed.update(join(spot.folder, name) for name in names)
        for spot in search.marked[SKILLS_CLI_LOCK]:
            self.locked_names.update(_table(self._read(spot, SKILLS_CLI_LOCK), "skills"))
        self.notices += self._summary()

    def _read(self, spot: Spot, path: str) -> Mapping[str, Any]:
        try:
            content = _content(self._tree, spot.place, path)
            document = json.loads(b"{}" if content is None else content)
            if isinstance(document, dict):
                return document
            fault = "it is not a JSON object"
        except (OSError, BundleError, ValueError, RecursionError) as failure:
            fault = failure.message if isinstance(failure, BundleError) else str(failure)
        self.notices.append(f"could not read {join(spot.folder, path)}: {fault}")
        return {}

    def _add_marketplace(self, top: Spot, marketplace: Mapping[str, Any]) -> None:
        plugins = marketplace.get("plugins")
        root = _table(marketplace, "metadata").get("pluginRoot")
        for plugin in plugins if isinstance(plugins, list) else ():
            if not isinstance(plugin, dict):
                continue
            source = plugin.get("source", ".")
            if not isinstance(source, str) or "://" in source:
                self._remote.append(f"{plugin.get('name')} ({_reference(source)})")
            elif spot := self._folder(top, f"{root or '.'}/{source}") or self._folder(top, source):
                self._add_plugin(spot, plugin)
            else:
                self._missing.append(join(top.folder, posixpath.normpath(source)))

    def _add_plugin(self, spot: Spot, plugin: Mapping[str, Any]) -> None:
        paths = plugin.get("skills")
        for path in paths if isinstance(paths, list) else [paths]:
            if isinstance(path, str):
                if found := self._folder(spot, path.removesuffix("SKILL.md")):
                    self.declared.add(found.folder)
                else:
                    self._missing.append(join(spot.folder, posixpath.normpath(path)))
        self.declared.add(join(spot.folder, "skills"))
        name = str(plugin.get("name") or base_name(spot.folder) or "the top folder")
        for part, (key, path) in _OTHER_PARTS.items():
            if plugin.get(key) or self._tree.find(spot.place, path):
                self._plugins[part].add(name)

    def _folder(self, spot: Spot, path: str) -> Spot | None:
        """Return the folder at a manifest's path, which may not leave the manifest's own."""
        path = posixpath.normpath(path)
        if path == ".":
            return spot
        if path.partition("/")[0] not in ("", ".."):
            match self._tree.find(spot.place, path):
                case (place, Kind.FOLDER):
                    return Spot(place, join(spot.folder, path))
        return None

    def _summary(self) -> Iterator[str]:
        if parts := [
            f"{part} (in {listing(sorted(self._plugins[part]), 3)})"
            for part in _OTHER_PARTS
            if part in self._plugins
        ]:
            yield f"these parts of plugins are not skills, so are not installed: {'; '.join(parts)}"
        if self._remote:
            yield f"these plugins are kept elsewhere, so add each yourself: {listing(self._remote)}"
        if missing := sorted(set(self._missing)):
            yield f"plugin manifests list folders that are not there: {listing(missing)}"


def read_gitmodules(tree: Tree, folder: str) -> dict[str, str]:
    """Return the URL of each submodule of the repository at `folder`, by its path."""
    parser = configparser.ConfigParser(
        interpolation=None, strict=False, allow_no_value=True, inline_comment_prefixes="#;"
    )
    try:
        text = (_content(tree, folder, GITMODULES) or b"").decode("utf-8-sig", errors="replace")
        parser.read_file(line.strip() for line in text.splitlines())  # git has no continuations.
    except (OSError, BundleError, configparser.Error):
        return {}
    pairs = ((section.get("path"), section.get("url")) for section in parser.values())
    return {path.strip('"/'): url.strip('"') for path, url in pairs if path and url}


def _content(tree: Tree, folder: str, path: str) -> bytes | None:
    if not (file := tree.read(folder, path)):
        return None
    if file.size > _MAX_BYTES:
        raise BundleError(f"it is larger than the limit of {_MAX_BYTES // MB} MB")
    return file.read()


def _table(document: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    return table if isinstance(table := document.get(key), dict) else {}


def _reference(source: object) -> str:
    """Return a marketplace entry's source as a git reference, or else say what kind it is."""
    if not isinstance(source, dict):
        return str(source)
    if not (url := str(source.get("url") or source.get("repo") or "")):
        return f"{source.get('source')} {source.get('package', '')}".strip()
    url = url if ":" in url else f"https://github.com/{url}"
    rev, path = source.get("sha") or source.get("ref"), source.get("path")
    return url + (f"@{rev}" if rev else "") + (f"#{path}" if path else "")
