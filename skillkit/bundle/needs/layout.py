"""Tell from a skill's paths which files are samples, and which names are the skill's own."""

import re
from collections.abc import Iterable
from itertools import pairwise
from pathlib import PurePosixPath

_SAMPLE_FOLDER = re.compile(
    r"(?:^|/)(?:[\w.-]+[-_])?(?:assets?|templates?|examples?|samples?|demos?|starters?|boilerplates?"
    r"|scaffolds?|fixtures?|references?|docs|tests?|__tests__|evals|vendor)(?:[-_][\w.-]+)?/"
)
_SAMPLE_FILE = re.compile(
    r"(?:^|/)(?:test_[^/]*|conftest\.py|[^/]*(?:_test|\.test|\.spec)\.\w+"
    r"|requirements[-_./](?:dev|tests?|docs|lint)\.txt)$"
)


def is_sample(path: str) -> bool:
    """Return whether a file is there to be copied, read or tested with, and not to be run."""
    name = path.lower()
    return bool(_SAMPLE_FOLDER.search(name) or _SAMPLE_FILE.search(name))


class SkillLayout:
    def __init__(self, paths: Iterable[str]) -> None:
        files = [PurePosixPath(path) for path in paths]
        self._names = {name for file in files for name in (*file.parts, file.stem)}
        self._file_names = {file.name for file in files}
        scripts = [file.with_suffix("") for file in files if file.suffix == ".py"]
        packages = {script.parent for script in scripts if script.name == "__init__"}
        self._submodules = {pair for script in scripts for pair in pairwise(script.parts)}
        # Scripts extend `sys.path` freely, but seldom into the inside of a nested package.
        self._modules: set[str] = set()
        self._neighbours: set[tuple[PurePosixPath, str]] = set()
        for module in (*scripts, *packages):
            self._neighbours.add((module.parent, module.name))
            if module.parent not in packages or len(module.parts) <= 2:
                self._modules.add(module.name)

    def has_module(self, module: str, importer: str) -> bool:
        """Return whether importing a dotted name in the file `importer` finds the skill's code."""
        top, *rest = module.split(".")
        folders = PurePosixPath(importer).parents
        return (
            top in self._modules
            or (top, next(iter(rest), "")) in self._submodules
            or any((folder, top) in self._neighbours for folder in folders)
        )

    def has_entry(self, name: str) -> bool:
        return name in self._names

    def has_file(self, name: str) -> bool:
        return name in self._file_names
