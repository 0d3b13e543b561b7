"""Unpacks wheels into the cache. No code of a skill or a package runs on the host.

The installer is uv because pip, even with `--only-binary`, builds a source archive that a wheel
names by URL, and reads markers such as `sys_platform` for the host instead of the container.
"""

import asyncio
import hashlib
import json
import os
import re
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from uv import find_uv_bin

from skillkit.config import cache_dir
from skillkit.environment.needs.requirements import normalise
from skillkit.environment.target import PythonTarget
from skillkit.errors import SandboxError

LAYOUT = 1  # Part of the cache's key: raise it when the same input should give another folder.
PIP_SETTINGS = {"PIP_INDEX_URL": "UV_DEFAULT_INDEX", "PIP_EXTRA_INDEX_URL": "UV_INDEX"}

# The second form is for an interpreter whose path is long or has a space.
_SHEBANG = re.compile(rb"\A#!(?:.*python.*\n|/bin/sh\n'''exec' .*\n' '''\n)")


async def provision(
    requirements: Sequence[str], python: PythonTarget, *, offline: bool = False
) -> Path:
    """The cache's folder with these packages and all that they need. Never write to it."""
    if python.implementation != "cpython":
        raise SandboxError(
            f"cannot install packages for {python.implementation}",
            hint="Use an image with CPython, or one that has the packages already.",
        )
    wanted = sorted(set(map(normalise, requirements)))
    key = json.dumps([LAYOUT, python.version, python.platform, wanted])
    folder = cache_dir() / "environments" / hashlib.sha256(key.encode()).hexdigest()[:32]
    if folder.is_dir():
        return folder
    if offline:
        raise SandboxError(
            "the skills' packages are not in the cache", hint="Run once without --offline."
        )
    import filelock  # Every run reads this module, and few install anything.

    folder.parent.mkdir(parents=True, exist_ok=True)
    async with filelock.AsyncFileLock(folder.with_suffix(".lock")):
        if not folder.is_dir():
            await _build(folder, wanted, python)
    return folder


async def _build(folder: Path, requirements: Sequence[str], python: PythonTarget) -> None:
    """Make `folder` appear whole or not at all."""
    for abandoned in folder.parent.glob(f"{folder.name}.draft-*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    # Named by process, since the installer of a killed skillkit may still be writing to its own.
    draft = folder.with_suffix(f".draft-{os.getpid()}")
    packages = draft / "packages"
    packages.mkdir(parents=True)
    try:
        await _install(requirements, python, into=packages)
        await asyncio.to_thread(_make_portable, packages)
        packages.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


async def _install(requirements: Sequence[str], python: PythonTarget, *, into: Path) -> None:
    same_bytecode = python.version.startswith("{}.{}.".format(*sys.version_info))
    installer = await asyncio.create_subprocess_exec(
        *(find_uv_bin(), "pip", "install", "--quiet", "--color=never", "--requirements=-"),
        *("--only-binary=:all:", "--no-cache", "--link-mode=copy", f"--target={into}"),
        f"--python={sys.executable}",
        f"--python-version={python.version}",
        f"--python-platform={python.platform}",
        # The container cannot save bytecode in a read-only folder.
        *(["--compile-bytecode"] if same_bytecode else []),
        cwd=into.parent,  # Not the project's folder, where a uv.toml could choose the index.
        env=_installer_environment(),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        _, complaint = await installer.communicate("\n".join(requirements).encode())
    finally:
        with suppress(ProcessLookupError):
            installer.kill()
        await installer.wait()
    if installer.returncode:
        raise SandboxError(
            f"cannot install the skills' packages for Python {python.version} on "
            f"{python.platform}:\n{complaint.decode(errors='replace').rstrip()}",
            hint="Only wheels are installed. Correct the requirements, set UV_DEFAULT_INDEX to "
            "an index that has them, or use an --image with the packages in it.",
        )


def _installer_environment() -> dict[str, str]:
    from_pip = {uv: os.environ[pip] for pip, uv in PIP_SETTINGS.items() if os.environ.get(pip)}
    return {"UV_SYSTEM_CERTS": "true", **from_pip, **os.environ}


def _make_portable(packages: Path) -> None:
    """Point commands at the container's Python, and let its user read whatever our umask is."""
    for command in packages.glob("bin/*"):
        if command.is_file():
            command.write_bytes(_SHEBANG.sub(b"#!/usr/bin/env python3\n", command.read_bytes()))
    for path in [packages, *packages.rglob("*")]:
        path.chmod(0o755 if path.stat().st_mode & 0o100 else 0o644)
