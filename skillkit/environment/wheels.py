"""Unpack wheels into the cache. No code of a skill or a package runs on the host.

The installer is uv because pip, even with `--only-binary`, builds a source archive that a wheel
names by URL, and reads markers such as `sys_platform` for the host instead of the container.
"""

import asyncio
import os
import re
import sys
import tomllib
from collections.abc import Iterable, Sequence
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from uv import find_uv_bin

from skillkit.bundle.needs.requirements import normalise, without_hashes
from skillkit.config import cache_dir
from skillkit.environment.cache import cache_path, locked_scratch
from skillkit.environment.indexes.index import Index
from skillkit.environment.indexes.python import python_indexes, uv_settings
from skillkit.environment.mirror.fetcher import Fetcher
from skillkit.environment.mirror.replies import MirrorError
from skillkit.environment.runtime import PythonTarget
from skillkit.environment.selection import Progress, UnavailableError
from skillkit.errors import SandboxError
from skillkit.files import draft_of

# The second form is for an interpreter whose path is long or has a space.
_SHEBANG = re.compile(rb"\A#!(?:.*python.*\n|/bin/sh\n'''exec' .*\n' '''\n)")
_UNREACHABLE = re.compile(r"error sending request|dns error|timed out", re.IGNORECASE)
_REFUSED = re.compile(r"\b(401 Unauthorized|403 Forbidden)")
_ADDRESS = re.compile(r"\bhttps?://[^\s`)]+")
_CONCLUSION = re.compile(r"^Because |,? (and you require [^,]*, )?we can conclude that your .*?\.")
_NO_WHEEL = re.compile(
    r"versions of (?P<any>[a-z0-9][\w.-]*) have no usable wheels"
    r"|(?<!\S)(?P<some>[a-z0-9][\w.-]*[<>=!][\w.,*<>=!]+) has no usable wheels"
)


class NoWheelError(UnavailableError):
    """The index has only the source of `requirement`, which a wanted package is or needs."""

    requirement: str


def wheels_folder(requirements: Sequence[str], python: PythonTarget) -> Path:
    """Return where `provision` puts these packages. The folder exists only once it is whole."""
    return cache_path(python.version, python.platform, sorted(set(map(normalise, requirements))))


async def provision(
    requirements: Sequence[str],
    python: PythonTarget,
    *,
    offline: bool = False,
    on_progress: Progress | None = None,
    built: Iterable[Path] = (),
) -> Path:
    """Return the cache's folder with these packages and all that they need. Never write to it.

    `built` are folders of wheels to use beside those of the index.
    """
    folder = wheels_folder(requirements, python)
    if folder.is_dir():
        return folder
    if offline:
        raise SandboxError(
            "the skills' packages are not in the cache", hint="Run once without --offline."
        )
    async with locked_scratch(folder) as scratch:
        if not folder.is_dir():
            with draft_of(folder, drafts=scratch) as draft:
                draft.mkdir()
                arguments = ["install", "--requirements=-", f"--target={draft}"]
                arguments += _find_links(built)
                # The container cannot save bytecode in a read-only folder.
                if python.version.startswith("{}.{}.".format(*sys.version_info)):
                    arguments.append("--compile-bytecode")
                await _uv_pip(arguments, [*map(normalise, requirements)], python, on_progress)
                await asyncio.to_thread(_make_portable, draft)
    return folder


async def download_size(
    requirements: Sequence[str], python: PythonTarget, *, built: Iterable[Path] = ()
) -> int:
    """Resolve `requirements` without installing them, and return the size of all their wheels."""
    plain = [without_hashes(normalise(requirement)) for requirement in requirements]
    arguments = ["compile", "-", "--format=pylock.toml", *_find_links(built)]
    lock = tomllib.loads(await _uv_pip(arguments, plain, python))
    packages = (each["wheels"] for each in lock.get("packages", []) if each.get("wheels"))
    # Of a package's fitting wheels, uv takes the most specific, which is also the largest.
    largest = [max(wheels, key=lambda wheel: wheel.get("size", 0)) for wheels in packages]
    listed = [wheel["size"] for wheel in largest if "size" in wheel]
    return sum(listed) + await _unlisted_size([each for each in largest if "size" not in each])


async def _unlisted_size(wheels: Sequence[dict[str, Any]]) -> int:
    """Ask the index for the sizes that its pages leave out. One that it will not give is 0."""
    if not wheels:
        return 0
    indexes = await asyncio.to_thread(python_indexes)

    async def size(wheel: dict[str, Any]) -> int:
        url = wheel.get("url") or (cache_path().parent / wheel["path"]).as_uri()
        at_home = (each for each in indexes if urlsplit(each.url)[:2] == urlsplit(url)[:2])
        with suppress(MirrorError):
            async with fetcher.download(next(at_home, Index(url)), url, label="") as download:
                return download.size or 0
        return 0

    async with aclosing(Fetcher(report=lambda _: None)) as fetcher:
        return sum(await asyncio.gather(*map(size, wheels)))


def _find_links(built: Iterable[Path]) -> list[str]:
    folders = [folder.as_uri() for folder in built if folder.is_dir()]
    # A flag takes the place of the variable, so the user's own folders are named again.
    own = {**os.environ, **uv_settings()}.get("UV_FIND_LINKS", "").split(",") if folders else []
    return [f"--find-links={link}" for link in (*folders, *own) if link]


async def _uv_pip(
    arguments: Sequence[str],
    requirements: Sequence[str],
    python: PythonTarget,
    on_progress: Progress | None = None,
) -> str:
    """Run `uv pip` for the container's Python, with `requirements` as its input."""
    if python.implementation != "cpython":
        raise SandboxError(
            f"cannot install packages for {python.implementation}",
            hint="Use an image with CPython, or one that has the packages already.",
        )
    neutral = cache_path().parent
    neutral.mkdir(parents=True, exist_ok=True)
    uv = await asyncio.create_subprocess_exec(
        *(find_uv_bin(), "pip", *arguments, "--color=never", "--only-binary=:all:"),
        f"--cache-dir={cache_dir() / 'uv'}",  # Environments share its files through hard links.
        "--link-mode=hardlink",
        f"--python={sys.executable}",
        f"--python-version={python.version}",
        f"--python-platform={python.platform}",
        cwd=neutral,  # Not the project's folder, where a uv.toml could choose the index.
        env={"UV_SYSTEM_CERTS": "true", **os.environ, **uv_settings()},
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    assert uv.stdin
    assert uv.stdout
    assert uv.stderr
    try:
        uv.stdin.write("\n".join(requirements).encode())
        uv.stdin.close()
        printed, log = await asyncio.gather(uv.stdout.read(), _read_log(uv.stderr, on_progress))
        await uv.wait()
    finally:
        with suppress(ProcessLookupError):
            uv.kill()
        await uv.wait()
    if uv.returncode:
        raise _failure(log, python)
    return printed.decode()


async def _read_log(stream: asyncio.StreamReader, on_progress: Progress | None) -> str:
    lines = []
    async for data in stream:
        line = data.decode(errors="replace").strip()
        if on_progress and line.startswith("Downloading "):
            on_progress(f"  {line}")
        lines.append(line)
    return "\n".join(lines)


def _failure(log: str, python: PythonTarget) -> SandboxError:
    """Turn uv's complaint into one line. An index's address may hold a token, so it is cut."""
    start = re.search(r"^(error:|\N{MULTIPLICATION SIGN})", log, re.MULTILINE)
    complaint = log[start.end() if start else 0 :].partition("hint:")[0]
    words = re.sub(r"[│├╰─▶]|Caused by:|cause:", " ", _ADDRESS.sub("<index>", complaint)).split()
    cause = re.sub(r"^No solution found when resolving dependencies:? ", "", " ".join(words))
    if _UNREACHABLE.search(cause):
        return SandboxError(
            f"cannot reach the package index: {cause}",
            hint="Check the network, and the index that your pip or uv is set to.",
        )
    if refused := _REFUSED.search(log):
        cause += f" The index answered {refused[1]}; check your credentials for it."
    hint = (
        f"Only wheels are installed, for Python {python.version} on {python.platform}. "
        "Correct the requirements, or use an --image with the packages in it."
    )
    message, lasting = _CONCLUSION.sub("", cause), "No solution found" in log and not refused
    if source := _NO_WHEEL.search(cause):
        error = NoWheelError(message, lasting=lasting, hint=hint)
        error.requirement = source["any"] or source["some"]
        return error
    return UnavailableError(message, lasting=lasting, hint=hint)


def _make_portable(packages: Path) -> None:
    """Point commands at the container's Python, and let its user read whatever our umask is."""
    for command in packages.glob("bin/*"):
        if command.is_file() and _SHEBANG.match(script := command.read_bytes()):
            command.unlink()  # It may be a hard link into uv's cache.
            command.write_bytes(_SHEBANG.sub(b"#!/usr/bin/env python3\n", script))
            command.chmod(0o755)
    for path in [packages, *packages.rglob("*")]:
        path.chmod(0o755 if path.stat().st_mode & 0o100 else 0o644)
