"""Asks a model for a draft, and sends its faults back until it has none."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from skillkit.agent import ContainerOptions, open_container
from skillkit.agent.compaction.clipping import clip_text
from skillkit.agent.consent import Consent, apply_grants
from skillkit.agent.container import configure_container
from skillkit.config import Endpoint
from skillkit.errors import ModelError, SandboxError
from skillkit.evals.draft import prompt
from skillkit.evals.draft.destination import Destination
from skillkit.evals.draft.rehearsal import list_software, read_weaknesses, rehearse
from skillkit.evals.draft.reply import Draft, RefusedDraftError, read_draft
from skillkit.evals.formats import MAX_BYTES
from skillkit.evals.isolation import fresh_workspace
from skillkit.evals.plan import require_skill_folder
from skillkit.loader import Skills, load
from skillkit.model import Request, items, open_model
from skillkit.model.factory import check_endpoint
from skillkit.model.protocol import complete
from skillkit.sandbox.egress import NetworkPolicy
from skillkit.sources import Cache
from skillkit.text import count

ATTEMPTS = 3
_FAULTS_SENT, _FAULT_LENGTH = 20, 600

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class SavedDraft:
    draft: Draft
    tokens: int
    weaknesses: Sequence[str]
    """What the model was told of and did not mend."""


@dataclass(frozen=True, kw_only=True)
class DraftPlan:
    destination: Destination
    skills: Skills
    """The skill, then those that it requires."""
    endpoint: Endpoint
    container: ContainerOptions


def plan_draft(
    path: str | Path,
    *,
    cases_file: Path | None = None,
    container: ContainerOptions | None = None,
    consent: Consent = apply_grants,
    **overrides: Any,
) -> DraftPlan:
    """Plan to draft cases for the skill in the folder `path`. `overrides` are settings."""
    destination = Destination.choose(require_skill_folder(Path(path)), cases_file)
    container, settings = configure_container(container or ContainerOptions(), overrides)
    check_endpoint(endpoint := settings.endpoint())
    if container.backend == "none":
        raise SandboxError(
            "a draft's commands are a model's, so they are tried only in a sandbox",
            hint="Choose a --sandbox other than none.",
        )
    skills = load(destination.skill, registry=overrides.get("registry"), offline=container.offline)
    return DraftPlan(
        destination=destination,
        skills=skills,
        endpoint=endpoint,
        # Commands that nobody has read get the trials' packages, but no host and no secret.
        container=replace(
            consent(skills, container), network=NetworkPolicy(), allow_packages=False
        ),
    )


async def write_draft(
    plan: DraftPlan, *, on_warning: Callable[[str], None] = logger.warning
) -> SavedDraft:
    """Save the model's first draft that has no weakness, or else its last one that is valid."""
    note, name = plan.container.on_progress or logger.info, check_endpoint(plan.endpoint)
    request = await _first_request(plan, on_warning)
    kept, tokens = None, 0
    note(f"Asking {name} for cases for {plan.skills[0].name}…")
    async with open_model(plan.endpoint) as model:
        for attempt in range(1, ATTEMPTS + 1):
            try:
                reply = await complete(model, request)
            except ModelError as failure:
                if not kept:
                    raise
                note(f"Keeping the earlier draft, as {failure.message}")
                break
            tokens += reply.usage.total_tokens
            draft, faults = await _review(answer := items.answer_of(reply.items), plan)
            faults = [clip_text(fault, _FAULT_LENGTH) for fault in faults[:_FAULTS_SENT]]
            kept = (draft, faults) if draft else kept
            if not faults or attempt == ATTEMPTS:
                break
            note(f"The draft has {count(len(faults), 'fault')}. Asking {name} to mend it…")
            said = items.assistant_message(clip_text(answer.strip() or "(nothing)", MAX_BYTES))
            correction = items.user_message(prompt.correction(faults))
            request = replace(request, input=[request.input[0], said, correction])
    if not kept:
        listed = "".join(f"\n  {' '.join(fault.split())}" for fault in faults)
        raise ModelError(
            f"{name} wrote no valid cases in {ATTEMPTS} attempts, so nothing was saved:{listed}",
            hint="Choose a more capable one with --model, or write cases as docs/evals.md shows.",
        )
    plan.destination.save(kept[0])
    return SavedDraft(draft=kept[0], tokens=tokens, weaknesses=kept[1])


async def _first_request(plan: DraftPlan, on_warning: Callable[[str], None]) -> Request:
    with fresh_workspace() as workspace:
        async with open_container(plan.skills, workspace, plan.container) as container:
            software = await list_software(container)
    for warning in (*plan.skills.warnings, *container.warnings):
        on_warning(warning)
    # A character of the skill for each token of the window leaves room for two replies.
    room = min(prompt.VIEW_CHARACTERS, plan.endpoint.context_window or prompt.VIEW_CHARACTERS)
    skill = Cache().require(plan.skills[0].name, plan.skills[0].digest)
    return Request(
        instructions=prompt.instructions(plan.destination.inputs_folder),
        tools=[],
        input=[items.user_message(prompt.record_of(skill, software, room))],
        cache_key="skillkit-draft",
    )


async def _review(answer: str, plan: DraftPlan) -> tuple[Draft | None, Sequence[str]]:
    """Return the draft in `answer` with its weaknesses, or None with the reasons to refuse it."""
    with fresh_workspace() as scratch:
        try:
            draft = read_draft(
                answer,
                model=check_endpoint(plan.endpoint),
                inputs_folder=plan.destination.inputs_folder,
                scratch=scratch / "skill",
            )
        except RefusedDraftError as refusal:
            return None, refusal.faults
        weaknesses = list(read_weaknesses(draft, plan.skills[0].name))
        for case in draft.cases:
            weaknesses += await rehearse(case, plan.container)
    return draft, weaknesses
