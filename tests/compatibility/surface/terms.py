"""What a program may rely on, as words that can be compared between releases.

A surface maps each subject (a function, a command, a route) to its terms. A plain term is
something offered, which must stay. One that starts with `!` is something demanded of the caller,
which may go but must not be added.
"""

from pathlib import Path

Surface = dict[str, set[str]]

RELEASED = Path(__file__).with_name("released")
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
        found += [f"{subject} now requires {term[1:]}" for term in sorted(_demands(now) - terms)]
    return found


def read(name: str) -> Surface:
    lines = (RELEASED / f"{name}.txt").read_text(encoding="utf-8").splitlines()
    rows = (line.partition(" ->") for line in lines if not line.startswith("#"))
    return {subject: set(terms.split()) for subject, _, terms in rows}


def write(name: str, surface: Surface) -> None:
    lines = (
        " ".join([subject, "->", *sorted(terms)]) if terms else subject
        for subject, terms in sorted(surface.items())
    )
    (RELEASED / f"{name}.txt").write_text(_HEADER + "\n".join(lines) + "\n", encoding="utf-8")


def _demands(terms: set[str]) -> set[str]:
    return {term for term in terms if term.startswith("!")}


def _offers(terms: set[str]) -> set[str]:
    return terms - _demands(terms)
