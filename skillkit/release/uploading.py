"""Carries out one step of a plan. `publish` and `mirror` both upload through here."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from skillkit import wire
from skillkit.bundle import Bundle
from skillkit.client.lifecycle import attach_evaluation
from skillkit.client.registry import RegistryClient
from skillkit.errors import BundleError, ForbiddenError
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

    The first of `evaluations` travels with the upload, and any others are attached after it.
    """
    upload = step.upload
    if step.refusal:
        raise step.refusal
    if not step.uploads and step.existing and step.default:
        outcome = Outcome(step.existing, step.default.version)
        return _with_evaluations(client, outcome, evaluations)
    # A copy of a file has no remembered hash, so its content is read again.
    if Bundle(tuple(replace(file) for file in upload.bundle.files)).digest != upload.digest:
        raise BundleError(f"{upload.path} changed after it was checked", hint="Publish again.")
    evaluation = evaluations[0] if evaluations else None
    reply = client.publish(
        upload.bundle,
        name=upload.name,
        namespace=upload.namespace,
        default=False if keep_default else None,
        evaluation=evaluation,
        origin=step.origin,
        notes=step.notes,
        mirror=mirror,
        take_over=take_over,
    )
    default = reply.skill.default_version
    outcome = Outcome(reply.version, default, reply.created, reply.restored, evaluation=evaluation)
    return _with_evaluations(client, outcome, evaluations[1:])


def _with_evaluations(
    client: RegistryClient, outcome: Outcome, evaluations: Sequence[wire.NewEvaluation]
) -> Outcome:
    try:
        for evaluation in evaluations:
            attach_evaluation(client, outcome.version, evaluation)
            outcome = replace(outcome, evaluation=outcome.evaluation or evaluation)
    except ForbiddenError as error:  # It must not keep an uploader from the skills that changed.
        logger.warning("%s keeps the eval results that it has: %s", outcome.version.pin, error)
    return outcome
