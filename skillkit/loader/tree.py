"""One folder that holds many skills, for a container that cannot mount them one by one."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from skillkit.bundle.files.unpacked import FOLDER_MODE
from skillkit.files import locked
from skillkit.loader.skill import LoadedSkill
from skillkit.sources.cache import Cache, writing_to


def tree_of(skills: Sequence[LoadedSkill]) -> Path:
    """Return a folder in the cache with each skill at `<name>`, made of hard links to its files."""
    contents = "".join(sorted(f"{skill.name} {skill.digest}\n" for skill in skills))
    trees = Cache().root / "trees"
    tree = trees / hashlib.sha256(contents.encode()).hexdigest()
    with writing_to(trees):
        tree.mkdir(parents=True, exist_ok=True)
        tree.chmod(FOLDER_MODE)
        with locked(tree), tempfile.TemporaryDirectory(prefix=".draft-", dir=trees) as scratch:
            present = set(os.listdir(tree))  # noqa: PTH208 - paths cost too much by the thousand.
            for stray in present.difference(skill.name for skill in skills):
                (tree / stray).rename(Path(scratch, stray))
            for skill in skills:
                source, target = str(skill.folder), f"{tree}/{skill.name}"
                if skill.name in present:
                    if _mirrors(source, target):
                        continue
                    Path(target).rename(Path(scratch, skill.name))
                shutil.copytree(source, target, copy_function=_link)
    return tree


def _mirrors(source: str, target: str) -> bool:
    """Return whether `target` has the very files of the verified `source`, and no more."""
    try:
        return not os.path.islink(target) and _inodes(source) == _inodes(target)  # noqa: PTH114
    except OSError:
        return False


def _inodes(folder: str) -> dict[str, object]:
    with os.scandir(folder) as entries:
        return {
            entry.name: _inodes(entry.path)
            if entry.is_dir(follow_symlinks=False)
            else entry.inode()
            for entry in entries
        }


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # Some disks have no hard links.
        shutil.copy(source, target)
