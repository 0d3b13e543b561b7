"""Find a project's virtual environments, and the base Python of each."""

import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from skillkit.files import real_path
from skillkit.sandbox.guarded import GuardedPaths, search_folders
from skillkit.sandbox.host import installations
from skillkit.sandbox.host.files import is_system_path, link_chain
from skillkit.sandbox.host.installations import Installation, is_venv
from skillkit.sandbox.host.interpreters import find_version_requests, read_text
from skillkit.sandbox.mounts.survey import survey
from skillkit.sandbox.protocol import SandboxSpec

USUAL_NAMES = (".venv", "venv")
MAX_FOLDERS = 1000  # How many are searched in read-only mode, which has no search for guards.
MAX_VENVS = 64

_ACTIVATED_PATH = re.compile(r"""(?m)\bVIRTUAL_ENV=(['"]?)(/[^\0\r\n]{0,1000}?)\1\r?$""")


def venvs_within(spec: SandboxSpec) -> list[Path]:
    """Return the workspace's environments, shallowest first."""
    workspace, found = spec.workspace.resolve(), survey(spec).guards
    if spec.mode == "read-only":
        found = GuardedPaths()
        search_folders([workspace], found, MAX_FOLDERS)
    inside = [venv for venv in found.venvs if workspace in venv.parents]
    usual = [workspace / name for name in USUAL_NAMES]  # The search follows no link.
    return list(filter(is_venv, dict.fromkeys([*usual, *inside])))[:MAX_VENVS]


def linked_spelling(venv: Path, workspace: Path) -> Path | None:
    """Return the link into the workspace through which `venv` was made, which its scripts use."""
    named = _ACTIVATED_PATH.search(read_text(venv / "bin/activate"))
    path = Path(os.path.normpath(named[2])) if named else venv
    if path == venv or real_path(path) != venv:
        return None
    ways = (*reversed(path.parents), path)
    return next((way for way in ways if real_path(way).is_relative_to(workspace)), None)


def venv_above(project: Sequence[Path]) -> Path | None:
    """Return the nearest environment in the project's folders, if it is above the first of them.

    The search ends at the repository's top. A link is not followed, since it could lead anywhere.
    """
    for folder in project:
        if folder.stat().st_mode & stat.S_ISVTX:  # A folder such as /tmp is nobody's project.
            break
        for venv in (folder / name for name in USUAL_NAMES):
            if is_venv(venv):
                return venv if folder != project[0] and real_path(venv) == venv else None
        if os.access(folder / ".git", os.F_OK):
            break
    return None


def named_venv(project: Sequence[Path]) -> Path | None:
    """Return the pyenv-virtualenv environment that the project names in place of a version."""
    _, requests = find_version_requests(project, "python") or (None, [])
    prefixes = installations.managed_prefixes("python") if requests else ()
    return next((one for one in prefixes if one.name == requests[0] and is_venv(one)), None)


def find_bases(venvs: Iterable[Path]) -> dict[Installation, list[Path]]:
    """Map each base installation of the environments to the paths by which they name it."""
    named: dict[Path, list[Path]] = {}
    for path in dict.fromkeys(path for venv in venvs for path in _named_pythons(venv)):
        if not is_system_path(path):
            named.setdefault(real_path(path), []).append(path)
    return {
        installation: paths
        for executable, paths in named.items()
        if (installation := installations.installation_of(executable, "python"))
        and installation.prefix in map(real_path, installations.known_prefixes("python"))
    }


def _named_pythons(venv: Path) -> Iterator[Path]:
    yield from link_chain(venv / "bin/python")[1:]
    # With `venv --copies` there is no link, and only this line names the base.
    home = re.search(r"(?m)^home *= *(/[^\0\r\n]{0,1000})", read_text(venv / "pyvenv.cfg"))
    if home:
        yield Path(os.path.normpath(home[1].strip()), "python3")
