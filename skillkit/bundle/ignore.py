"""A skill's `.skillignore`: the files that its author keeps out of the bundle."""

import re
import time
from typing import TYPE_CHECKING

from skillkit.bundle.files import BundleFile, LeftOut
from skillkit.bundle.limits import KB, MAX_PATH_BYTES, MAX_PATH_DEPTH
from skillkit.bundle.paths import find_junk, is_skill_file, lineage, normalise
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


class Omissions:
    """Decides what a bundle leaves out, in the same way for a folder, a zip and an upload."""

    def __init__(self, ignore_file: BundleFile | None) -> None:
        self._patterns = _read_patterns(ignore_file) if ignore_file else None
        self._verdicts: dict[str, bool] = {}
        self._seconds = 0.0

    def find(self, path: str, *, is_folder: bool = False) -> LeftOut | None:
        """The outermost part of `path` that is left out, and why."""
        if junk := find_junk(path):
            return LeftOut(*junk)
        if self._patterns is None or len(path) > MAX_PATH_BYTES:
            return None
        if path == IGNORE_FILE:
            # Without it, a stored bundle's digest never depends on how patterns are matched.
            return LeftOut(path, "used only for packing")
        # As in git, nothing inside an ignored folder can be taken back.
        for part in lineage(path)[:MAX_PATH_DEPTH]:
            if self._matches(self._patterns, f"{part}/" if is_folder or part != path else part):
                if is_skill_file(path):
                    raise BundleError(
                        f"{IGNORE_FILE} leaves out {path}, which every skill needs",
                        hint=f"Add a last line to {IGNORE_FILE}: !/{path}",
                    )
                return LeftOut(part, f"listed in {IGNORE_FILE}")
        return None

    def _matches(self, patterns: "GitIgnoreSpec", path: str) -> bool:
        if path not in self._verdicts:
            start = time.thread_time()
            self._verdicts[path] = patterns.match_file(path)
            self._seconds += time.thread_time() - start
            if self._seconds > _MAX_MATCHING_SECONDS:
                raise LimitError(f"{IGNORE_FILE} takes too long to apply", hint=_SIMPLIFY)
        return self._verdicts[path]


def _read_patterns(file: BundleFile) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    if file.size > _MAX_BYTES:
        message = f"{IGNORE_FILE} is larger than the limit of {_MAX_BYTES // KB} KB"
        raise LimitError(message, hint=_SIMPLIFY)
    patterns = GitIgnoreSpec([])
    text = file.read().decode("utf-8-sig", errors="replace")
    for number, line in enumerate(normalise(text).splitlines(), 1):
        if line.startswith("#"):
            continue
        place = f"{IGNORE_FILE}:{number}"
        _check_line(place, line)
        try:
            # pathspec takes `a/**` to match the folder itself, which git does not.
            patterns += GitIgnoreSpec.from_lines([re.sub(r"/\*\* *$", "/**/*", line)])
        except (ValueError, re.error) as failure:
            hint = "Write it as in a .gitignore."
            raise BundleError(f"{place}: {line!r} is not a pattern", hint=hint) from failure
    return patterns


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
