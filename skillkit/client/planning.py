"""What publishing would do, worked out without uploading anything."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from skillkit import wire
from skillkit.bundle import is_prerelease
from skillkit.bundle.version import is_at_least, normalise_label
from skillkit.client.accounts import Accounts
from skillkit.client.registry import RegistryClient
from skillkit.errors import ConflictError, NotFoundError

Action = Literal["new-skill", "new-version", "unchanged", "label-conflict"]


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """A skill that is fit to publish."""

    path: Path
    namespace: str
    name: str
    label: str | None
    digest: str

    @property
    def full_name(self) -> str:
        return f"{self.namespace}/{self.name}"


@dataclass(frozen=True)
class Step:
    """`existing` is the version that already has the candidate's content, or else its label."""

    candidate: Candidate
    action: Action
    default: wire.Version | None = None
    existing: wire.Version | None = None
    needs_review: bool = False

    @property
    def is_older_than_default(self) -> bool:
        label = self.candidate.label
        current = normalise_label(self.default.label or "") if self.default else None
        return bool(label and current and not is_at_least(label, current))

    def takes_default(self, *, keep_default: bool) -> bool:
        """Whether the step makes its version the default, at once or on approval."""
        if self.action != "new-version":
            return self.action == "new-skill"
        label = self.candidate.label
        return not keep_default and not (label and is_prerelease(label))


def plan(client: RegistryClient, candidates: Sequence[Candidate]) -> list[Step]:
    """One request settles every skill that is new, labelled, or its default or latest version."""
    refs = [
        ref
        for each in candidates
        for ref in (each.full_name, f"{each.full_name}@{each.label or 'latest'}")
    ]
    found = client.find(refs)
    return [
        _step(client, candidate, default, other)
        for candidate, default, other in zip(candidates, found[::2], found[1::2], strict=True)
    ]


def foresee_review(client: RegistryClient, steps: Sequence[Step]) -> list[Step]:
    """The steps, with `needs_review` on each upload that its namespace would hold."""
    namespaces = {step.candidate.namespace for step in steps}
    held = {name for name in namespaces if (rules := _rules(client, name)) and rules.require_review}
    return [
        replace(step, needs_review=step.candidate.namespace in held)
        if step.action in ("new-skill", "new-version")
        else step
        for step in steps
    ]


def foresee_eval_rule(
    client: RegistryClient,
    steps: Sequence[Step],
    results: Mapping[Candidate, wire.NewEvaluation],
    *,
    keep_default: bool,
) -> dict[Candidate, ConflictError]:
    """How the registry would refuse the uploads that lack a result which it requires."""
    defaults = [step for step in steps if step.takes_default(keep_default=keep_default)]
    rules = {name: _rules(client, name) for name in {step.candidate.namespace for step in defaults}}
    refusals = {}
    for step in defaults:
        each, first = step.candidate, step.action == "new-skill"
        try:
            if namespace := rules[each.namespace]:
                namespace.require_fit_default(each.name, results.get(each), first=first)
        except ConflictError as refusal:
            refusals[each] = refusal
    return refusals


def _rules(client: RegistryClient, namespace: str) -> wire.Namespace | None:
    try:
        return Accounts(client).namespace(namespace)
    except NotFoundError:  # An admin's upload would create it, with no rules.
        return None


def _step(
    client: RegistryClient,
    candidate: Candidate,
    default: wire.Version | None,
    labelled_or_latest: wire.Version | None,
) -> Step:
    if default is None:
        return Step(candidate, "new-skill")
    for version in (default, labelled_or_latest):
        if version and version.digest == candidate.digest:
            return Step(candidate, "unchanged", default, version)
    if candidate.label:
        action: Action = "label-conflict" if labelled_or_latest else "new-version"
        return Step(candidate, action, default, labelled_or_latest)
    # With no label to look it up by, only the list shows a return to earlier content.
    for version in client.versions(default.skill_id):
        if version.digest == candidate.digest:
            return Step(candidate, "unchanged", default, version)
    return Step(candidate, "new-version", default)
