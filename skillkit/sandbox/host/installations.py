"""Find the Python and Node installations on the host, without running any of them.

Only the user's own settings lead here: version managers' folders and PATH. A project's files choose
among what is found, and can add nothing to it.
"""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from skillkit import config
from skillkit.files import real_path
from skillkit.sandbox.host.files import is_shared_prefix, is_system_path, read_head

Language = Literal["python", "node"]

# The variable that moves each manager's folder, its usual place, and the installations within it.
MANAGERS: dict[Language, tuple[tuple[str, str, str], ...]] = {
    "python": (
        ("PYENV_ROOT", "~/.pyenv", "versions/*"),
        ("UV_PYTHON_INSTALL_DIR", "{data}/uv/python", "*"),
        ("ASDF_DATA_DIR", "~/.asdf", "installs/python/*"),
        ("MISE_DATA_DIR", "{data}/mise", "installs/python/*"),
    ),
    "node": (
        ("NVM_DIR", "~/.nvm", "versions/node/*"),
        ("FNM_DIR", "{data}/fnm", "node-versions/*/installation"),
        ("NODENV_ROOT", "~/.nodenv", "versions/*"),
        ("VOLTA_HOME", "~/.volta", "tools/image/node/*"),
        ("ASDF_DATA_DIR", "~/.asdf", "installs/nodejs/*"),
        ("MISE_DATA_DIR", "{data}/mise", "installs/node/*"),
    ),
}
CONDA_ROOTS = (
    *("~/miniconda3", "~/anaconda3", "~/miniforge3", "~/mambaforge", "~/micromamba"),
    *("~/.conda", "/opt/conda"),
)
# Not the whole prefix, where pip.conf, .condarc and etc/npmrc may hold tokens.
PARTS = ("bin", "lib", "lib64", "include", "share", "ssl/cacert.pem", "ssl/cert.pem", "pyvenv.cfg")
PARTS_IN_SHARED_PREFIX: dict[Language, tuple[str, ...]] = {
    "python": ("lib*/python{0}.{1}", "lib*/libpython{0}.{1}*", "include/python{0}.{1}"),
    "node": ("bin/np[mx]", "lib/node_modules/npm", "include/node"),
}


@dataclass(frozen=True)
class Installation:
    language: Language
    prefix: Path
    """This is the real path of the folder that holds `bin`."""
    executable: Path
    version: tuple[int, ...]
    """This is as much of the version as the files tell. For a lone `node`, it is empty."""
    name: str
    """Its version manager calls it by this name."""

    def parts(self) -> list[Path]:
        """Return the files and folders outside the system's that it needs in order to run."""
        if is_system_path(self.prefix):
            return []
        if self.has_own_prefix():
            return parts_of(self.prefix)
        patterns = PARTS_IN_SHARED_PREFIX[self.language]
        found = (self.prefix.glob(pattern.format(*self.version)) for pattern in patterns)
        return _within(self.prefix, [self.executable, *(path for paths in found for path in paths)])

    def has_own_prefix(self) -> bool:
        return bool(self.version) and not is_shared_prefix(self.prefix)


def parts_of(prefix: Path) -> list[Path]:
    """Return what an installation or a virtual environment at a real path needs in order to run."""
    return _within(prefix, (prefix / name for name in PARTS))


def _within(prefix: Path, paths: Iterable[Path]) -> list[Path]:
    """Keep the paths that exist and that no link leads out of `prefix`."""
    existing = (path for path in paths if os.access(path, os.F_OK))
    return [path for path in existing if os.path.realpath(path).startswith(f"{prefix}/")]


def find_installations(language: Language) -> list[Installation]:
    """Return the version managers' installations, then those on PATH, then the system's."""
    prefixes = dict.fromkeys(known_prefixes(language))
    return [one for prefix in prefixes for one in installations_in(prefix, language)]


def known_prefixes(language: Language) -> Iterator[Path]:
    """Yield each folder in which the user may have an installation."""
    yield from managed_prefixes(language)
    for folder in dict.fromkeys([*path_entries(), Path("/usr/bin")]):
        command = folder / ("python3" if language == "python" else "node")
        if os.access(command, os.X_OK) and not is_venv(folder.parent):
            yield real_path(command).parent.parent
    if language == "python":
        yield Path(sys.base_prefix)


def is_venv(folder: Path) -> bool:
    return os.access(folder / "pyvenv.cfg", os.F_OK)


def installation_of(command: Path, language: Language) -> Installation | None:
    """Return the installation that a command is, or links to."""
    executable = real_path(command)
    found = installations_in(executable.parent.parent, language)
    return next((one for one in found if one.executable == executable), None)


def installations_in(folder: Path, language: Language) -> Iterator[Installation]:
    prefix = real_path(folder)
    find = _pythons if language == "python" else _nodes
    for executable, version in find(prefix):
        if os.access(executable, os.X_OK) and _within(prefix, [executable]):
            yield Installation(language, prefix, real_path(executable), version, folder.name)


def path_entries() -> list[Path]:
    return [Path(entry) for entry in os.get_exec_path() if entry.startswith("/")]


def _pythons(prefix: Path) -> Iterator[tuple[Path, tuple[int, ...]]]:
    for library in (*_glob(prefix, "lib/py*"), *_glob(prefix, "lib64/py*")):
        match = re.fullmatch(r"(?:python|pypy)(\d)\.(\d+)t?", library.name)
        if match and os.access(library / "os.py", os.F_OK):
            version = int(match[1]), int(match[2])
            patch = re.search(rf"(?<![\d.]){match[1]}\.{match[2]}\.(\d+)", prefix.name)
            yield prefix / "bin" / library.name, (*version, int(patch[1])) if patch else version


def _nodes(prefix: Path) -> Iterator[tuple[Path, tuple[int, ...]]]:
    header = read_head(prefix / "include/node/node_version.h")
    numbers = re.findall(rb"#define NODE_(?:MAJOR|MINOR|PATCH)_VERSION (\d+)", header)
    named = re.search(r"/v?(\d+)\.(\d+)\.(\d+)(?:/installation)?$", str(prefix))
    yield prefix / "bin/node", tuple(map(int, numbers or (named.groups() if named else ())))


def manager_folder(variable: str, usual: str) -> Path:
    data = os.environ.get("XDG_DATA_HOME") or "~/.local/share"
    return config.user_path(os.environ.get(variable) or usual.format(data=data))


def rustup_folder() -> Path:
    """Return the folder of the Rust toolchains that the commands in ~/.cargo/bin run."""
    return manager_folder("RUSTUP_HOME", "~/.rustup")


def managed_prefixes(language: Language) -> Iterator[Path]:
    # A manager's shims on PATH give its folder away, wherever that is.
    shimmed = [folder.parent for folder in path_entries() if folder.name == "shims"]
    for variable, usual, pattern in MANAGERS[language]:
        for root in (manager_folder(variable, usual), *shimmed):
            yield from _glob(root, pattern)
    if language == "python":
        listed = os.fsdecode(read_head(config.user_path("~/.conda/environments.txt")))
        named = (os.environ.get(name, "") for name in ("CONDA_PREFIX", "MAMBA_ROOT_PREFIX"))
        for root in map(config.user_path, (*CONDA_ROOTS, *named, *listed.splitlines())):
            if root.is_absolute() and "\0" not in str(root):
                yield from (root, *_glob(root, "envs/*"))


def _glob(folder: Path, pattern: str) -> list[Path]:
    try:
        return sorted(folder.glob(pattern))
    except OSError:
        return []
