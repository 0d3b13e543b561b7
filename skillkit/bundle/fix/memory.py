"""Repairs a skill's mechanical faults in memory, for those who cannot change its files."""

from dataclasses import replace

from skillkit.bundle.files.bundle import Bundle, BundleFile
from skillkit.bundle.files.paths import SKILL_FILE, is_skill_file
from skillkit.bundle.fix.repairs import Fix, repair


def fix_bundle(bundle: Bundle) -> tuple[Bundle, list[Fix]]:
    """Return the bundle with its SKILL.md repaired as `validate --fix` would, and the repairs.

    No other file changes, and none becomes executable. With nothing to repair, the digest stays.
    """
    file = bundle.skill_file
    if file is None:
        return bundle, []
    data, fixes = repair(file.path, file.read(), folder_name=bundle.folder_name)
    path = file.path
    if path != SKILL_FILE and sum(is_skill_file(each.path) for each in bundle.files) == 1:
        fixes.append(Fix("skill-file-case", path, None, f"renamed it to {SKILL_FILE}"))
        path = SKILL_FILE
    if not fixes:
        return bundle, []
    repaired = BundleFile.from_bytes(path, data, executable=file.executable)
    files = sorted([*bundle.without([file.path]).files, repaired], key=lambda each: each.path)
    return replace(bundle, files=tuple(files)), fixes
