"""Finds an agent's program on the user's PATH, and the least that a sandbox needs to run it."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from skillkit.errors import SandboxError
from skillkit.evals.agents.program import Program
from skillkit.sandbox import Mount

_FOLDER = "/opt/skillkit/agent"
_LINUX_BINARY = b"\x7fELF"
_SCRIPT = b"#!"
# pnpm's command is a shell script, which names the real one from its own folder.
_SHIM_TARGET = re.compile(rb'"\$basedir/([^"\0]*node_modules/[^"\0]+)"\s+"\$@"')


class Installation(NamedTuple):
    mounts: Sequence[Mount]
    command: str
    """This is the program's path in the sandbox."""


def find_installation(program: Program) -> Installation:
    install = f"Install it with `npm install -g {program.package}`"
    if not (found := shutil.which(program.name)):
        raise SandboxError(f"{program.name} is not on your PATH", hint=f"{install}.")
    path = Path(found).resolve()
    if shim := _SHIM_TARGET.search(_start(path)):
        path = (path.parent / shim[1].decode(errors="replace")).resolve()
    package = next((p for p in path.parents if p.match(f"node_modules/{program.package}")), None)
    if package and not _start(path).startswith(_LINUX_BINARY):
        path = _native_binary(program, package) or path
    start = _start(path)
    if start.startswith(_LINUX_BINARY):
        # A manifest marks a folder that holds the program's helpers, and nothing of the user's.
        if (path.parent.parent / f"{program.name}-package.json").is_file():
            return _mounted(path, path.parent.parent)
        return _mounted(path, path, *filter(Path.is_file, map(path.with_name, program.helpers)))
    if start.startswith(_SCRIPT) and package:
        return _mounted(path, package)
    if start.startswith(_SCRIPT):
        raise SandboxError(
            f"{found} is a script that starts {program.name} from somewhere else",
            hint="Put the folder of the program itself first on PATH. A version manager shows it, "
            f"as `asdf which {program.name}` does.",
        )
    raise SandboxError(
        f"{found} is not a Linux program, so it cannot run in a sandbox",
        hint=f"Run the eval on Linux, such as in CI, or put {program.name}'s Linux build on PATH.",
    )


def _start(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(8192)
    except OSError as error:
        raise SandboxError(
            f"cannot read {path}: {error.strerror}", hint="Install it again."
        ) from error


def _native_binary(program: Program, package: Path) -> Path | None:
    """Return the binary that a Node wrapper starts, so that the sandbox needs no Node."""
    # npm puts the platform's package inside the main one, and pnpm and Bun put it alongside.
    scopes = ((package / "node_modules" / program.package).parent, package.parent)
    binaries = (path for scope in scopes for path in sorted(scope.glob(program.native)))
    return next((path.resolve() for path in binaries if path.is_file()), None)


def _mounted(path: Path, root: Path, *others: Path) -> Installation:
    mounts = [Mount(each, f"{_FOLDER}/{each.name}") for each in (root, *others)]
    return Installation(mounts, f"{_FOLDER}/{path.relative_to(root.parent).as_posix()}")
