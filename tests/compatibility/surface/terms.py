"""What a program may rely on, as words that can be compared between releases.

A surface maps each subject (a function, a command, a route) to its terms. A plain term is
something offered, which must stay. One that starts with `!` is something demanded of the caller,
which may go but must not be added.
"""

from pathlib import Path

from packaging.version import Version

from skillkit import __version__

Surface = dict[str, set[str]]

RELEASED = Path(__file__).with_name("released")
"""The lists of release 0.1.0, which are never edited."""
ADDED = Path(__file__).with_name("added")
"""A folder for each later release, whose lists hold the subjects that it added or extended."""
_HEADER = "# Written by `python -m tests.compatibility.surface`. See docs/compatibility.md.\n"


def breaks(released: Surface, current: Surface) -> list[str]:
    """Each way in which a program written for `released` could fail on `current`."""
    found = []
    for subject, terms in sorted(released.items()):
        if subject not in current:
            found.append(f"{subject} is gone")
            continue
        now = current[subject]
        found += [f"{subject} lost {term}" for term in sorted(_offers(terms) - now)]
        demands = (term[1:] for term in sorted(_demands(now) - terms))
        found += [f"{subject} now requires {each}" for each in demands if _binds(each, terms)]
    return found


def _binds(field: str, released: set[str]) -> bool:
    """A new object's required field asks nothing of a program that never sends the object."""
    parent = field.rpartition(".")[0]
    return not parent.startswith("body.") or parent in released


def read(name: str, *, with_this_version: bool = True) -> Surface:
    """All that the releases so far have offered."""
    later = sorted(ADDED.iterdir(), key=lambda folder: Version(folder.name))
    surface: Surface = {}
    for folder in (RELEASED, *later):
        path = folder / f"{name}.txt"
        if path.exists() and (with_this_version or folder.name != __version__):
            lines = path.read_text(encoding="utf-8").splitlines()
            rows = (line.partition(" ->") for line in lines if not line.startswith("#"))
            surface |= {subject: set(terms.split()) for subject, _, terms in rows}
    return surface


def write(name: str, surface: Surface) -> None:
    """Record, under this version, how `surface` differs from that of the earlier releases."""
    earlier = read(name, with_this_version=False)
    lines = [
        " ".join([subject, "->", *sorted(terms)]) if terms else subject
        for subject, terms in sorted(surface.items())
        if earlier.get(subject) != terms
    ]
    path = ADDED / __version__ / f"{name}.txt"
    path.unlink(missing_ok=True)
    if lines:
        path.parent.mkdir(exist_ok=True)
        path.write_text(_HEADER + "\n".join(lines) + "\n", encoding="utf-8")


def _demands(terms: set[str]) -> set[str]:
    return {term for term in terms if term.startswith("!")}


def _offers(terms: set[str]) -> set[str]:
    return terms - _demands(terms)
