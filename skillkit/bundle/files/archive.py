"""Reads untrusted zips and writes reproducible ones."""

import copy
import io
import re
import stat
import zipfile
import zlib
from functools import partial
from typing import IO

from skillkit.bundle.files import limits
from skillkit.bundle.files.assemble import from_files, refuse_path
from skillkit.bundle.files.bundle import CHUNK_BYTES, READ_ERRORS, Bundle, BundleFile
from skillkit.bundle.files.paths import escape_fault, path_fault
from skillkit.errors import BundleError

_EARLIEST_TIME = (1980, 1, 1, 0, 0, 0)
_MADE_ON_UNIX = 3
_ENCRYPTED = 0x1
_UTF8_NAME = 0x800
_ENTRY_SIGNATURE = b"PK\x01\x02"
# `zipfile` bounds the memory it uses for these methods only.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_REPACK = "Make the zip from the skill's folder with: skillkit pack"


def read_zip(file: IO[bytes]) -> Bundle:
    """Read the skill in a seekable zip, which must stay open for as long as the bundle is used."""
    limits.check_archive_size(file.seek(0, io.SEEK_END))
    limits.check_entry_count(count_entries(file))
    archive = open_zip(file)
    paths = ((entry, entry_path(entry)) for entry in archive.infolist())
    bundle = from_files(member(archive, entry, path) for entry, path in paths if path is not None)
    _ = bundle.digest  # Reads every byte now, so that damage is found before anything is written.
    return bundle


def write_zip(bundle: Bundle, out: IO[bytes], *, folder: str | None) -> None:
    """Write the files to a seekable stream, inside `folder` or else at the top of the zip."""
    if bundle.skill_file is None:
        raise BundleError("there is no SKILL.md to pack", hint="Add one at the top of the skill.")
    if folder is not None:
        refuse_path(folder, "is more than one folder" if "/" in folder else path_fault(folder))
    start = out.tell()
    with zipfile.ZipFile(out, "w") as archive:
        for file in bundle.files:
            name = f"{folder}/{file.path}" if folder else file.path
            entry = zipfile.ZipInfo(name, _EARLIEST_TIME)
            entry.create_system = _MADE_ON_UNIX
            entry.external_attr = (stat.S_IFREG | file.mode) << 16
            entry.compress_type = zipfile.ZIP_DEFLATED
            with archive.open(entry, "w") as member:
                member.writelines(file.chunks())
            limits.check_archive_size(out.tell() - start)
    limits.check_archive_size(out.tell() - start)


def count_entries(file: IO[bytes]) -> int:
    """Return an upper bound on the entries, before `zipfile` builds an object for each."""
    file.seek(0)
    chunks = iter(partial(file.read, CHUNK_BYTES), b"")
    return sum(chunk.count(_ENTRY_SIGNATURE) for chunk in chunks)


def open_zip(file: IO[bytes]) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(file)
    except UnicodeDecodeError as failure:
        raise BundleError("a file name in the zip is not UTF-8", hint=_REPACK) from failure
    except READ_ERRORS as failure:
        raise BundleError(f"not a zip, or a damaged one: {failure}", hint=_REPACK) from failure


def entry_path(entry: zipfile.ZipInfo) -> str | None:
    """Return the path of the file that an entry holds, or None for a folder."""
    # Some Windows tools write backslashes, whichever system they claim to be.
    path = _decoded_name(entry).replace("\\", "/")
    if not path.endswith("/"):
        return path
    if path != "./":
        refuse_path(path, escape_fault(path.removeprefix("./").removesuffix("/")))
    return None


def _decoded_name(entry: zipfile.ZipInfo) -> str:
    name = entry.orig_filename  # `filename` is cut short at a NUL.
    if entry.flag_bits & _UTF8_NAME or name.isascii():
        return name
    stored = name.encode("cp437")  # `zipfile` assumed the format's original code page.
    # Info-ZIP, 7-Zip and WinZip add the name in UTF-8, after a checksum of the stored one.
    marker = b"\x01" + zlib.crc32(stored).to_bytes(4, "little")
    if match := re.search(b"up(..)" + re.escape(marker), entry.extra, re.DOTALL):
        stored = entry.extra[match.end() : match.end(1) + int.from_bytes(match[1], "little")]
    try:
        return stored.decode()  # macOS writes UTF-8 without marking it so.
    except UnicodeDecodeError:
        return name


def member(
    archive: zipfile.ZipFile, entry: zipfile.ZipInfo, path: str, *, may_be_link: bool = False
) -> BundleFile:
    """Return the file that an entry holds. The content of a link is its target."""
    mode = entry.external_attr >> 16
    # `zipfile` stops at the stated size. With room for one byte more, a false size shows.
    padded = copy.copy(entry)
    padded.file_size += 1

    def open_member() -> IO[bytes]:
        # Checked only on opening, because junk such as node_modules is full of harmless links.
        refuse_path(path, _entry_fault(entry, mode, may_be_link))
        return archive.open(padded)

    return BundleFile(path, bool(mode & stat.S_IXUSR), entry.file_size, open_member)


def _entry_fault(entry: zipfile.ZipInfo, mode: int, may_be_link: bool) -> str | None:
    if stat.S_ISLNK(mode) and not may_be_link:
        return "is a link"
    if stat.S_IFMT(mode) not in (0, stat.S_IFREG, stat.S_IFLNK):
        return "is not a regular file"
    if entry.flag_bits & _ENCRYPTED:
        return "is encrypted"
    if entry.compress_type not in _METHODS:
        return "is compressed by a method other than deflate"
    return None
