"""The search for versions that suit everyone, and the account of why there are none."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

from resolvelib import (
    AbstractProvider,
    BaseReporter,
    ResolutionImpossible,
    ResolutionTooDeep,
    Resolver,
)
from resolvelib.structs import RequirementInformation

from skillkit.client.demands import Candidate, Demand
from skillkit.client.offers import Offers
from skillkit.errors import BadReferenceError, SkillkitError

MAX_STEPS = 5_000

_Cause: TypeAlias = "RequirementInformation[Demand, Candidate]"
_Roots: TypeAlias = Mapping[str, Sequence[Demand]]


def solve(start: Sequence[Demand], roots: _Roots, offers: Offers) -> dict[str, Candidate]:
    """Each name that `start` leads to. All of `roots` bind, wherever the search meets them."""
    resolver = Resolver(_Provider(roots, offers), BaseReporter[Demand, Candidate, str]())
    try:
        return dict(resolver.resolve(start, max_rounds=MAX_STEPS + len(start)).mapping)
    except ResolutionImpossible as error:
        raise _explained(error.causes, roots, offers) from None
    except ResolutionTooDeep:
        raise BadReferenceError(
            f"found no versions that suit every skill in {MAX_STEPS:,} steps",
            hint="Narrow the search by asking for exact versions, as in team/report@1.2.0.",
        ) from None


class _Provider(AbstractProvider[Demand, Candidate, str]):
    """Skills are told apart by bare name, because that names their folder."""

    def __init__(self, roots: _Roots, offers: Offers) -> None:
        self._roots = roots
        self._offers = offers

    def identify(self, requirement_or_candidate: Demand | Candidate) -> str:
        item = requirement_or_candidate
        return item.name if isinstance(item, Demand) else item.pinned.name

    def get_preference(
        self,
        identifier: str,
        resolutions: Mapping[str, Candidate],
        candidates: Mapping[str, Iterator[Candidate]],
        information: Mapping[str, Iterator[_Cause]],
        backtrack_causes: Sequence[_Cause],
    ) -> tuple[bool, bool, str]:
        troubled = any(cause.requirement.name == identifier for cause in backtrack_causes)
        return not troubled, identifier not in self._roots, identifier

    def find_matches(
        self,
        identifier: str,
        requirements: Mapping[str, Iterator[Demand]],
        incompatibilities: Mapping[str, Iterator[Candidate]],
    ) -> Callable[[], Iterator[Candidate]]:
        demands = [*self._roots.get(identifier, ()), *requirements[identifier]]
        ruled_out = {each.pinned for each in incompatibilities[identifier]}
        return lambda: self._offers.matching(demands, ruled_out)

    def is_satisfied_by(self, requirement: Demand, candidate: Candidate) -> bool:
        return requirement.allows(candidate.pinned)

    def get_dependencies(self, candidate: Candidate) -> Iterable[Demand]:
        return self._offers.demands_of(candidate)


def _explained(causes: Iterable[_Cause], roots: _Roots, offers: Offers) -> SkillkitError:
    asks = [(cause.parent, cause.requirement) for cause in causes]
    names = list(dict.fromkeys(demand.name for _, demand in asks))
    asks = [(None, demand) for name in names for demand in roots.get(name, ())] + asks
    if len(names) == 1 and not any(parent for parent, _ in asks):
        refs = " and ".join(dict.fromkeys(str(demand) for _, demand in asks))
        return BadReferenceError(
            f"{refs} differ, but both are named {names[0]}",
            hint="They would share a folder. Load only one of them, or rename one.",
        )

    lines = []
    for parent, demand in asks:
        line = f"{offers.lineage(parent)} requires {demand}" if parent else f"you ask for {demand}"
        if demand.only:
            line += f", which is {demand.only.pinned.label or 'without a version label'}"
        if refusal := offers.refusal(demand):
            line += f": {refusal.message}"
        lines.append(line)
    account = "".join(f"\n  {line}" for line in dict.fromkeys(lines))
    refusals = (offers.refusal(demand) for _, demand in asks)
    return BadReferenceError(
        f"no version of {' or '.join(names)} suits all who ask for it:{account}",
        hint=next((each.hint for each in refusals if each and each.hint), None)
        or "Skills with one name share a folder. Ask for other versions, or leave a skill out.",
    )
