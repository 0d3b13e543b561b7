"""Merge all the mentions of a package or a program into one need."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import get_args

from packaging.requirements import Requirement

from skillkit.bundle.files.paths import is_skill_file
from skillkit.bundle.needs.model import STRONGEST_FIRST, Kind, Need
from skillkit.bundle.needs.programs import SYSTEM_PROGRAMS, WRAPPED_PROGRAMS
from skillkit.bundle.needs.requirements import without_hashes


def merge(needs: Iterable[Need]) -> list[Need]:
    """Keep each need at its strongest evidence, and add the programs that packages run on."""
    groups: dict[tuple[Kind, str], list[Need]] = {}
    for need in sorted(_with_implied(needs), key=_strength):
        groups.setdefault((need.kind, need.name), []).append(need)
    merged = [
        need
        for (kind, name), group in groups.items()
        for need in _merge_group(group)
        if kind != "program" or need.evidence == "declared" or not _comes_with_package(name, groups)
    ]
    return sorted(merged, key=_order)


def _with_implied(needs: Iterable[Need]) -> Iterator[Need]:
    for need in needs:
        yield need
        wrapped = WRAPPED_PROGRAMS.get((need.kind, need.name))
        for program in filter(None, [wrapped, "node" if need.kind == "npm" else None]):
            yield replace(need, kind="program", name=program, requirement=program)


def _comes_with_package(program: str, groups: dict[tuple[Kind, str], list[Need]]) -> bool:
    """Return whether a package of the same name brings the command, as `markitdown` does."""
    is_package = ("python", program) in groups or ("npm", program) in groups
    return is_package and program not in SYSTEM_PROGRAMS


def _strength(need: Need) -> tuple[int, bool, str, int]:
    return STRONGEST_FIRST.index(need.evidence), not is_skill_file(need.file), need.file, need.line


def _order(need: Need) -> tuple[int, int, str]:
    return STRONGEST_FIRST.index(need.evidence), get_args(Kind).index(need.kind), need.name


def _merge_group(group: Sequence[Need]) -> Iterator[Need]:
    """Yield the strongest mention, or each distinct declaration, since all of those must hold."""
    strongest = replace(group[0], guess=all(need.guess for need in group))
    detailed = [need for need in group if need.requirement != need.name]
    if strongest.kind == "python":
        yield from _merge_python(strongest, group, detailed)
    elif detailed and strongest.evidence != "declared":
        yield replace(strongest, requirement=detailed[0].requirement)
    else:
        yield strongest  # npm installs one version of a name in one place.


def _merge_python(
    strongest: Need, group: Sequence[Need], detailed: Sequence[Need]
) -> Iterator[Need]:
    firm = [_parsed(n) for n in detailed if n.evidence == "install-line"]
    extras = {extra for parsed in firm for extra in parsed.extras}
    if strongest.evidence == "declared":
        declared = {n.requirement: n for n in reversed(group) if n.evidence == "declared"}
        yield from (_with_extras(need, extras) for need in reversed(declared.values()))
        return
    # An example's pin is often stale, and its extras count only if nothing else gives any.
    in_examples = (_parsed(n).extras for n in detailed if n.evidence == "example")
    merged = Requirement(strongest.name)
    merged.extras = extras or next(filter(None, in_examples), set())
    merged.specifier = next((each.specifier for each in firm if each.specifier), merged.specifier)
    yield replace(strongest, requirement=str(merged))


def _parsed(need: Need) -> Requirement:
    return Requirement(without_hashes(need.requirement))


def _with_extras(need: Need, extras: set[str]) -> Need:
    # An extra would bring packages that have no hash.
    if not extras or need.requirement != without_hashes(need.requirement):
        return need
    parsed = _parsed(need)
    parsed.extras |= extras
    return replace(need, requirement=str(parsed))
