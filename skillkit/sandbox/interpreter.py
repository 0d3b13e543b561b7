"""Which of the host's Pythons and Nodes a bubblewrap container gets."""

import functools
import logging
import re
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from skillkit import config
from skillkit.sandbox import version_files
from skillkit.sandbox.hostfiles import real_path
from skillkit.sandbox.installations import (
    Installation,
    Language,
    find_installations,
    installation_of,
)
from skillkit.text import printable

OLDEST_MINOR_VERSION = 11  # Skills can count on a Python as new as skillkit's oldest.

logger = logging.getLogger(__name__)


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
    return installation_of(Path(command), "node") or _named_in([config.user_path("~")], "node")


def _named_in(folders: Sequence[Path], language: Language) -> Installation | None:
    file, requests = version_files.find_requests(folders, language) or (None, [])
    installations = find_installations(language) if requests else []
    for request in requests:
        if request == "system":
            return None
        name = version_files.resolve_nvm_alias(request) if language == "node" else request
        if match := version_files.best_match(name, installations):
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
