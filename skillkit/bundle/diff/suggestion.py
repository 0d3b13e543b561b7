"""Suggests which part of a version to raise, from the structure of a diff, not its meaning."""

from collections.abc import Iterator
from dataclasses import dataclass

from skillkit.bundle.diff.compare import Diff, FileChange
from skillkit.bundle.files.paths import is_skill_file
from skillkit.bundle.frontmatter.version import VERSION_KEYS
from skillkit.bundle.version import PARTS, Part

_FIELD_PARTS: dict[tuple[str, ...], Part] = {
    ("name",): "major",
    ("description",): "minor",  # It decides when agents choose the skill.
    ("compatibility",): "minor",
}


@dataclass(frozen=True)
class Reason:
    part: Part
    text: str


@dataclass(frozen=True)
class Suggestion:
    """The part to raise. `reasons` lists every change, the most significant first."""

    part: Part
    reasons: tuple[Reason, ...]


def suggest_bump(diff: Diff) -> Suggestion | None:
    """Return the bump that a diff calls for, or None if at most the version itself differs."""
    reasons = sorted(_reasons(diff), key=lambda reason: PARTS.index(reason.part))
    return Suggestion(reasons[0].part, tuple(reasons)) if reasons else None


def _reasons(diff: Diff) -> Iterator[Reason]:
    for access in diff.access:
        if access.status == "removed":
            yield Reason("patch", f"no longer asks for {access.kind}: {access.value}")
        else:
            # Requirements are installed unasked. The rest waits for the user's consent.
            part: Part = "minor" if access.kind == "requires" else "major"
            yield Reason(part, f"now asks for {access.kind}: {access.value}")
    for field in diff.metadata:
        if field.keys not in VERSION_KEYS:
            yield Reason(_FIELD_PARTS.get(field.keys, "patch"), f"{'.'.join(field.keys)} changed")
    if diff.instructions_changed:
        yield Reason("patch", "the instructions changed")
    explained = diff.metadata or diff.instructions_changed
    for file in diff.files:
        if not (explained and is_skill_file(file.path)):
            yield _file_reason(file)


def _file_reason(file: FileChange) -> Reason:
    old, new = file.old, file.new
    is_eval = file.path.startswith("evals/")  # These are for the author, and give users nothing.
    if old is None:
        return Reason("patch" if is_eval else "minor", f"{file.path} was added")
    if new is None:
        is_script = old.executable or file.path.startswith("scripts/")
        part: Part = "patch" if is_eval else "major" if is_script else "minor"
        return Reason(part, f"{file.path} was removed")
    if old.executable and not new.executable:
        return Reason("major", f"{file.path} is no longer executable")
    return Reason("patch", f"{file.path} changed")
