"""What publishing would do, worked out without uploading anything."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from skillkit import wire
from skillkit.bundle import DEFAULT_NAMESPACE, is_prerelease
from skillkit.bundle.version import is_at_least, normalise_label
from skillkit.client.accounts import Accounts
from skillkit.client.lifecycle import evaluations_of, preview_republication
from skillkit.client.registry import RegistryClient
from skillkit.errors import ConflictError, NotFoundError
from skillkit.release.checks import Upload
from skillkit.release.evaluations import to_send, with_path

Action = Literal[
    "new-skill",
    "new-version",
    "restore",
    "unchanged",
    "label-conflict",
    "missing-requirement",
    "needs-eval",
]


@dataclass(frozen=True)
class PublishStep:
    """`existing` is the version that already has the upload's content, or else its label."""

    upload: Upload
    action: Action
    default: wire.Version | None = None
    existing: wire.Version | None = None
    needs_review: bool = False
    refusal: ConflictError | None = None
    origin: wire.Origin | None = None
    notes: str | None = None
    needs_promotion: bool = False
    """Whether earlier content has returned, which only a publisher may make the default again."""
    overlaps: tuple[str, ...] = ()
    """The full names of the skills that do the same job."""

    @property
    def namespace(self) -> str:
        return self.upload.namespace

    @property
    def adds_version(self) -> bool:
        return self.action in ("new-skill", "new-version")

    @property
    def uploads(self) -> bool:
        return self.adds_version or self.action == "restore"

    @property
    def is_older_than_default(self) -> bool:
        label = self.upload.label
        current = normalise_label(self.default.label or "") if self.default else None
        return bool(label and current and not is_at_least(label, current))

    def takes_default(self, *, keep_default: bool) -> bool:
        """Return whether the step makes its version the default, at once or on approval."""
        if self.action != "new-version":
            return self.uploads
        label = self.upload.label
        return not keep_default and not (label and is_prerelease(label))

    def refused(self, action: Action, refusal: ConflictError) -> "PublishStep":
        return replace(self, action=action, refusal=refusal)


def plan(
    client: RegistryClient, uploads: Sequence[Upload], *, keep_default: bool = False
) -> list[PublishStep]:
    """Return a step for each upload. For labelled and for unchanged skills, one request serves."""
    refs = [
        ref
        for each in uploads
        for ref in (each.full_name, f"{each.full_name}@{each.label or 'latest'}")
    ]
    found = client.find(refs)
    steps = [
        _step(client, upload, default, other)
        for upload, default, other in zip(uploads, found[::2], found[1::2], strict=True)
    ]
    return steps if keep_default else [_with_restoring(client, step) for step in steps]


def with_namespace_rules(
    client: RegistryClient,
    steps: Sequence[PublishStep],
    results: Mapping[Upload, Sequence[wire.NewEvaluation]],
    *,
    keep_default: bool,
    mirrored: bool = False,
) -> list[PublishStep]:
    """Return the steps as their namespaces would treat them: held for review, or refused.

    All that is `mirrored` becomes the default, even a prerelease.
    """
    rules = {name: _rules(client, name) for name in {step.upload.namespace for step in steps}}
    foreseen = []
    for step in steps:
        sent = to_send(client, results.get(step.upload, ()))
        if step.uploads and (namespace := rules[step.namespace]):
            step = replace(step, needs_review=step.adds_version and namespace.require_review)
            moves = mirrored or step.takes_default(keep_default=keep_default)
            is_gated = moves and namespace.needs_eval
            if is_gated and (refusal := _eval_refusal(client, namespace, step, sent)):
                step = step.refused("needs-eval", with_path(refusal, step.upload.path))
        foreseen.append(step)
    return foreseen


def _eval_refusal(
    client: RegistryClient,
    namespace: wire.Namespace,
    step: PublishStep,
    sent: Sequence[wire.NewEvaluation],
) -> ConflictError | None:
    if (earlier := step.existing) is None:
        return namespace.upload_refusal(step.upload.name, sent, step.default)
    if earlier == step.default or not earlier.served:  # A pending one is checked on its approval.
        return None
    if not (preview := preview_republication(client, earlier)).restores:
        return None
    results = wire.retained([*reversed(evaluations_of(client, earlier)), *sent])
    return namespace.default_refusal(earlier, results, step.default, rollback=preview.is_rollback)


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
    if upload.label and not labelled_or_latest:
        return PublishStep(upload, "new-version", default)
    # No label leads to earlier content that has none, or that a mirror took as an edit.
    for version in client.versions(default.skill_id):
        if version.digest == upload.digest:
            return PublishStep(upload, "unchanged", default, version)
    if upload.label:
        taken = _label_conflict(upload)
        return PublishStep(upload, "label-conflict", default, labelled_or_latest, refusal=taken)
    return PublishStep(upload, "new-version", default)


def _with_restoring(client: RegistryClient, step: PublishStep) -> PublishStep:
    """Only the registry can tell a return to earlier content from a deliberate rollback."""
    earlier = step.existing if step.action == "unchanged" else None
    if earlier is None or earlier == step.default:
        return step
    preview = preview_republication(client, earlier)
    action: Action = "restore" if preview.restores else "unchanged"
    return replace(step, action=action, needs_promotion=preview.needs_publisher)


def _label_conflict(upload: Upload) -> ConflictError:
    command = ["skillkit", "version", str(upload.path)]
    if upload.namespace != DEFAULT_NAMESPACE:
        command += ["--namespace", upload.namespace]
    hint = f"Raise the version. For a suggestion, run: {shlex.join(command)}"
    if upload.candidate.commit:
        hint = "Raise the version. To follow a repository that is not yours, use: skillkit mirror"
    message = f"{upload.full_name}@{upload.label} was already published with other content"
    return ConflictError(message, hint=hint)
