"""The versions that could meet a demand, best first, fetched no sooner than they are needed."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from skillkit.bundle import Reference, parse_reference
from skillkit.bundle.version import normalise_label
from skillkit.client.demands import Candidate, Demand, Wanted, full_name, requirements
from skillkit.client.fetcher import Fetcher, kind_of, pin_of
from skillkit.client.git.ref import GitRef, is_commit
from skillkit.client.pinned import Pinned
from skillkit.errors import BadReferenceError, BlockedError, NotFoundError, SkillkitError

if TYPE_CHECKING:
    from skillkit import wire


class Offers:
    """Lasts for one resolution, in which no question goes to a registry twice."""

    def __init__(self, fetcher: Fetcher, prefer: Sequence[Pinned]) -> None:
        self._fetcher = fetcher
        self._preferred = {pin.name: pin for pin in prefer}
        self._fetched: dict[Pinned, Candidate] = {}
        self._answers: dict[tuple[str, Reference], Candidate | SkillkitError] = {}
        self._listings: dict[tuple[str, str], list[Pinned]] = {}
        self._first_requirer: dict[str, Candidate] = {}
        self._roots: dict[str, Demand] = {}

    def first_choices(self, wanted: Sequence[Wanted]) -> list[tuple[Demand, Candidate]]:
        """What each would mean alone, at one request for each registry."""
        kept = self._kept(wanted)
        self._fetch([pin for pins in kept.values() for pin in pins])
        found = self._fetcher.fetch([each for each in wanted if not kept[each]])
        choices = []
        for each in wanted:
            for candidate in found.get(each) or [self._fetched[pin] for pin in kept[each]]:
                demand = _demand(each, candidate)
                choices.append((demand, candidate))
                self._roots.setdefault(demand.name, demand)
                if each in found and not demand.only:
                    self._answers[demand.registry, demand.reference] = candidate
        return choices

    def demands_of(self, candidate: Candidate) -> list[Demand]:
        demands = []
        for required in requirements(candidate.fetched):
            reference = self._by_name(required, candidate)
            name = str(reference.name)
            root = self._roots.get(name)
            if root and (root.only or full_name(root.reference) == full_name(reference)):
                registry = root.registry  # The user has said where this one comes from.
            else:
                registry = self._fetcher.registry_for(reference.namespace)
            demands.append(Demand(name=name, reference=reference, registry=registry))
            self._first_requirer.setdefault(name, candidate)
        return demands

    def matching(
        self, demands: Sequence[Demand], ruled_out: Collection[Pinned]
    ) -> Iterator[Candidate]:
        seen = set(ruled_out)
        for pin in self._pins(demands):
            if pin not in seen and all(demand.allows(pin) for demand in demands):
                seen.add(pin)
                self._fetch([pin])
                yield self._fetched[pin]

    def refusal(self, demand: Demand) -> SkillkitError | None:
        """Why the registry had nothing for this demand alone, if so."""
        answer = self._answers.get((demand.registry, demand.reference))
        return answer if isinstance(answer, SkillkitError) else None

    def lineage(self, candidate: Candidate) -> str:
        """The candidate, and the way to it from a skill that the user asked for."""
        chain = [candidate]
        while (name := chain[-1].pinned.name) not in self._roots:
            chain.append(self._first_requirer[name])
        way = " → ".join(map(str, reversed(chain[1:])))
        return f"{candidate} (by way of {way})" if way else str(candidate)

    def _pins(self, demands: Sequence[Demand]) -> Iterator[Pinned]:
        if fixed := next((demand.only for demand in demands if demand.only), None):
            self._fetched[fixed.pinned] = fixed
            yield fixed.pinned
            return
        preferred = self._preferred.get(demands[0].name)
        if preferred and preferred.kind == "registry":
            yield preferred
        # An exact version leaves no choice, so the other demands need no request.
        exact = [demand for demand in demands if demand.reference.pinned][:1]
        known = None
        for demand in exact or demands:
            if isinstance(answer := self._answer(demand.registry, demand.reference), Candidate):
                known = answer
                yield answer.pinned
        # Where nobody names versions, the publisher's choice is not second-guessed.
        if known and not exact and not all(demand.floats for demand in demands):
            yield from self._listing(known)

    def _answer(self, registry: str, reference: Reference) -> Candidate | SkillkitError:
        key = registry, reference
        if key not in self._answers:
            wanted = Wanted(str(reference), registry)
            try:
                (self._answers[key],) = self._fetcher.fetch([wanted])[wanted]
            except (NotFoundError, BlockedError) as error:  # Another version may not need it.
                self._answers[key] = error
        if isinstance(answer := self._answers[key], Candidate):
            self._fetched.setdefault(answer.pinned, answer)
        return answer

    def _listing(self, known: Candidate) -> list[Pinned]:
        from semantic_version import Version  # Slow to import, and only a conflict needs it.

        key = registry, _ = known.pinned.source, known.pinned.within
        if key not in self._listings:
            usable = filter(_is_in_use, self._fetcher.versions(known))
            ranked = sorted(usable, key=lambda each: Version(each.label), reverse=True)
            self._listings[key] = [pin_of(each, registry) for each in ranked]
        return self._listings[key]

    def _fetch(self, pins: Sequence[Pinned]) -> None:
        missing = [pin for pin in pins if pin not in self._fetched]
        self._fetched |= {each.pinned: each for each in self._fetcher.restore(missing)}

    def _by_name(self, reference: Reference, requirer: Candidate) -> Reference:
        """An ID means something only in the registry of the skill that gives it."""
        if reference.name:
            return reference
        pin = requirer.pinned
        published = pin.kind == "registry"
        home = pin.source if published else self._fetcher.registry_for(reference.namespace)
        answer = self._answer(home, reference)
        if isinstance(answer, SkillkitError):
            raise BadReferenceError(
                f"{requirer} requires {reference}: {answer.message}", hint=answer.hint
            )
        return _named(reference, answer.pinned)

    def _kept(self, wanted: Sequence[Wanted]) -> dict[Wanted, list[Pinned]]:
        """The preferred pins that each still means. A path with none means what is there now."""
        kept: dict[Wanted, list[Pinned]] = {each: [] for each in wanted}
        paths = {pin.source: pin for pin in self._preferred.values() if pin.kind == "path"}
        repositories = {}
        for each in wanted if self._preferred else ():
            if (kind := kind_of(each.ref)) == "registry":
                kept[each] = self._kept_from_registry(each)
            elif kind == "git":
                repositories[each] = GitRef.parse(each.ref)
            elif each.ref in paths:
                kept[each] = [paths[each.ref]]
        for pin in self._preferred.values():
            holders = [each for each, ref in repositories.items() if _holds(ref, pin)]
            if holders:
                kept[max(holders, key=lambda each: len(repositories[each].folder))].append(pin)
        return kept

    def _kept_from_registry(self, wanted: Wanted) -> list[Pinned]:
        reference = parse_reference(wanted.ref)
        if not (pin := self._preferred.get(reference.name or "")):
            return []
        registry = self._fetcher.registry_of(wanted)
        demand = Demand(name=pin.name, wanted=wanted, reference=reference, registry=registry)
        return [pin] if demand.allows(pin) else []


def _demand(wanted: Wanted, candidate: Candidate) -> Demand:
    pin = candidate.pinned
    if pin.kind != "registry":
        return Demand(name=pin.name, wanted=wanted, only=candidate)
    reference = _named(parse_reference(wanted.ref), pin)
    return Demand(name=pin.name, wanted=wanted, reference=reference, registry=pin.source)


def _holds(ref: GitRef, pin: Pinned) -> bool:
    """A pin does not record its branch or tag, so it is taken to be from this one."""
    return (
        (pin.kind, pin.source) == ("git", ref.url)
        and PurePosixPath(pin.within).is_relative_to(ref.folder)
        and not (is_commit(ref.rev) and ref.rev != pin.version)
    )


def _named(reference: Reference, pin: Pinned) -> Reference:
    return replace(parse_reference(pin.within), selector=reference.selector)


def _is_in_use(version: "wire.Version") -> bool:
    labelled = version.label and version.label == normalise_label(version.label)
    return bool(labelled and version.served and version.yanked is None)
