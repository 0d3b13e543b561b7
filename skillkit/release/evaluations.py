"""Chooses which of a skill's eval results go to a registry, and completes its refusals."""

import logging
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from skillkit import wire
from skillkit.bundle.files.disk import open_named
from skillkit.client.registry import RegistryClient
from skillkit.errors import ConflictError, SkillkitError
from skillkit.wire.evaluations import WHICH_PATH

_PATH_IN_COMMAND = re.compile(r"(?m)^((?:    |Run `)skillkit (?:eval|publish)) PATH")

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


def with_path(refusal: ConflictError, folder: str | Path) -> ConflictError:
    """Return a refusal whose commands name the skill's folder, which no registry knows."""
    if not (refusal.hint and _PATH_IN_COMMAND.search(refusal.hint) and Path(folder).is_dir()):
        return refusal
    word = shlex.quote(f"./{folder}" if str(folder).startswith("-") else str(folder))
    hint = refusal.hint.removesuffix(WHICH_PATH).rstrip()
    return ConflictError(
        refusal.message, hint=_PATH_IN_COMMAND.sub(lambda m: f"{m[1]} {word}", hint)
    )


@contextmanager
def finding_path(version: wire.Version) -> Iterator[None]:
    """Make a refusal name the folder that holds `version`, if it is here or not far below."""
    try:
        yield
    except ConflictError as refusal:
        folder = _folder_of(version) if WHICH_PATH in (refusal.hint or "") else None
        raise (with_path(refusal, folder) if folder else refusal) from None


def _folder_of(version: wire.Version) -> Path | None:
    here = Path()
    below = (path for above in ("", "*/") for path in here.glob(f"{above}{version.name}/SKILL.md"))
    for skill_file in (*here.glob("SKILL.md"), *below):
        with suppress(SkillkitError, OSError), open_named(skill_file.parent) as bundle:
            if bundle.digest == version.digest:
                return skill_file.parent
    return None


def _foremost(results: Sequence[wire.NewEvaluation], most: int) -> list[wire.NewEvaluation]:
    chosen = sorted(results, key=lambda each: each.precedence)[-most:]
    return [each for each in results if each in chosen]
