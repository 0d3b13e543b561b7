"""All the skills of a run: those named, then those locked, then those discovered."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from skillkit import config, loader, project
from skillkit.loader.discovery import discover
from skillkit.loader.skills import Skills
from skillkit.project.location import find_root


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
    root = find_root(workspace)
    signers = project.Project(root).signers if root else None
    if not installed:  # A project that is not trusted must not say where names resolve.
        registry = registry or config.load_settings().registry
    named = Skills()
    if refs:
        named = loader.load(*refs, registry=registry, offline=offline, workspace=workspace)
    if pins is not None:
        return loader.load_pinned(pins, offline=offline, signers=signers, registry=registry) | named
    if not installed:
        return named

    locked = loader.load_project(root, offline=offline) if root else Skills()
    chosen, found = named | locked, discover(workspace)
    copies = {skill.digest for skill in (*named, *locked)}
    others = [skill for skill in found if skill.digest not in copies]
    if not signers:
        return chosen | Skills(others, warnings=found.warnings)
    refused = [f"skipped {skill.ref}: the project takes only signed skills" for skill in others]
    return chosen | Skills(warnings=refused)
