"""Read the Python packages that a skill's folder declares, and refuse any bad declaration."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from skillkit.bundle.needs.requirements import (
    MAX_REQUIREMENTS,
    check_size,
    decode,
    inline_requirements,
    listed_requirements,
    normalise,
)
from skillkit.errors import BundleError

REQUIREMENTS_FILES = ("requirements.txt", "scripts/requirements.txt")


def read_requirements(folder: Path) -> Sequence[str]:
    """Return a skill's requirements, normalised and sorted. Raise `BundleError` at a bad one."""
    found = set()
    for place, text in _declared(folder):
        try:
            found.add(normalise(text))
        except BundleError as error:
            raise BundleError(f"{place}: {error.message}", hint=error.hint) from error
        if len(found) > MAX_REQUIREMENTS:
            raise BundleError(
                f"{place}: there are more than {MAX_REQUIREMENTS} requirements",
                hint="List only the packages that the scripts import.",
            )
    return sorted(found)


def _declared(folder: Path) -> Iterator[tuple[str, str]]:
    """Yield the place and the text of each requirement."""
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        name = path.relative_to(folder).as_posix()
        if name.lower() in REQUIREMENTS_FILES:
            check_size(name, path.stat().st_size)
            for line, text in listed_requirements(decode(path.read_bytes())):
                yield f"{name}:{line}", text
        elif path.suffix.lower() == ".py":
            # A script may be in any encoding, but package names are ASCII.
            source = path.read_text(encoding="utf-8-sig", errors="replace")
            for line, text in inline_requirements(name, source):
                yield f"{name}:{line}", text
