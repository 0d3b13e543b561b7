"""A zip as a tree: one packed skill, or a whole repository as a code host offers it."""

import errno
import io
import stat
import zipfile
from collections.abc import Mapping
from typing import IO

from skillkit.bundle.files import limits
from skillkit.bundle.files.archive import count_entries, entry_path, member, open_zip
from skillkit.bundle.files.assemble import refuse_path
from skillkit.bundle.files.bundle import BundleFile
from skillkit.bundle.files.paths import escape_fault, find_junk, is_skill_file, normalise
from skillkit.bundle.files.tree import Kind, Tree, base_name
from skillkit.bundle.files.walker import skill_file_name


class ZipTree(Tree):
    """The entries of a seekable zip, which must stay open for as long as its files are used."""

    def __init__(self, file: IO[bytes]) -> None:
        size = file.seek(0, io.SEEK_END)
        limits.check_source_size(size)
        limits.check_source_entries(count_entries(file))
        self._archive = open_zip(file)
        self._members: dict[str, zipfile.ZipInfo] = {}
        self._folders: dict[str, dict[str, Kind]] = {"": {}}
        for entry in self._archive.infolist():
            if (path := entry_path(entry)) is not None:
                self._add(normalise(path.removeprefix("./")), entry)
        self.top = self._wrapper()
        """The place of the one folder that wraps the content, or else of the zip's own top."""
        skill_count = sum(is_skill_file(base_name(place)) for place in self._members)
        self.is_packed_skill = skill_count == 1 and bool(skill_file_name(self._folders[self.top]))
        if skill_count <= self.is_packed_skill:
            limits.check_archive_size(size)
            limits.check_entry_count(len(self._archive.infolist()))

    def entries(self, folder: str) -> Mapping[str, Kind]:
        if folder not in self._folders:
            raise FileNotFoundError(errno.ENOENT, "the zip has no such folder")
        return self._folders[folder]

    def file(self, place: str, path: str) -> BundleFile:
        return member(self._archive, self._members[place], path, may_be_link=True)

    def _add(self, path: str, entry: zipfile.ZipInfo) -> None:
        refuse_path(path, escape_fault(path))
        if len(path) > 2 * limits.MAX_PATH_BYTES:  # Each of its folders would be listed.
            refuse_path(path, "is too long")
        *names, last = path.split("/")
        folder = ""
        for name in names:
            if self._folders[folder].setdefault(name, Kind.FOLDER) is not Kind.FOLDER:
                refuse_path(f"{folder}/{name}"[1:], "is both a file and a folder")
            self._folders.setdefault(folder := f"{folder}/{name}", {})
        limits.check_source_entries(len(self._folders) + len(self._members))
        if (taken := self._folders[folder].get(last)) and not find_junk(path):
            both = taken is Kind.FOLDER
            refuse_path(path, "is both a file and a folder" if both else "appears twice")
        is_link = stat.S_ISLNK(entry.external_attr >> 16)
        self._folders[folder][last] = Kind.LINK if is_link else Kind.FILE
        self._members[f"/{path}"] = entry

    def _wrapper(self) -> str:
        match [(name, kind) for name, kind in self._folders[""].items() if not find_junk(name)]:
            case [(name, Kind.FOLDER)]:
                # A repository with nothing but one of these has no wrapper.
                is_content = name == "skills" or name.startswith(".")
                if skill_file_name(self._folders[f"/{name}"]) or not is_content:
                    return f"/{name}"
        return ""
