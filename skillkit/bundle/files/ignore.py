"""A skill's `.skillignore`: the files that its author keeps out of the bundle."""

import re
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

from skillkit.bundle.files.bundle import BundleFile, LeftOut
from skillkit.bundle.files.limits import KB, MAX_PATH_BYTES, MAX_PATH_DEPTH
from skillkit.bundle.files.paths import find_junk, is_skill_file, lineage, normalise
from skillkit.errors import BundleError, LimitError

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

IGNORE_FILE = ".skillignore"

# An upload brings its own patterns, and the regular expressions made of them can backtrack.
_MAX_BYTES = 16 * KB
_MAX_STARS_IN_NAME = 2
_MAX_STARS = 4
_MAX_MATCHING_SECONDS = 2.0
_STARS = re.compile(r"\*+")
_SIMPLIFY = "Use fewer and simpler patterns."
# pathspec lets a pattern match all that is below a folder, where git matches the folder alone.
# A last name that no file can have, added to both the pattern and the path, makes them agree.
_END = "/\0"


@dataclass(frozen=True)
class _Pattern:
    spec: "GitIgnoreSpec"
    negated: bool
    folders_only: bool

    def matches(self, path: str, *, is_folder: bool) -> bool:
        text = path.encode(errors="replace").decode()  # RE2 takes only names that are UTF-8.
        return (is_folder or not self.folders_only) and self.spec.match_file(text + _END)


class Omissions:
    """Decides what a bundle leaves out, in the same way for a folder, a zip and an upload."""

    def __init__(self, ignore_file: BundleFile | None) -> None:
        self._patterns = _read_patterns(ignore_file) if ignore_file else None
        self._is_ignored: dict[tuple[str, bool], bool] = {}
        self._seconds = 0.0

    def find(self, path: str, *, is_folder: bool = False) -> LeftOut | None:
        """Return the outermost part of `path` that is left out, with the reason, if any is."""
        if junk := find_junk(path):
            return LeftOut(*junk)
        if self._patterns is None or len(path) > MAX_PATH_BYTES:
            return None
        if path == IGNORE_FILE:
            # Without it, a stored bundle's digest never depends on how patterns are matched.
            return LeftOut(path, "used only for packing")
        # As in git, nothing inside an ignored folder can be included again.
        for part in lineage(path)[:MAX_PATH_DEPTH]:
            if self._is_listed(self._patterns, part, is_folder=is_folder or part != path):
                if is_skill_file(path):
                    raise BundleError(
                        f"{IGNORE_FILE} leaves out {path}, which every skill needs",
                        hint=f"Add a last line to {IGNORE_FILE}: !/{path}",
                    )
                return LeftOut(part, f"listed in {IGNORE_FILE}")
        return None

    def _is_listed(self, patterns: list[_Pattern], path: str, *, is_folder: bool) -> bool:
        if (path, is_folder) not in self._is_ignored:
            start = time.thread_time()
            matching = (p for p in reversed(patterns) if p.matches(path, is_folder=is_folder))
            self._is_ignored[path, is_folder] = next((not p.negated for p in matching), False)
            self._seconds += time.thread_time() - start
            if self._seconds > _MAX_MATCHING_SECONDS:
                raise LimitError(f"{IGNORE_FILE} takes too long to apply", hint=_SIMPLIFY)
        return self._is_ignored[path, is_folder]


def _read_patterns(file: BundleFile) -> list[_Pattern]:
    if file.size > _MAX_BYTES:
        message = f"{IGNORE_FILE} is larger than the limit of {_MAX_BYTES // KB} KB"
        raise LimitError(message, hint=_SIMPLIFY)
    patterns = []
    text = file.read().decode("utf-8-sig", errors="replace")
    for number, line in enumerate(normalise(text).splitlines(), 1):
        if line.startswith("#") or not line.strip("!/ "):
            continue
        place = f"{IGNORE_FILE}:{number}"
        _check_line(place, line)
        try:
            patterns.append(_compile(line))
        except (ValueError, re.error) as failure:
            hint = "Write it as in a .gitignore."
            raise BundleError(f"{place}: {line!r} is not a pattern", hint=hint) from failure
    return patterns


def _compile(line: str) -> _Pattern:
    from pathspec import GitIgnoreSpec

    line = re.sub(r"(?<![\\ ]) +$|(?<=\\ ) +$", "", line)  # Trailing spaces, unless escaped.
    glob = line.removeprefix("!").removesuffix("/")
    if "/" not in glob:
        glob = f"**/{glob}"
    if glob.endswith("/**"):
        glob += "/*"  # What is inside the folder, and not the folder itself.
    spec = GitIgnoreSpec.from_lines([f"/{glob.removeprefix('/')}{_END}"])
    return _Pattern(spec, negated=line.startswith("!"), folders_only=line.endswith("/"))


def _check_line(place: str, line: str) -> None:
    """Refuse a pattern that is costly, or that would quietly ship what it was meant to keep out."""
    if "\0" in line or "\ufffd" in line:
        raise BundleError(f"{place}: the file is not UTF-8", hint="Save it as UTF-8.")
    if re.search(r"\\\w", line):
        raise BundleError(f"{place}: the path has a backslash", hint="Put / between folders.")
    if line.startswith(("./", "!./")):
        raise BundleError(f"{place}: a pattern with ./ matches nothing", hint="Remove the dot.")
    if line.strip() and re.search(r"^\s|[^\S ]$|\s#", line.rstrip(" ")) and line.strip()[0] != "#":
        raise BundleError(
            f"{place}: blank space or a comment would count as part of the pattern",
            hint="Put the pattern alone on its line. Write a # in a name as \\#.",
        )
    stars = [len(_STARS.findall(name)) for name in line.split("/")]
    if max(stars) > _MAX_STARS_IN_NAME or sum(stars) > _MAX_STARS or "***" in line:
        limit = f"{_MAX_STARS_IN_NAME} in a name and {_MAX_STARS} in all"
        raise LimitError(f"{place}: the pattern has more stars than {limit}", hint=_SIMPLIFY)
