"""The step that replaces a skill's own files in a folder, and keeps the others."""

import os
import shutil
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from skillkit.bundle import Bundle
from skillkit.bundle.files.paths import lineage, normalise
from skillkit.bundle.files.unpacked import LITTER, Contents
from skillkit.install.copies import all_paths
from skillkit.transaction import Step, skill_step

EDITED_SUFFIX = ".edited"


def collisions(found: Contents, kept: Collection[str], new: Bundle) -> list[str]:
    """Return those of the `kept` paths that stand where `new` has a folder or another file."""
    files = {file.path: file for file in new.files}
    folders = _folders_of(files)
    present = {file.path: file for file in found.bundle.files}

    def collides(path: str) -> bool:
        if path in files:
            return path not in present or present[path].sha256 != files[path].sha256
        return path in folders or not files.keys().isdisjoint(lineage(path))

    return sorted(filter(collides, kept))


def replacing_step(
    place: Path,
    found: Contents,
    new: tuple[str, Bundle] | None,
    *,
    kept: Collection[str] = (),
    set_aside: Collection[str] = (),
) -> Step:
    """Return the step that gives `place` the files of `new`, which is a digest and its bundle.

    Of what is there, the paths in `kept` stay, and those in `set_aside` get `EDITED_SUFFIX`.
    """
    before = found.fingerprint
    step = skill_step(place, before, new[1], new[0]) if new else Step(place, before, None)
    own = new[1].files if new else ()
    names = {path: path for path in {*kept} - {file.path for file in own}}
    for path in set_aside:
        names[path] = path + EDITED_SUFFIX
        while names[path] in kept:
            names[path] += EDITED_SUFFIX
    if not names:
        return step
    carried = [
        file if names[file.path] == file.path else replace(file, path=names[file.path])
        for file in found.bundle.files
        if file.path in names
    ]
    after = Contents(
        Bundle(tuple(sorted([*own, *carried], key=lambda file: file.path))),
        tuple(sorted(names[path] for path in found.oddities if path in names)),
    )

    def write(draft: Path) -> None:
        if step.write:
            step.write(draft)
        _carry(place, draft, names, dropped={*all_paths(found)} - names.keys())

    return Step(place, before, after.fingerprint, write)


def _carry(place: Path, draft: Path, names: Mapping[str, str], dropped: set[str]) -> None:
    """Link what stays into the draft, so that it keeps its owner, its mode and any writer."""
    dropped = dropped | (_folders_of(dropped) - _folders_of(names))

    def ignore(folder: str, entries: list[str]) -> list[str]:
        prefix = Path(folder).relative_to(place)
        return [
            entry
            for entry in entries
            if entry in LITTER or not dropped.isdisjoint(_spellings((prefix / entry).as_posix()))
        ]

    shutil.copytree(
        place, draft, symlinks=True, ignore=ignore, copy_function=_link, dirs_exist_ok=True
    )
    for old, new in names.items():
        if new != old:
            (draft / old).rename(draft / new)


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except FileExistsError:
        raise
    except OSError:  # Some disks have no hard links, and Linux allows none to another's file.
        shutil.copy2(source, target)


def _spellings(path: str) -> tuple[str, str]:
    return path, normalise(path)


def _folders_of(paths: Collection[str]) -> set[str]:
    return {folder for path in paths for folder in lineage(path)[:-1]}
