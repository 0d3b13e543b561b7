"""Read which Python or Node a project asks for. The files are untrusted, and give only a name."""

import codecs
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from skillkit.sandbox.hostfiles import read_start
from skillkit.sandbox.installations import Installation, Language, manager_folder

SHARED_FILES = ("mise.toml", ".mise.toml", ".config/mise/config.toml", ".tool-versions")
FILES: dict[Language, tuple[str, ...]] = {
    "python": (".python-version", *SHARED_FILES),
    "node": (".nvmrc", ".node-version", *SHARED_FILES),
}
TOOL_NAMES: dict[Language, tuple[str, ...]] = {"python": ("python",), "node": ("node", "nodejs")}
MOST_REQUESTS = 16
MOST_ALIASES = 4


def find_requests(folders: Iterable[Path], language: Language) -> tuple[Path, list[str]] | None:
    """Return the nearest file that names versions, and those versions in order of preference."""
    for file in (folder / name for folder in folders for name in FILES[language]):
        if requests := list(_parse(file, TOOL_NAMES[language])):
            return file, requests[:MOST_REQUESTS]
    return None


def best_match(request: str, installations: list[Installation]) -> Installation | None:
    """Return the installation of that name, or else the newest that has that version."""
    if named := [one for one in installations if one.name == request]:
        return named[0]
    match = re.fullmatch(r"(?:v|c?python[-@]?)?(\d{1,4}(?:\.\d{1,4}){0,2})(?:\.x)*", request)
    if not match and request not in ("node", "stable", "latest"):
        return None
    wanted = tuple(map(int, match[1].split("."))) if match else ()
    fitting = [one for one in installations if one.version[: len(wanted)] == wanted]
    # The system's Python does not tell its patch number, so it comes second.
    fitting = fitting or [one for one in installations if one.version == wanted[:2]]
    return max(fitting, key=lambda one: one.version, default=None)


def resolve_nvm_alias(request: str) -> str:
    """Return the version behind a name such as `lts/*`, which nvm keeps in a chain of files."""
    aliases = manager_folder("NVM_DIR", "~/.nvm") / "alias"
    for _ in range(MOST_ALIASES):
        if re.fullmatch(r"(lts/)?[\w*-]{1,64}", request):
            request = os.fsdecode(read_start(aliases / request)).strip() or request
    return request


def read_text(file: Path) -> str:
    content = read_start(file)
    # `node -v > .nvmrc` writes UTF-16 in Windows PowerShell.
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content.decode("utf-16" if wide else "utf-8-sig", errors="replace")


def _parse(file: Path, tools: tuple[str, ...]) -> Iterator[str]:
    if not (text := read_text(file)):
        return
    if file.suffix == ".toml":
        yield from _parse_mise(text, tools)
        return
    for line in text.splitlines():
        words = line.partition("#")[0].split()
        if file.name != ".tool-versions":
            yield from words
        elif words and words[0] in tools:
            yield from words[1:]


def _parse_mise(text: str, tools: tuple[str, ...]) -> Iterator[str]:
    import tomllib  # Few projects need it.

    try:
        table = tomllib.loads(text).get("tools")
    except (ValueError, RecursionError):
        return
    for value in (table.get(tool) for tool in tools) if isinstance(table, dict) else ():
        for entry in value if isinstance(value, list) else [value]:
            version = entry.get("version") if isinstance(entry, dict) else entry
            if isinstance(version, str):
                yield version
