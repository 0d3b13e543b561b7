"""Finds the skills that do the same job as those that a run publishes."""

from collections.abc import Sequence
from dataclasses import replace

from skillkit.client.overlaps import find_overlaps
from skillkit.client.registry import RegistryClient
from skillkit.release.planning import PublishStep
from skillkit.search import overlap


def with_overlaps(client: RegistryClient, steps: Sequence[PublishStep]) -> list[PublishStep]:
    """Give each step that uploads the skills that do its job, in this run or in the registry."""
    current = [step for step in steps if not (step.default and step.default.deprecation)]
    changed = [step.upload for step in current if step.uploads]
    if not changed:
        return list(steps)
    # The registry compares the others, but has at best an old description of these.
    profiles = overlap.profiles((each.name, each.skill.description) for each in changed)
    changing = {each.full_name for each in changed}
    asked = [(each.namespace, each.name, each.skill.description) for each in changed]
    found = {
        upload: (
            *(name for name in existing if name not in changing),
            *(changed[position].full_name for position in peers),
        )[: overlap.MAX_NAMED]
        for upload, existing, peers in zip(
            changed, find_overlaps(client, asked), overlap.overlaps_among(profiles), strict=True
        )
    }
    return [replace(step, overlaps=found.get(step.upload, ())) for step in steps]
