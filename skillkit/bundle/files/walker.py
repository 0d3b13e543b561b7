"""Reads one skill out of a tree. A link becomes a copy of what it leads to."""

from collections.abc import Callable, Mapping
from contextlib import suppress

from skillkit.bundle.files import limits
from skillkit.bundle.files.assemble import assemble, refuse_path
from skillkit.bundle.files.bundle import Bundle, BundleFile, LeftOut
from skillkit.bundle.files.ignore import IGNORE_FILE, Omissions
from skillkit.bundle.files.paths import find_junk, is_skill_file, normalise, path_fault
from skillkit.bundle.files.tree import (
    BadLinkError,
    Kind,
    MissingSubmoduleError,
    OutwardLinkError,
    Tree,
    base_name,
    is_within,
    parent,
)
from skillkit.bundle.findings import Finding
from skillkit.errors import BundleError

_REMEDIES = {
    "bad-link": "Remove the link, or replace it with a copy of what the skill needs.",
    "bad-path": "Rename it.",
    "path-collision": "Rename one of them: they collide on macOS.",
    "unreadable": "Check its permissions, or remove it.",
}


def read_skill_files(
    tree: Tree,
    folder: str,
    name: str,
    *,
    confined: bool = False,
    is_output: Callable[[str], bool] | None = None,
) -> Bundle:
    """Read the skill at the place `folder`, which goes by `name`, without junk and ignored files.

    With `confined`, no link out of the skill is followed and no submodule is fetched, which gives
    the digests of release 0.1.0. `is_output` picks out the places that the caller will write.
    """
    limits.check_source_reads(tree.entries_read, tree.bytes_read)
    try:
        entries = tree.entries(folder)
        if not confined and (original := _original(tree, folder, entries)) is not None:
            folder, entries = original, tree.entries(original)
        walker = _Walker(tree, folder, confined, is_output)
        walker.add_folder(folder, entries, "", ancestors=(folder,))
    except OSError as failure:
        raise BundleError(
            f"cannot read the folder {folder}: {failure.strerror or failure}",
            hint="Check the path and its permissions.",
        ) from failure
    bundle = assemble(
        walker.files,
        folder_name=normalise(name) or None,
        left_out=walker.left_out,
        findings=walker.findings,
    )
    tree.bytes_read += bundle.size
    return bundle


def skill_file_name(entries: Mapping[str, Kind]) -> str | None:
    """Return how a folder spells its SKILL.md, if it has one."""
    names = (name for name, kind in entries.items() if kind is not Kind.FOLDER)
    return min(filter(is_skill_file, names), default=None)


def _original(tree: Tree, folder: str, entries: Mapping[str, Kind]) -> str | None:
    """Return the skill that a folder stands for if it is only links, one to another's SKILL.md."""
    if any(kind is not Kind.LINK and not find_junk(name) for name, kind in entries.items()):
        return None
    found = tree.find(folder, name) if (name := skill_file_name(entries)) else None
    return parent(found[0]) if found and is_skill_file(base_name(found[0])) else None


class _Walker:
    """Sorts everything under a skill's folder into files, things left out, and findings."""

    def __init__(
        self, tree: Tree, root: str, confined: bool, is_output: Callable[[str], bool] | None
    ) -> None:
        self._root = root
        self.files: list[BundleFile] = []
        self.left_out: list[LeftOut] = []
        self.findings: list[Finding] = []
        self._tree = tree
        self._confined = confined
        self._is_output = is_output
        self._seen: set[str] = set()
        self._omissions = Omissions(None)

    def add_folder(
        self,
        folder: str,
        entries: Mapping[str, Kind],
        prefix: str,
        ancestors: tuple[str, ...],
        link: str | None = None,
    ) -> None:
        """Add what is in `folder`. If that is outside the skill, `link` is what led there."""
        self._tree.entries_read += len(entries)
        if not prefix and IGNORE_FILE in entries:
            self._omissions = Omissions(self._ignore_file(entries[IGNORE_FILE]))
        for name in sorted(entries):
            place, path, kind = f"{folder}/{name}", prefix + normalise(name), entries[name]
            if self._confined and kind is Kind.LINK and self._tree.is_text_link(place):
                kind = Kind.FILE
            if not self._admit(place, path, kind):
                continue
            try:
                if link and (fault := self._tree.sharing_fault(link, place)):
                    self.left_out.append(LeftOut(path, f"it {fault}"))
                elif kind is Kind.LINK:
                    self._add_link(place, path, ancestors)
                else:
                    self._add(place, path, kind, ancestors, link)
            except MissingSubmoduleError as failure:
                self.left_out.append(LeftOut(path, f"a git submodule: {failure}"))
            except OSError as failure:
                self._report("unreadable", path, f"cannot be read: {failure.strerror}")

    def _ignore_file(self, kind: Kind) -> BundleFile | None:
        place = f"{self._root}/{IGNORE_FILE}"
        if kind is Kind.LINK:
            with suppress(OSError):  # The walk reports a bad link like any other.
                place, kind = self._follow(place)
        return self._tree.file(place, IGNORE_FILE) if kind is Kind.FILE else None

    def _admit(self, place: str, path: str, kind: Kind) -> bool:
        repeated = path in self._seen
        self._seen.add(path)
        limits.check_entry_count(len(self._seen))
        if kind is Kind.LINK:
            with suppress(OSError):
                kind = self._resolve(place)[1]
        if omitted := self._omissions.find(path, is_folder=kind is Kind.FOLDER):
            self.left_out.append(omitted)
        elif fault := path_fault(path):
            if self._tree.is_packed_skill:
                refuse_path(path, fault)
            self._report("bad-path", path, fault)
        elif repeated:
            self._report("path-collision", path, "exists twice, with its accents stored two ways")
        else:
            return True
        return False

    def _add_link(self, link: str, path: str, ancestors: tuple[str, ...]) -> None:
        try:
            target, kind = self._follow(link)
        except BadLinkError as fault:
            message = f"is a link to {self._tree.link_text(link)}, which {fault}"
            if self._tree.is_packed_skill and isinstance(fault, OutwardLinkError):
                refuse_path(path, message)
            self._report("bad-link", path, message)
        else:
            self._add(
                target, path, kind, ancestors, None if is_within(target, self._root) else link
            )

    def _add(
        self, place: str, path: str, kind: Kind, ancestors: tuple[str, ...], link: str | None
    ) -> None:
        if self._is_output and self._is_output(place):
            self.left_out.append(LeftOut(path, "the output file"))
        elif kind is Kind.FILE:
            self.files.append(self._tree.file(place, path))
            limits.check_file_count(len(self.files))
        elif kind is not Kind.FOLDER:
            self.left_out.append(LeftOut(path, "not a regular file"))
        elif place in ancestors or is_within(self._root, place):
            self._report("bad-link", path, "is a link to a folder that contains it")
        elif self._confined and self._tree.is_submodule(place):
            self.left_out.append(LeftOut(path, "a git submodule"))
        else:
            self.add_folder(place, self._tree.entries(place), f"{path}/", (*ancestors, place), link)

    def _resolve(self, link: str) -> tuple[str, Kind]:
        floor = self._root if self._confined else ""
        return self._tree.resolve(parent(link), base_name(link), floor=floor)

    def _follow(self, link: str) -> tuple[str, Kind]:
        """Return where a link leads, or raise `BadLinkError` if the skill may not have that."""
        target, kind = self._resolve(link)
        if is_within(target, self._root):
            path = normalise(target.removeprefix(self._root).removeprefix("/"))
            if omitted := self._omissions.find(path, is_folder=kind is Kind.FOLDER):
                raise BadLinkError(f"is never packed ({omitted.reason})")
        elif self._confined:
            raise OutwardLinkError("is outside the skill")
        elif fault := self._tree.sharing_fault(link, target):
            raise OutwardLinkError(fault)
        return target, kind

    def _report(self, rule: str, path: str, fault: str) -> None:
        self.findings.append(Finding.of(rule, path, None, f"{path} {fault}", _REMEDIES[rule]))
