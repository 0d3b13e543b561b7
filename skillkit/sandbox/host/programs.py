"""Add the user's own interpreters, browsers and PATH to a bubblewrap container."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from skillkit import config
from skillkit.files import real_path
from skillkit.sandbox.host import installations, venvs
from skillkit.sandbox.host.files import is_system_path
from skillkit.sandbox.host.installations import Installation, is_venv, path_entries
from skillkit.sandbox.host.interpreters import Interpreter, pick_node, pick_python
from skillkit.sandbox.layout import HOME, is_mountable
from skillkit.sandbox.protocol import Mount, SandboxSpec
from skillkit.sandbox.system.snapshot import CHROME_WRAPPER
from skillkit.sandbox.workspace import is_private, writable_folders

LINKS = "/opt/skillkit/bin"
OWN_PYTHON = "skillkit-python"  # For skillkit's scripts, since a project may pick an old Python.
SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin", "/usr/local/sbin", "/usr/sbin", "/sbin")
CHROMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
# Playwright keeps browser profiles, with their cookies, beside these.
BROWSER = re.compile(r"(chromium|chromium_headless_shell|firefox|webkit|ffmpeg)-\d+")


@dataclass
class ProgramPlan:
    mounts: list[Mount] = field(default_factory=list)
    links: dict[str, str] = field(default_factory=dict)
    """This maps the path of each link to make to its target."""
    path: list[str] = field(default_factory=list)


def plan_programs(spec: SandboxSpec, default: Interpreter, shown: Iterable[Path]) -> ProgramPlan:
    """Plan what to add to a container that has the system's folders and the folders `shown`."""
    return _ProgramPlanner(spec, default).plan(list(shown))


class _ProgramPlanner:
    def __init__(self, spec: SandboxSpec, default: Interpreter) -> None:
        self._spec = spec
        self._default = default
        self._workspace = spec.workspace.resolve()
        self._project = _project_folders(self._workspace, around=spec.host_paths)
        self._given = [
            mount.source
            for mount in spec.mounts
            if mount.target == str(mount.source) and not mount.writable
        ]
        # Commands could swap what is in these for a link while it is being mounted.
        self._changeable = [self._workspace, *writable_folders(self._workspace, spec.writable)]
        self._mounts = {str(path): path for path in default.needs if path.exists()}
        names = ("python", "python3", OWN_PYTHON)
        self._links = {f"{LINKS}/{name}": default.executable for name in names}

    def plan(self, shown: list[Path]) -> ProgramPlan:
        named = venvs.named_venv(self._project) if self._spec.host_paths else None
        active = self._add_venvs(named)
        picked = [None if named else pick_python(self._project), pick_node(self._project)]
        commands = [folder for one in picked if one for folder in self._add_commands(one)]
        before, after = _user_path_within([*self._given, *shown])
        path = [*active, LINKS, *commands, *before, *SYSTEM_PATH, *after]
        for name in CHROMES:
            if shutil.which(name, path=os.pathsep.join(map(str, path))):
                self._links[f"{LINKS}/{name}"] = Path(CHROME_WRAPPER)

        if (toolchains := real_path(installations.rustup_folder())) in self._given:
            self._links[f"{HOME}/.rustup"] = toolchains

        mounts = [Mount(real_path(source), target) for target, source in self._mounts.items()]
        mounts += _playwright_browsers()
        targets = [Path(mount.target) for mount in mounts]
        links = {
            link: str(target)
            for link, target in self._links.items()
            if not any(map(Path(link).is_relative_to, targets))
        }
        usable = (folder for folder in map(str, path) if os.pathsep not in folder)
        return ProgramPlan(mounts, links, list(dict.fromkeys(usable)))

    def _add_venvs(self, named: Path | None) -> list[Path]:
        """Make the project's environments work, and return the `bin` of the one in use, if any."""
        outside = list(filter(None, [venvs.venv_above(self._project), named]))
        for venv in outside:
            self._show(real_path(venv), installations.parts_of(real_path(venv)), aliases=[venv])
        own = [*venvs.venvs_within(self._spec), *outside]
        for base, paths in venvs.find_bases([*own, *filter(is_venv, self._given)]).items():
            # uv and mise name an installation through a link to its folder.
            folders = {path.parent for path in paths}
            aliases = [one.parent for one in folders if real_path(one) == base.prefix / "bin"]
            self._show(base.prefix, base.parts(), aliases)
            for path in filter(self._can_place, set(paths) - {base.executable}):
                self._links[str(path)] = base.executable
        for venv in own if self._is_visible(self._workspace) else ():
            link = venvs.linked_spelling(venv, self._workspace)
            placed = map(Path, [*self._mounts, *self._links])
            if link and self._can_place(link) and not any(link in one.parents for one in placed):
                self._links[str(link)] = real_path(link)
        activated = [folder for folder in path_entries() if own and real_path(folder.parent) in own]
        in_use = [*activated, *([named / "bin"] if named else [])]
        return in_use[:1] if self._spec.host_paths else []

    def _add_commands(self, installation: Installation) -> list[Path]:
        """Make an installation the one that commands get, and return its folders for PATH."""
        folder = installation.prefix / "bin"
        parts = installation.parts()
        if not (parts or is_system_path(folder)) or not self._is_visible(folder):
            return []
        self._show(installation.prefix, parts)
        if installation.language == "python":
            names = ("python", f"python{installation.version[0]}")
            self._links |= {f"{LINKS}/{name}": installation.executable for name in names}
        elif str(folder) not in SYSTEM_PATH or _is_shadowed(installation.executable):
            for name in ("node", "npm", "npx"):
                if os.access(folder / name, os.X_OK):
                    self._links[f"{LINKS}/{name}"] = folder / name
        return [folder] if installation.has_own_prefix() and str(folder) not in SYSTEM_PATH else []

    def _show(self, prefix: Path, parts: list[Path], aliases: Sequence[Path] = ()) -> None:
        """Mount the parts of `prefix` at their own paths, and under each of its `aliases`."""
        for part in parts:
            if any(map(part.is_relative_to, self._changeable)):
                continue
            for place in {prefix, *aliases}:
                if self._can_place(target := place / part.relative_to(prefix)):
                    self._mounts[str(target)] = part

    def _can_place(self, path: Path) -> bool:
        """Return whether nothing else in the container is at `path`, above it or below it."""
        taken = (*self._given, *self._changeable)
        return (
            not str(path).startswith("//")
            and not is_system_path(path)
            and is_mountable(path, self._spec)
            and not any(map(path.is_relative_to, taken))
        )

    def _is_visible(self, folder: Path) -> bool:
        if folder.is_relative_to(self._workspace):
            return self._spec.host_paths and is_mountable(self._workspace, self._spec)
        return is_system_path(folder) or is_mountable(folder, self._spec)


def _project_folders(workspace: Path, *, around: bool) -> list[Path]:
    """Return the workspace and the folders above it, short of the home folder."""
    if not around or is_private(workspace):
        return [workspace]
    home = real_path(config.user_path("~"))
    return [workspace, *(above for above in workspace.parents if not home.is_relative_to(above))]


def _is_shadowed(executable: Path) -> bool:
    """Return whether the system's PATH gives another program of the same name first."""
    found = (Path(folder, executable.name) for folder in SYSTEM_PATH)
    return real_path(next(filter(Path.exists, found), executable)) != executable


def _user_path_within(folders: list[Path]) -> tuple[list[Path], list[Path]]:
    """Return the user's PATH entries that the container has, before and after the system's."""
    before: list[Path] = []
    after: list[Path] = []
    entries = before
    for entry in map(real_path, path_entries()):
        if str(entry) in SYSTEM_PATH:
            entries = after
        elif is_system_path(entry) or any(map(entry.is_relative_to, folders)):
            entries.append(entry)
    return before, after


def _playwright_browsers() -> Iterator[Mount]:
    """Yield mounts that put Playwright's browsers where it looks for them in the container."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or config.user_path("~/.cache"))
    moved = os.environ.get("PLAYWRIGHT_BROWSERS_PATH", "")
    folder = real_path(Path(moved) if moved.startswith("/") else cache / "ms-playwright")
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if BROWSER.fullmatch(entry.name) and entry.is_dir(follow_symlinks=False):
                yield Mount(Path(entry), f"{HOME}/.cache/ms-playwright/{entry.name}")
