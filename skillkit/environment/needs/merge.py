"""Makes one need of all the mentions of a package or a program."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import get_args

from packaging.requirements import Requirement

from skillkit.bundle.paths import is_skill_file
from skillkit.environment.needs.model import STRONGEST_FIRST, Kind, Need
from skillkit.environment.needs.programs import WRAPPED_PROGRAMS
from skillkit.environment.needs.requirements import without_hashes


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
    """Whether a package of the same name brings the command, as `markitdown` does."""
    return ("python", program) in groups or ("npm", program) in groups


def _strength(need: Need) -> tuple[int, bool, str, int]:
    return STRONGEST_FIRST.index(need.evidence), not is_skill_file(need.file), need.file, need.line


def _order(need: Need) -> tuple[int, int, str]:
    return STRONGEST_FIRST.index(need.evidence), get_args(Kind).index(need.kind), need.name


def _merge_group(group: Sequence[Need]) -> Iterator[Need]:
    """Yield the strongest mention, or each distinct declaration, since all of those must hold."""
    declared = {need.requirement: need for need in reversed(group) if need.evidence == "declared"}
    guess = all(need.guess for need in group)
    if group[0].kind == "python":
        kept = list(reversed(declared.values())) or group[:1]
        for need in kept:
            yield replace(need, requirement=_python_requirement(need, group), guess=guess)
    else:
        # npm installs one version of a name in one place, so the first range is the one.
        ranged = (need.requirement for need in group if need.requirement != need.name)
        requirement = group[0].requirement if declared else next(ranged, group[0].name)
        yield replace(group[0], requirement=requirement, guess=guess)


def _python_requirement(need: Need, group: Sequence[Need]) -> str:
    if need.requirement != without_hashes(need.requirement):
        return need.requirement  # An extra would bring packages that have no hash.
    others = [
        (other.evidence, Requirement(other.requirement))
        for other in group
        if other.evidence != "declared" and other.requirement != other.name
    ]
    if not others:
        return need.requirement
    merged = Requirement(need.requirement)
    # An example's pin is often stale, and its extras are for its own case.
    firm = [parsed for evidence, parsed in others if evidence != "example"]
    examples = [parsed for evidence, parsed in others if evidence == "example"]
    merged.extras |= {extra for parsed in firm for extra in parsed.extras}
    if need.evidence != "declared":
        merged.extras = merged.extras or next((p.extras for p in examples if p.extras), set())
        specifiers = (parsed.specifier for parsed in firm if parsed.specifier)
        merged.specifier = merged.specifier or next(specifiers, merged.specifier)
    return str(merged)
