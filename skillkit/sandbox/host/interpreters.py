"""Choose which of the host's Pythons and Nodes a bubblewrap container gets.

A project's version files are untrusted. They give only a name, to match with what is installed.
"""

import codecs
import functools
import logging
import os
import re
import shutil
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from skillkit import config
from skillkit.files import real_path
from skillkit.sandbox.host import installations
from skillkit.sandbox.host.files import read_head
from skillkit.sandbox.host.installations import Installation, Language
from skillkit.text import printable

OLDEST_MINOR_VERSION = 11  # Skills can count on a Python as new as skillkit's oldest.

logger = logging.getLogger(__name__)

SHARED_FILES = ("mise.toml", ".mise.toml", ".config/mise/config.toml", ".tool-versions")
VERSION_FILES: dict[Language, tuple[str, ...]] = {
    "python": (".python-version", *SHARED_FILES),
    "node": (".nvmrc", ".node-version", *SHARED_FILES),
}
TOOL_NAMES: dict[Language, tuple[str, ...]] = {"python": ("python",), "node": ("node", "nodejs")}
MAX_REQUESTS = 16
MAX_ALIASES = 4


@dataclass(frozen=True)
class Interpreter:
    executable: Path
    needs: tuple[Path, ...] = ()  # Outside /usr. They work only when mounted at their own paths.


def choose_interpreter(system: Path = Path("/usr/bin/python3")) -> Interpreter:
    """Return the Python that runs the supervisor, and commands unless the project picks another.

    It is the system's if that is recent and whole, or else the one that skillkit runs on.
    """
    executable = system.resolve()
    version = re.fullmatch(r"python3\.(\d+)", executable.name)
    if (
        version
        and int(version[1]) >= OLDEST_MINOR_VERSION
        and executable.is_relative_to("/usr")
        and any(Path("/usr").glob(f"lib*/{executable.name}/ctypes"))  # Not in python3-minimal.
    ):
        return Interpreter(executable)

    # Not the whole prefix: that may be ~/.local, or a conda folder with the user's settings.
    prefix = Path(sys.base_prefix)
    executable = (prefix / "bin" / f"python{sysconfig.get_config_var('LDVERSION')}").resolve()
    libraries = {
        base / name for base in (prefix, prefix.resolve()) for name in ("lib", sys.platlibdir)
    }
    needs = (path for path in (executable, *sorted(libraries)) if not path.is_relative_to("/usr"))
    return Interpreter(executable, tuple(needs))


def pick_python(project: Sequence[Path]) -> Installation | None:
    """Return the Python that the project names, or else the user's default if it is recent."""
    if picked := _named_in(project, "python"):
        return picked
    default = _named_in([config.user_path("~")], "python")
    return default if default and default.version >= (3, OLDEST_MINOR_VERSION) else None


def pick_node(project: Sequence[Path]) -> Installation | None:
    """Return the Node that the project names, or else the first on the user's PATH."""
    if picked := _named_in(project, "node"):
        return picked
    command = shutil.which("node")
    if command is None or not command.startswith("/"):
        return None
    # If the command is a version manager's shim, it runs what the user's own settings name.
    return installations.installation_of(Path(command), "node") or _named_in(
        [config.user_path("~")], "node"
    )


def _named_in(folders: Sequence[Path], language: Language) -> Installation | None:
    file, requests = find_version_requests(folders, language) or (None, [])
    installed = installations.find_installations(language) if requests else []
    for request in requests:
        if request == "system":
            return None
        name = resolve_nvm_alias(request) if language == "node" else request
        if match := best_match(name, installed):
            return match
    if file:
        _warn_once(real_path(file.parent) / file.name, language)
    return None


@functools.cache
def _warn_once(file: Path, language: Language) -> None:
    # The version is not repeated, since the file may be a link to any of the user's.
    logger.warning(
        "%s names a version of %s that is not installed, so commands get the default one.",
        printable(str(file)),
        language.title(),
    )


def find_version_requests(
    folders: Iterable[Path], language: Language
) -> tuple[Path, list[str]] | None:
    """Return the nearest file that names versions, and those versions in order of preference."""
    for file in (folder / name for folder in folders for name in VERSION_FILES[language]):
        if requests := list(_parse_version_file(file, TOOL_NAMES[language])):
            return file, requests[:MAX_REQUESTS]
    return None


def best_match(request: str, installed: list[Installation]) -> Installation | None:
    """Return the installation of that name, or else the newest that has that version."""
    if named := [one for one in installed if one.name == request]:
        return named[0]
    match = re.fullmatch(r"(?:v|c?python[-@]?)?(\d{1,4}(?:\.\d{1,4}){0,2})(?:\.x)*", request)
    if not match and request not in ("node", "stable", "latest"):
        return None
    wanted = tuple(map(int, match[1].split("."))) if match else ()
    fitting = [one for one in installed if one.version[: len(wanted)] == wanted]
    # The system's Python does not tell its patch number, so it comes second.
    fitting = fitting or [one for one in installed if one.version == wanted[:2]]
    return max(fitting, key=lambda one: one.version, default=None)


def resolve_nvm_alias(request: str) -> str:
    """Return the version behind a name such as `lts/*`, which nvm keeps in a chain of files."""
    aliases = installations.manager_folder("NVM_DIR", "~/.nvm") / "alias"
    for _ in range(MAX_ALIASES):
        if re.fullmatch(r"(lts/)?[\w*-]{1,64}", request):
            request = os.fsdecode(read_head(aliases / request)).strip() or request
    return request


def read_text(file: Path) -> str:
    content = read_head(file)
    # `node -v > .nvmrc` writes UTF-16 in Windows PowerShell.
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content.decode("utf-16" if wide else "utf-8-sig", errors="replace")


def _parse_version_file(file: Path, tools: tuple[str, ...]) -> Iterator[str]:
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
