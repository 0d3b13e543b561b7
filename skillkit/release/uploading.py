"""Carries out one step of a plan. `publish` and `mirror` both upload through here."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from skillkit import wire
from skillkit.bundle import Bundle
from skillkit.client.lifecycle import attach_evaluation
from skillkit.client.registry import RegistryClient
from skillkit.errors import BundleError, ConflictError, ForbiddenError
from skillkit.release.evaluations import standing, to_send, with_path
from skillkit.release.planning import PublishStep

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    """The published version that holds an upload's content, whether it is new or not."""

    version: wire.Version
    default_number: str
    created: bool = False
    restored: bool = False
    signed_by: str | None = None
    evaluation: wire.NewEvaluation | None = None


def carry_out(
    client: RegistryClient,
    step: PublishStep,
    *,
    keep_default: bool = False,
    evaluations: Sequence[wire.NewEvaluation] = (),
    mirror: wire.Mirror | None = None,
    take_over: bool = False,
) -> Outcome:
    """Upload the step's skill unless it is unchanged, or raise the step's refusal.

    `evaluations` are all the results of its content, newest first.
    """
    upload = step.upload
    if step.refusal:
        raise step.refusal
    results = to_send(client, evaluations)
    if not step.uploads and step.existing and step.default:
        outcome = Outcome(step.existing, step.default.version)
        return _with_evaluations(client, outcome, results)
    # A copy of a file has no remembered hash, so its content is read again.
    if Bundle(tuple(replace(file) for file in upload.bundle.files)).digest != upload.digest:
        raise BundleError(f"{upload.path} changed after it was checked", hint="Publish again.")
    try:
        reply = client.publish(
            upload.bundle,
            name=upload.name,
            namespace=upload.namespace,
            default=False if keep_default else None,
            evaluations=results,
            origin=step.origin,
            notes=step.notes,
            mirror=mirror,
            take_over=take_over,
        )
    except ConflictError as refusal:
        raise with_path(refusal, upload.path) from None
    default, shown = reply.skill.default_version, standing(results)
    return Outcome(reply.version, default, reply.created, reply.restored, evaluation=shown)


def _with_evaluations(
    client: RegistryClient, outcome: Outcome, results: Sequence[wire.NewEvaluation]
) -> Outcome:
    attached = []
    try:
        for result in results:
            attach_evaluation(client, outcome.version, result)
            attached.append(result)
    except ForbiddenError as error:  # It must not keep an uploader from the skills that changed.
        logger.warning("%s keeps the eval results that it has: %s", outcome.version.pin, error)
    return replace(outcome, evaluation=standing(attached))
