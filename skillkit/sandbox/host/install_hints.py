"""Tell the user how to get a program that the bubblewrap sandbox lacks."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from skillkit.bundle.needs.system_packages import PACKAGES
from skillkit.sandbox.advice import INSTALL_COMMANDS, package_manager
from skillkit.sandbox.host.files import is_shared_prefix, is_system_path, link_chain, read_head
from skillkit.sandbox.host.installations import rustup_folder


def how_to_get(program: str) -> str:
    """Return one line that says how to make `program` run under bubblewrap.

    The name may come from a skill, so only a plain name is looked up or repeated.
    """
    if not re.fullmatch(r"\w[\w.+-]{0,63}", program, re.ASCII):
        return "install it with your system's package manager"
    found = shutil.which(program)
    folders = _folders_to_mount(Path(found).absolute()) if found else []
    if folders and all(str(folder).isprintable() for folder in folders):
        return "pass " + " ".join(f"--mount {shlex.quote(str(folder))}" for folder in folders)
    manager = package_manager()
    for programs, package, elsewhere in PACKAGES:
        if program in programs.split():
            if manager is None:
                return f"install your system's {package} package"
            return f"sudo {INSTALL_COMMANDS[manager]} {elsewhere.get(manager, package)}"
    return f"install the package that provides {program}, or pass --mount with its folder"


def _folders_to_mount(program: Path) -> list[Path]:
    """Return the fewest folders outside the system's that hold a program and its interpreter."""
    if program.parent.name == "shims":
        return []  # A version manager's stand-in does not run without the manager's settings.
    folders = [
        folder for folder in dict.fromkeys(_folders_used(program)) if not is_system_path(folder)
    ]
    return [folder for folder in folders if set(folder.parents).isdisjoint(folders)]


def _folders_used(program: Path) -> Iterator[Path]:
    shebang = re.match(rb"#! *(/[^\s\0]+)", read_head(program))
    for start in (program, *([Path(os.fsdecode(shebang[1]))] if shebang else [])):
        *links, file = link_chain(start)
        yield from (link.parent for link in links)
        yield _installation_of(file)
        yield from (link.parents[1] for link in links if (link.parent / "../pyvenv.cfg").exists())
    with suppress(OSError):
        if program.samefile(program.with_name("rustup")):
            yield rustup_folder()


def _installation_of(file: Path) -> Path:
    """Return the folder that holds a program's file and the libraries that came with it."""
    for folder in reversed(file.parents):
        if folder.name == "node_modules":
            return folder
    prefix = file.parent.parent
    has_libraries = any((prefix / name).is_dir() for name in ("lib", "libexec", "share"))
    # Without libraries the prefix adds only settings, such as the token in ~/.cargo.
    if file.parent.name == "bin" and has_libraries and not is_shared_prefix(prefix):
        return prefix
    return file.parent
