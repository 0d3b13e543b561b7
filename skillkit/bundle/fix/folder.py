"""Repairs a skill's mechanical faults on disk."""

import stat
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from skillkit.bundle.files.disk import replacing, skill_folder
from skillkit.bundle.files.folder import read_folder
from skillkit.bundle.files.paths import SKILL_FILE, is_skill_file
from skillkit.bundle.files.unpacked import set_mode
from skillkit.bundle.fix.repairs import Fix, repair
from skillkit.bundle.validation.authoring import check_scripts
from skillkit.errors import BundleError


def fix_skill(path: Path, *, skip: Collection[str] = ()) -> Sequence[Fix]:
    """Repair the skill in a folder or beside a SKILL.md, apart from the rules in `skip`.

    A zip, and a skill that cannot be read, are left for validation to report on. A change that
    cannot be written raises `BundleError`.
    """
    folder = skill_folder(path)
    if folder is None:
        return ()
    try:
        bundle = read_folder(folder)  # It holds no file that a link reaches outside the skill.
        file = bundle.skill_file
        if file is None:
            return ()
        before = file.read()
    except BundleError:
        return ()
    after, fixes = repair(file.path, before, folder_name=bundle.folder_name, skip=skip)
    if fixes:
        with replacing(folder / file.path) as out:
            out.write(after)
    try:
        if "not-executable" not in skip:
            fixes += _make_executable(folder)
        if "skill-file-case" not in skip:
            fixes += _rename_skill_file(folder)
    except OSError as failure:
        raise BundleError(
            f"cannot change {failure.filename}: {failure.strerror}",
            hint="Check that it is yours and that its folder is writable.",
        ) from failure
    return fixes


def _make_executable(folder: Path) -> Iterator[Fix]:
    bundle = read_folder(folder)
    places = {file.path: file.place for file in bundle.files}
    for finding in check_scripts(bundle):
        if finding.rule == "not-executable" and (place := places[finding.file]):
            mode = stat.S_IMODE(Path(place).stat().st_mode)
            set_mode(place, mode | stat.S_IXUSR | (mode & 0o044) >> 2)  # Readers may run it.
            yield Fix(finding.rule, finding.file, None, "made it executable")


def _rename_skill_file(folder: Path) -> Iterator[Fix]:
    names = [entry.name for entry in folder.iterdir() if is_skill_file(entry.name)]
    if len(names) == 1 and names != [SKILL_FILE]:
        (folder / names[0]).rename(folder / SKILL_FILE)
        yield Fix("skill-file-case", names[0], None, f"renamed it to {SKILL_FILE}")
