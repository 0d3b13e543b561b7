"""Chooses one version of each skill that is wanted, and of each that those require."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from skillkit.client.demands import Candidate, Demand, Wanted, requirements
from skillkit.client.fetcher import Fetcher
from skillkit.client.offers import Offers
from skillkit.client.pinned import Pinned
from skillkit.client.sources import Fetched

__all__ = ["Resolved", "Wanted", "resolve"]


@dataclass(frozen=True)
class Resolved:
    pinned: Pinned
    fetched: Fetched
    wanted: Wanted | None
    """What asked for it by name; `None` if only other skills require it."""
    required_by: Sequence[str]
    """The names of the skills that require it."""


def resolve(
    wanted: Sequence[Wanted], fetcher: Fetcher, *, prefer: Sequence[Pinned] = ()
) -> list[Resolved]:
    """The wanted skills in order, then those that they require, by name.

    A pin in `prefer` is kept for as long as it satisfies everyone who asks for its name.
    """
    offers = Offers(fetcher, prefer)
    roots: dict[str, list[Demand]] = defaultdict(list)
    chosen: dict[str, Candidate] = {}
    for demand, candidate in offers.first_choices(list(dict.fromkeys(wanted))):
        roots[demand.name].append(demand)
        chosen.setdefault(demand.name, candidate)

    # The others are left out of the search, whose every step takes longer with each skill in it.
    entangled = [
        demand
        for name, demands in roots.items()
        if len(demands) > 1 or requirements(chosen[name].fetched)
        for demand in demands
    ]
    if entangled:
        from skillkit.client.solver import solve  # Most skills require nothing.

        chosen |= solve(entangled, roots, offers)

    required_by = _requirers(list(roots), chosen, offers)
    names = [*roots, *sorted(required_by.keys() - roots.keys())]
    fetcher.check_signatures([chosen[name] for name in names])
    return [
        Resolved(
            pinned=chosen[name].pinned,
            fetched=chosen[name].fetched,
            wanted=roots[name][0].wanted if name in roots else None,
            required_by=sorted(required_by.get(name, set()) - {name}),
        )
        for name in names
    ]


def _requirers(
    roots: Sequence[str], chosen: Mapping[str, Candidate], offers: Offers
) -> dict[str, set[str]]:
    """For each name that the roots lead to, who requires it."""
    required_by: dict[str, set[str]] = defaultdict(set)
    waiting, seen = list(roots), set(roots)
    while waiting:
        name = waiting.pop()
        for demand in offers.demands_of(chosen[name]):
            required_by[demand.name].add(name)
            if demand.name not in seen:
                seen.add(demand.name)
                waiting.append(demand.name)
    return required_by
