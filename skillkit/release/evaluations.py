"""Chooses which of a skill's eval results go to a registry, and completes its refusals."""

import logging
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from skillkit import wire
from skillkit.client.registry import RegistryClient
from skillkit.errors import ConflictError
from skillkit.release.checks import Upload
from skillkit.wire.evaluations import EVAL_COMMAND

logger = logging.getLogger(__name__)


def to_send(
    client: RegistryClient, results: Sequence[wire.NewEvaluation]
) -> list[wire.NewEvaluation]:
    """Return the results that the registry would keep, oldest first, given all newest first.

    A run that was scripted or had errors goes only if it is the newest, or a regression.
    """
    worthy = [e for e in results if e is results[0] or not e.flaw or e.is_regression]
    kept = wire.retained(reversed(worthy))
    if not kept or client.supports("eval-gates"):
        return _foremost(kept, wire.MAX_EVALUATIONS)
    if unfit := [each.setting for each in kept if each.needs_gate_support]:
        logger.warning(
            "%s runs an older skillkit, which cannot say that a result is of another agent or of "
            "unchecked cases, so these are left out: %s",
            client.url,
            ", ".join(dict.fromkeys(unfit)),
        )
    # There, a second result could replace a regression.
    return _foremost([each for each in kept if not each.needs_gate_support], 1)


def standing(results: Sequence[wire.NewEvaluation]) -> wire.NewEvaluation | None:
    """Return the result that stands for the others, which come oldest first."""
    return next(iter(_foremost(results, 1)), None)


def with_path(refusal: ConflictError, upload: Upload) -> ConflictError:
    """Return a refusal whose commands name the skill's folder, which no registry knows."""
    folder = str(upload.path)
    if not (refusal.hint and Path(folder).is_dir()):
        return refusal
    command = shlex.join(["skillkit", "eval", f"./{folder}" if folder.startswith("-") else folder])
    hint = re.sub(rf"(?m)(?<=^    ){EVAL_COMMAND}", lambda _: command, refusal.hint)
    return ConflictError(refusal.message, hint=hint)


def _foremost(results: Sequence[wire.NewEvaluation], most: int) -> list[wire.NewEvaluation]:
    chosen = sorted(results, key=lambda each: each.precedence)[-most:]
    return [each for each in results if each in chosen]
