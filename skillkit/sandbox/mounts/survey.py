"""Search the user's folders once, and decide what stays read-only in them."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from skillkit.errors import SandboxError
from skillkit.sandbox.guarded import GuardedPaths, find_guards, warn_of_unguarded, writable_roots
from skillkit.sandbox.layout import writable_mounts
from skillkit.sandbox.protocol import Mount, SandboxSpec

# Each is mounted twice. bubblewrap's time grows with the square of its mounts, and it takes 3,000.
MAX_GUARDS = 600


@dataclass(frozen=True, kw_only=True)
class SurveyedSpec(SandboxSpec):
    """This spec carries what was found on the host, so that no backend searches again."""

    guards: GuardedPaths
    access: Mapping[Path, bool]
    """This maps each host path that needs a mount of its own to whether it is writable."""
    overlays: Sequence[Mount] = ()
    """Each of these replaces the host path in its `target`, wherever that path is mounted."""


def survey(spec: SandboxSpec) -> SurveyedSpec:
    """Return `spec` with its guarded paths, and the access of each host path that is mounted."""
    if isinstance(spec, SurveyedSpec):
        return spec
    roots = {spec.workspace.resolve(): spec.mode == "workspace-write"}
    roots |= {mount.source: True for mount in writable_mounts(spec)}
    roots = dict.fromkeys(writable_roots(spec), True) | roots
    guards = find_guards(spec)
    in_place = [
        mount.source
        for mount in spec.mounts
        if mount.target.startswith("/skills/")
        or (mount.target == str(mount.source) and not mount.writable)
    ]
    fixed = _existing([*guards.by_setting, *in_place])
    guarded = _existing(guards.by_name) | fixed

    access = _access(roots, guarded, fixed)
    crowded: set[Path] = set()
    while len(access) > MAX_GUARDS:
        crowded.add(_most_crowded(access, roots))
        access = _access(roots, guarded | crowded, fixed | crowded)
    if not spec.commits:  # The run's own sandbox has said it already.
        warn_of_unguarded(guards.unsearched, crowded & access.keys())
    return SurveyedSpec(**vars(spec), guards=guards, access=access)


def _existing(paths: Collection[Path]) -> set[Path]:
    return {path.resolve() for path in paths if os.access(path, os.F_OK)}


def _access(roots: Mapping[Path, bool], guarded: set[Path], fixed: set[Path]) -> dict[Path, bool]:
    """Add to `roots` each guarded path that would be writable, and the folders above a fixed one.

    A mount point cannot be renamed, so no command can put another file at a fixed path.
    """
    access = dict(roots)
    for path in sorted(guarded - roots.keys(), key=lambda path: len(path.parts)):
        holder = next((parent for parent in path.parents if parent in access), None)
        if holder and access[holder]:
            access[path] = False
            if path in fixed:
                access |= dict.fromkeys(path.parents[: path.parents.index(holder)], True)
    return access


def _most_crowded(access: Mapping[Path, bool], roots: Collection[Path]) -> Path:
    """Return the folder with the most subfolders that hold a guarded path."""
    ways: set[Path] = set()
    for path in access.keys() - roots:
        while path not in roots and path not in ways:
            ways.add(path)
            path = path.parent
    branches = Counter(path.parent for path in ways)
    folder = max(branches, key=lambda path: (path not in roots and branches[path], path))
    if folder in roots or max(branches.values()) > MAX_GUARDS > branches[folder]:
        raise SandboxError(
            f"cannot guard all of the repositories, skills and agents' settings in "
            f"{branches.most_common(1)[0][0]}: there are over {MAX_GUARDS}",
            hint="Choose a smaller folder with --workspace, or use --mode read-only.",
        )
    return folder
