"""Read which files the system's packages shipped, from its package manager's database."""

import base64
import gzip
import hashlib
import os
import re
import shutil
import subprocess
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

# A path and the hex digest of its content. The digest is empty for a folder or a link.
Record = tuple[str, str]

ALGORITHMS = {32: "md5", 40: "sha1", 64: "sha256", 128: "sha512"}  # By the digest's length.
RPM_SECONDS = 20


class PackageIndex:
    """The index lists the files that packages shipped. An unreadable database adds none."""

    def __init__(self, root: Path) -> None:
        self.paths: dict[str, str] = {}
        """This maps each shipped path in /etc, /opt and /var to its digest."""
        self._digests: set[str] = set()
        readers = {read for name, read in DATABASES.items() if os.access(root / name, os.R_OK)}
        for path, digest in (record for read in readers for record in read(root)):
            self._digests.add(digest)
            if path.startswith(("/etc/", "/opt/", "/var/")) and not self.paths.get(path):
                self.paths[path] = digest
        self._algorithms = {ALGORITHMS.get(length) for length in set(map(len, self._digests))}

    def shipped(self, content: bytes) -> bool:
        """Return whether a package shipped this content, at any path."""
        return any(
            hashlib.new(name, content, usedforsecurity=False).hexdigest() in self._digests
            for name in self._algorithms
            if name
        )

    def original(self, path: str, content: bytes) -> bytes | None:
        """Return the file that was shipped at `path`, if `content` is it with lines added."""
        digest = self.paths.get(path, "")
        if len(digest) not in ALGORITHMS:
            return None
        running = hashlib.new(ALGORITHMS[len(digest)], usedforsecurity=False)
        length = 0
        for line in content.splitlines(keepends=True):
            running.update(line)
            length += len(line)
            if running.hexdigest() == digest:
                return content[:length]
        return None


def _text(path: Path) -> str:
    with suppress(OSError, EOFError, zlib.error):
        content = path.read_bytes()
        return os.fsdecode(gzip.decompress(content) if content[:2] == b"\x1f\x8b" else content)
    return ""


def _dpkg(root: Path) -> Iterator[Record]:
    database = root / "var/lib/dpkg"
    yield from re.findall(r"\n (/.+) ([0-9a-f]{32})\b", _text(database / "status"))
    for file in database.glob("info/*.md5sums"):
        yield from ((f"/{line[34:]}", line[:32]) for line in _text(file).splitlines())
    for file in database.glob("info/*.list"):
        yield from ((path, "") for path in re.findall(r"\n(/(?:etc|opt|var)/.+)", _text(file)))


def _rpm(root: Path) -> Iterator[Record]:
    # The database's format is private to rpm, so rpm has to read it.
    if not (rpm := shutil.which("rpm", path=os.defpath)):
        return
    database = next(root / name for name in RPM_DATABASES if (root / name).exists()).parent
    query = ["-qa", "--nodigest", "--nosignature", "--qf", r"[%{FILEDIGESTS} %{FILENAMES}\n]"]
    with suppress(OSError, subprocess.TimeoutExpired):
        listing = subprocess.run(
            [rpm, "--dbpath", database, *query],
            capture_output=True,
            check=False,
            timeout=RPM_SECONDS,
        )
        for line in os.fsdecode(listing.stdout).splitlines():
            digest, _, path = line.partition(" ")
            yield path, digest


def _pacman(root: Path) -> Iterator[Record]:
    for file in root.glob("var/lib/pacman/local/*/mtree"):
        for path, keywords in re.findall(r"\n\.(/\S+)(.*)", _text(file)):
            yield _unescape(path), keywords.partition(" sha256digest=")[2][:64]


def _unescape(path: str) -> str:
    """Undo mtree's octal escapes."""
    if "\\" not in path:
        return path
    escape = rb"\\([0-3][0-7]{2})"
    return os.fsdecode(re.sub(escape, lambda code: bytes([int(code[1], 8)]), os.fsencode(path)))


def _apk(root: Path) -> Iterator[Record]:
    folder = path = ""
    for key, value in re.findall(r"\n([FRZ]):(.*)", _text(root / "lib/apk/db/installed")):
        if key == "F":
            folder = f"/{value}"
            yield folder, ""
        elif key == "R":
            path = f"{folder}/{value}"
        else:
            with suppress(ValueError):
                yield path, base64.b64decode(value[2:]).hex()  # "Q1" names the algorithm.


def _portage(root: Path) -> Iterator[Record]:
    for file in root.glob("var/db/pkg/*/*/CONTENTS"):
        contents = _text(file)
        yield from re.findall(r"(?m)^obj (.+) ([0-9a-f]{32}) \d+$", contents)
        yield from (
            (path, "") for path in re.findall(r"(?m)^(?:dir|sym) (.+?)(?: -> .*)?$", contents)
        )


RPM_DATABASES = [
    f"{folder}/{name}"
    for folder in ("usr/lib/sysimage/rpm", "var/lib/rpm")
    for name in ("rpmdb.sqlite", "Packages.db", "Packages")
]
# Each of these paths changes whenever a package is installed or removed.
DATABASES: dict[str, Callable[[Path], Iterator[Record]]] = {
    "var/lib/dpkg/status": _dpkg,
    "var/lib/pacman/local": _pacman,
    "lib/apk/db/installed": _apk,
    "var/db/pkg": _portage,
    **dict.fromkeys(RPM_DATABASES, _rpm),
}
