"""All the skills of a run: those named, then those locked, then those discovered."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from skillkit import config
from skillkit.loader.discovery import discover
from skillkit.loader.loading import load, load_pinned, load_project
from skillkit.loader.skills import Skills
from skillkit.project import find_project


def load_workspace(
    workspace: Path,
    refs: Sequence[str] = (),
    *,
    pins: Iterable[Mapping[str, object]] | None = None,
    installed: bool = True,
    registry: str | None = None,
    offline: bool = False,
) -> Skills:
    """Load a run's skills. A resumed thread's `pins` come first, and replace the installed."""
    project = find_project(workspace)
    signers = project.signers if project else None
    if not installed:  # A project that is not trusted must not say where names resolve.
        registry = registry or config.load_settings().registry
    named = load(*refs, registry=registry, offline=offline, workspace=workspace)
    if pins is not None:
        return load_pinned(pins, offline=offline, signers=signers, registry=registry) | named
    if not installed:
        return named

    locked = load_project(workspace, offline=offline)
    chosen, found = named | locked, discover(workspace)
    copies = {skill.digest for skill in (*named, *locked)}
    others = [skill for skill in found if skill.digest not in copies]
    if not signers:
        return chosen | Skills(others, warnings=found.warnings)
    refused = [f"skipped {skill.ref}: the project takes only signed skills" for skill in others]
    return chosen | Skills(warnings=refused)
