"""Turns a list of files into a bundle, by the same checks whatever their source."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from skillkit.bundle.files import limits
from skillkit.bundle.files.bundle import Bundle, BundleFile, LeftOut
from skillkit.bundle.files.ignore import IGNORE_FILE, Omissions
from skillkit.bundle.files.paths import (
    escape_fault,
    find_junk,
    is_skill_file,
    lineage,
    normalise,
    path_fault,
)
from skillkit.bundle.findings import Finding
from skillkit.errors import BundleError

_PATH_SHOWN = 200
# Any version, since the zips of earlier ones stay behind after a bump.
_PACKED_SUFFIX = r"(?:-v?\d+\.\d+\.\d+(?:[-+][\w.+-]+)?)?\.zip"


def from_files(files: Iterable[BundleFile]) -> Bundle:
    """Make a bundle of untrusted files, which may all be inside one wrapper folder."""
    given = [replace(file, path=file.path.removeprefix("./")) for file in files]
    for file in given:
        refuse_path(file.path, escape_fault(file.path))
    wrapper = _find_wrapper([file.path for file in given])
    prefix = f"{wrapper}/" if wrapper else ""

    ignore_files = [file for file in given if file.path == prefix + IGNORE_FILE]
    _refuse_clashes([file.path for file in ignore_files])
    omissions = Omissions(next(iter(ignore_files), None))

    kept, left_out = [], set()
    for file in given:
        path = file.path.removeprefix(prefix)
        if omitted := omissions.find(path):
            left_out.add(omitted)
        else:
            refuse_path(path, path_fault(path))
            kept.append(replace(file, path=path))
            limits.check_file_count(len(kept))
    _refuse_clashes([file.path for file in kept])
    return assemble(kept, folder_name=wrapper, left_out=left_out)


def assemble(
    files: Iterable[BundleFile],
    *,
    folder_name: str | None,
    left_out: Iterable[LeftOut],
    findings: Iterable[Finding] = (),
) -> Bundle:
    """Make a bundle of files whose paths are known to be safe and distinct."""
    given = sorted(files, key=lambda file: file.path)
    packed = _packed_copies(given)
    ordered = tuple(file for file in given if file.path not in packed)
    left_out = [*left_out, *(LeftOut(path, "a packed copy of the skill") for path in packed)]
    limits.check_sizes({file.path: file.size for file in ordered})
    collisions = _case_collisions(file.path for file in ordered)
    return Bundle(ordered, folder_name, tuple(sorted(left_out)), (*findings, *collisions))


def refuse_path(path: str, fault: str | None) -> None:
    if fault:
        raise BundleError(
            f"the path {path[:_PATH_SHOWN]!r} {fault}",
            hint="Make the bundle from the skill's folder with: skillkit pack",
        )


def _packed_copies(files: Sequence[BundleFile]) -> set[str]:
    """Return the top-level zips named after the skill, which `pack` leaves when run there."""
    zips = [file.path for file in files if file.path.endswith(".zip") and "/" not in file.path]
    bundle = Bundle(tuple(files))
    if not zips or not (skill_file := bundle.skill_file):
        return set()
    limits.check_sizes({skill_file.path: skill_file.size})
    name = document.fields.get("name") if (document := bundle.document()) else None
    if not isinstance(name, str):
        return set()
    pattern = re.compile(re.escape(normalise(name.strip())) + _PACKED_SUFFIX)
    return set(filter(pattern.fullmatch, zips))


def _find_wrapper(paths: Sequence[str]) -> str | None:
    """Return the top-level folder, if any, that holds SKILL.md and everything else but junk."""
    if any(map(is_skill_file, paths)):
        return None
    splits = (path.partition("/") for path in paths)
    folders = {top for top, _, rest in splits if is_skill_file(rest)}
    if len(folders) != 1:
        return None
    folder = folders.pop()
    alone = all(path.startswith(f"{folder}/") or find_junk(path) for path in paths)
    return folder if alone else None


def _refuse_clashes(paths: Sequence[str]) -> None:
    folders = {folder for path in paths for folder in lineage(path)[:-1]}
    seen = set()
    for path in paths:
        if path in seen:
            refuse_path(path, "appears twice")
        if path in folders:
            refuse_path(path, "is both a file and a folder")
        seen.add(path)


def _case_collisions(paths: Iterable[str]) -> Iterator[Finding]:
    spellings: dict[str, str] = {}
    reported = set()
    for path in paths:
        for part in lineage(path):
            first = spellings.setdefault(normalise(part.casefold()), part)
            if first == part:
                continue
            if part not in reported:
                reported.add(part)
                message = f"{first} and {part} differ only in letter case"
                remedy = "Rename one of them: they collide on macOS and Windows."
                yield Finding.of("path-collision", part, None, message, remedy)
            break
