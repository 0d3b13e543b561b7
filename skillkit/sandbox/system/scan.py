"""Choose the files in /etc, /var and /opt that a container may see.

A file needs a reason to be shown: a package shipped these very bytes, or the system generates the
file from public data. Anyone on the host must also be able to read it, since root's commands could
otherwise read what the file's mode was meant to guard.
"""

import fnmatch
import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from skillkit.sandbox.host.files import change_time, folders_above
from skillkit.sandbox.layout import SYSTEM_FOLDERS
from skillkit.sandbox.system.packages import DATABASES, PackageIndex

MAX_FILE_BYTES = 8 << 20
MAX_HIDDEN = 64  # Each costs a mount, and a folder with more holds somebody's data.


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns)))


# No package ships these as they are, and their formats have no place for a credential.
GENERATED_FILES = _any_of(
    *("/etc/ld.so.cache", "/etc/ld-musl-*.path", "/etc/os-release", "/etc/mime.types"),
    *("/etc/localtime", "/etc/timezone", "/etc/papersize", "/etc/paperspecs"),
    *("/etc/services", "/etc/protocols", "/etc/alternatives/*", "/etc/fonts/*.conf"),
    *("/etc/texmf/*.cnf", "/etc/texmf/*.cfg", "/etc/texmf/ls-R", "/etc/xml/catalog"),
    *("/etc/xml/*.xml", "/etc/crypto-policies/back-ends/*.config"),
    *("/etc/java*/java.security", "/etc/java*/jvm*.cfg"),
    *("/etc/ssl/certs/java/cacerts", "/etc/pki/ca-trust/extracted/java/cacerts"),
    "/etc/ca-certificates/extracted/java-cacerts.jks",
)
# Indexes and libraries that are built when packages are installed. They are too large to copy.
GENERATED_FOLDERS = (
    "/var/cache/fontconfig",
    *(f"/var/lib/{name}" for name in ("texmf", "ghostscript", "aspell", "ispell", "ghc", "gems")),
    "/var/lib/ca-certificates",
)
# People also keep private keys in these, so only the certificates are taken from each file.
TRUST_STORES = _any_of(
    *("/etc/ssl/certs/*", "/etc/ssl/cert.pem", "/etc/pki/tls/certs/ca-*"),
    *("/etc/pki/ca-trust/extracted/*", "/etc/ca-certificates/extracted/*"),
)
CERTIFICATE = re.compile(
    rb"-----BEGIN (?:TRUSTED )?CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END [A-Z ]+-----"
)
SETTINGS_NAME = re.compile(r"(rc|config|\.(conf|cfg|cnf|ini|env|json|xml|ya?ml|toml|properties))$")
# Where a package manager or an editor leaves the original of an edited file.
ORIGINAL_SUFFIXES = (".dpkg-dist", ".rpmnew", ".pacnew", ".apk-new", ".orig", ".bak", "~")


@dataclass
class SystemFiles:
    """The files to show, by absolute path in the container."""

    folders: set[str] = field(default_factory=set)
    files: dict[str, tuple[bytes, int]] = field(default_factory=dict)
    """This maps each file to copy to its content and mode."""
    links: dict[str, str] = field(default_factory=dict)
    mounted: list[str] = field(default_factory=list)
    """These folders are mounted from the host instead of being copied."""
    hidden: list[str] = field(default_factory=list)
    """These paths are masked inside the mounted folders."""
    stamps: dict[str, int] = field(default_factory=dict)
    """This holds the `change_time` of each host path whose change calls for a new scan."""


def scan(root: Path) -> SystemFiles:
    """Choose what to show of the system that is installed at `root`."""
    return _Scanner(root).run()


class _Scanner:
    def __init__(self, root: Path) -> None:
        self._root = str(root).rstrip("/")
        self._chosen = SystemFiles()
        for name in DATABASES:
            self._watch(f"/{name}")
        self._packages = PackageIndex(root)

    def run(self) -> SystemFiles:
        for folder in ("/etc", "/var/lib", "/var/cache", "/var/spool"):
            self._choose_within(folder)
        for path, entry in self._entries("/opt"):
            if path in self._packages.paths and entry.is_dir(follow_symlinks=False):
                self._choose_application(path, entry)
        self._drop_dangling_links()
        return self._chosen

    def _choose_within(self, folder: str) -> None:
        # /var is large and always changing, so only what packages put there is looked at.
        in_etc = folder.startswith("/etc")
        if in_etc:
            self._watch(folder)
        for path, entry in self._entries(folder):
            packaged = path in self._packages.paths
            with suppress(OSError):
                if entry.is_symlink():
                    self._chosen.links[path] = str(Path(entry.path).readlink())
                elif not (in_etc or packaged or path in GENERATED_FOLDERS) or not _is_public(entry):
                    continue
                elif path in GENERATED_FOLDERS:
                    self._chosen.folders.add(path)
                    self._chosen.mounted.append(path)
                elif entry.is_dir():
                    if packaged:
                        self._chosen.folders.add(path)
                    self._choose_within(path)
                elif (content := self._public_content(path)) is not None:
                    self._chosen.files[path] = content, entry.stat().st_mode & 0o755

    def _public_content(self, path: str) -> bytes | None:
        """Return the part of a file that is known to hold no secret, or None."""
        if GENERATED_FILES.match(path) or TRUST_STORES.match(path):
            self._watch(path)
        content = self._read(path)
        if content is None or self._packages.shipped(content):
            return content
        if original := self._original(path, content):
            return original
        if GENERATED_FILES.match(path):
            return content
        if TRUST_STORES.match(path) and (certificates := CERTIFICATE.findall(content)):
            return b"\n".join([*certificates, b""])
        return None

    def _original(self, path: str, content: bytes) -> bytes | None:
        """Return an edited file as it was shipped, if that can still be had."""
        if path not in self._packages.paths:
            return None
        for version in (content, *(self._read(path + suffix) for suffix in ORIGINAL_SUFFIXES)):
            if version and (original := self._packages.original(path, version)):
                return original
        return None

    def _choose_application(self, folder: str, entry: os.DirEntry[str]) -> None:
        """Show a package's folder in /opt, less whatever was added to it or edited."""
        hidden = []
        for path in self._additions(folder, entry):
            hidden.append(path)
            if path == folder or len(hidden) > MAX_HIDDEN:
                return
        self._chosen.mounted.append(folder)
        self._chosen.hidden += hidden

    def _additions(self, path: str, entry: os.DirEntry[str]) -> Iterator[str]:
        if entry.is_symlink():
            return  # It shows nothing that is not shown anyway.
        if path not in self._packages.paths or not _is_public(entry):
            yield path
        elif entry.is_dir():
            self._watch(path)
            for child in self._entries(path):
                yield from self._additions(*child)
        # Hashing a whole office suite takes too long, so only settings and the files that look
        # edited are checked. Packages date their files to the second.
        elif SETTINGS_NAME.search(path) or entry.stat().st_mtime_ns % 10**9:
            self._watch(path)
            content = self._read(path)
            if content is not None and not self._packages.shipped(content):
                yield path

    def _drop_dangling_links(self) -> None:
        """Keep only generated links, such as alternatives, and those whose target is shown."""
        chosen = self._chosen
        pending, chosen.links = chosen.links, {}
        shown = {*chosen.folders, *chosen.files}
        shown |= folders_above(shown)
        trees = {*SYSTEM_FOLDERS, *chosen.mounted}

        def leads_somewhere(link: str) -> bool:
            target = os.path.normpath(Path(link.rpartition("/")[0], pending[link]))
            return target in shown or not trees.isdisjoint([target, *folders_above([target])])

        while kept := [
            link for link in pending if GENERATED_FILES.match(link) or leads_somewhere(link)
        ]:
            trees.update(kept)
            chosen.links |= {link: pending.pop(link) for link in kept}

    def _entries(self, folder: str) -> list[tuple[str, os.DirEntry[str]]]:
        try:
            with os.scandir(self._root + folder) as entries:
                return [(f"{folder}/{entry.name}", entry) for entry in entries]
        except OSError:
            return []

    def _read(self, path: str) -> bytes | None:
        file = Path(self._root + path)
        with suppress(OSError):
            status = file.lstat()
            if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_FILE_BYTES:
                return file.read_bytes()
        return None

    def _watch(self, path: str) -> None:
        self._chosen.stamps[self._root + path] = change_time(self._root + path)


def _is_public(entry: os.DirEntry[str]) -> bool:
    """Return whether every user of the host may read this file or folder."""
    try:
        mode = entry.stat(follow_symlinks=False).st_mode
    except OSError:
        return False
    if stat.S_ISDIR(mode):
        return bool(mode & stat.S_IROTH and mode & stat.S_IXOTH)
    return stat.S_ISREG(mode) and bool(mode & stat.S_IROTH)
