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
class Upload:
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
class PublishStep:
    """`existing` is the version that already has the upload's content, or else its label."""

    upload: Upload
    action: Action
    default: wire.Version | None = None
    existing: wire.Version | None = None
    needs_review: bool = False

    @property
    def is_older_than_default(self) -> bool:
        label = self.upload.label
        current = normalise_label(self.default.label or "") if self.default else None
        return bool(label and current and not is_at_least(label, current))

    def takes_default(self, *, keep_default: bool) -> bool:
        """Return whether the step makes its version the default, at once or on approval."""
        if self.action != "new-version":
            return self.action == "new-skill"
        label = self.upload.label
        return not keep_default and not (label and is_prerelease(label))


def plan(client: RegistryClient, uploads: Sequence[Upload]) -> list[PublishStep]:
    """Return a step for each upload. Unless a skill has no label, that takes one request."""
    refs = [
        ref
        for each in uploads
        for ref in (each.full_name, f"{each.full_name}@{each.label or 'latest'}")
    ]
    found = client.find(refs)
    return [
        _step(client, upload, default, other)
        for upload, default, other in zip(uploads, found[::2], found[1::2], strict=True)
    ]


def with_review_needs(client: RegistryClient, steps: Sequence[PublishStep]) -> list[PublishStep]:
    """Return the steps, with `needs_review` on each upload that its namespace would hold."""
    namespaces = {step.upload.namespace for step in steps}
    held = {name for name in namespaces if (rules := _rules(client, name)) and rules.require_review}
    return [
        replace(step, needs_review=step.upload.namespace in held)
        if step.action in ("new-skill", "new-version")
        else step
        for step in steps
    ]


def eval_refusals(
    client: RegistryClient,
    steps: Sequence[PublishStep],
    results: Mapping[Upload, wire.NewEvaluation],
    *,
    keep_default: bool,
) -> dict[Upload, ConflictError]:
    """Return how the registry would refuse the uploads that lack a result which it requires."""
    defaults = [step for step in steps if step.takes_default(keep_default=keep_default)]
    rules = {name: _rules(client, name) for name in {step.upload.namespace for step in defaults}}
    refusals = {}
    for step in defaults:
        each, first = step.upload, step.action == "new-skill"
        try:
            if namespace := rules[each.namespace]:
                namespace.require_eval_for_default(each.name, results.get(each), first=first)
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
    upload: Upload,
    default: wire.Version | None,
    labelled_or_latest: wire.Version | None,
) -> PublishStep:
    if default is None:
        return PublishStep(upload, "new-skill")
    for version in (default, labelled_or_latest):
        if version and version.digest == upload.digest:
            return PublishStep(upload, "unchanged", default, version)
    if upload.label:
        action: Action = "label-conflict" if labelled_or_latest else "new-version"
        return PublishStep(upload, action, default, labelled_or_latest)
    # With no label to look it up by, only the list shows a return to earlier content.
    for version in client.versions(default.skill_id):
        if version.digest == upload.digest:
            return PublishStep(upload, "unchanged", default, version)
    return PublishStep(upload, "new-version", default)
