"""Makes one set of skills of some references, or of a project's lock."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from skillkit.bundle import parse_reference
from skillkit.client.fetcher import Fetcher, kind_of
from skillkit.client.git.ref import GitRef
from skillkit.client.pinned import Pinned
from skillkit.client.resolver import Wanted, resolve
from skillkit.client.sources import Fetched, is_path
from skillkit.config import load_settings, user_path
from skillkit.errors import BundleError, NetworkError, SkillkitError
from skillkit.install import Project, find_project
from skillkit.loader.invocation import allows_implicit_use
from skillkit.loader.skill import LoadedSkill
from skillkit.loader.skills import Skills

if TYPE_CHECKING:
    from skillkit.client.signers import Signers

_USE_THE_CACHE = "To use what was loaded before, pass --offline (in Python, offline=True)."


def load(
    *refs: str | os.PathLike[str],
    registry: str | None = None,
    token: str | None = None,
    offline: bool = False,
    signers: "Signers | str | Iterable[str] | Path | None" = None,
    workspace: str | os.PathLike[str] = ".",
) -> Skills:
    """Fetch and verify skills, and those that they require.

    Each is a path, a git reference, or a name such as `team/report@^1`. `registry` and `signers`
    (allowed_signers lines, or their file's `Path`) default to those of the project around
    `workspace`. Failing that, `registry` and `token` come from the environment, then from what
    `skillkit login` saved. With `offline`, only the cache is used. Raises `SkillkitError`.
    """
    if not (spelled := list(dict.fromkeys(map(_spelling, refs)))):
        return Skills()
    names = [ref for ref in spelled if kind_of(ref) == "registry"]
    lookalikes = [
        f"{name} is taken as a name in the registry; for the one on disk, write ./{name}"
        for name in names
        if os.path.lexists(name)
    ]
    project = find_project(user_path(workspace))

    def registry_for(namespace: str) -> str:
        listed = project and project.manifest.registries.get(namespace, project.manifest.registry)
        return registry or listed or load_settings().registry

    fetcher = Fetcher(
        registry_for=registry_for,
        base=Path(),
        offline=offline,
        signers=_signers(signers, project),
        token=token,
        registry=registry,
    )
    try:
        resolved = resolve(list(map(Wanted, spelled)), fetcher, prefer=_locked(project, names))
    except SkillkitError as error:
        if not isinstance(error, BundleError):
            outage = _USE_THE_CACHE if isinstance(error, NetworkError) else None
            error.hint = "\n  ".join(filter(None, [*lookalikes, error.hint, outage])) or None
        raise

    loaded = [as_loaded(each.fetched, each.pinned) for each in resolved]
    forgiven = [warning for _, warnings in loaded for warning in warnings]
    unlisted = [
        f"{skill.ref} asks not to be in the catalog; to use it, write ${skill.name} in a message"
        for (skill, _), each in zip(loaded, resolved, strict=True)
        if each.wanted and not skill.implicit
    ]
    return Skills((skill for skill, _ in loaded), warnings=[*lookalikes, *forgiven, *unlisted])


def load_project(workspace: str | os.PathLike[str] = ".", *, offline: bool = False) -> Skills:
    """The skills in the lock of the project around `workspace`, at their locked digests."""
    if not (project := find_project(user_path(workspace))):
        return Skills()
    project.require_current_lock()
    pins = project.lock
    fetched = project.fetcher(offline=offline).fetch_pinned(pins)
    loaded = [as_loaded(each, pin, project.folder) for each, pin in zip(fetched, pins, strict=True)]
    return Skills(
        (skill for skill, _ in loaded),
        warnings=(warning for _, warnings in loaded for warning in warnings),
    )


def _signers(
    given: "Signers | str | Iterable[str] | Path | None", project: Project | None
) -> "Signers | None":
    if given is None:
        return project.signers if project else None
    from skillkit.client.signers import Signers  # Slow to import.

    if isinstance(given, Signers):
        return given
    return Signers.read(given) if isinstance(given, Path) else Signers.parse(given)


def _locked(project: Project | None, names: Sequence[str]) -> list[Pinned]:
    """A skill that is only required stays at the project's version, if that will do."""
    asked = {parse_reference(name).name for name in names}
    pins = project.lock if project else ()
    return [pin for pin in pins if pin.kind == "registry" and pin.name not in asked]


def _spelling(ref: str | os.PathLike[str]) -> str:
    if isinstance(ref, str):
        return ref.strip()
    if isinstance(ref, list | tuple | set | Iterator):
        raise TypeError("each reference is an argument of its own: write load(*refs)")
    path = os.fspath(ref)
    return path if is_path(path) else f"./{path}"  # `Path` drops a leading "./".


def as_loaded(
    fetched: Fetched, pin: Pinned | None = None, base: Path = Path()
) -> tuple[LoadedSkill, list[str]]:
    """The skill, and its warnings."""
    skill, version, warnings = fetched.skill, fetched.version, list(fetched.warnings)
    try:
        implicit = allows_implicit_use(skill.frontmatter, fetched.folder)
    except ValueError as error:
        implicit = False  # The file may be there to forbid it.
        warnings.append(f"{error}, so the skill is used only if you write ${skill.name}")
    git = str(GitRef(pin.source, pin.version, pin.within)) if pin and pin.kind == "git" else None
    loaded = LoadedSkill(
        name=skill.name,
        description=skill.description,
        digest=fetched.digest,
        folder=fetched.folder,
        skill_file=skill.skill_file,
        ref=fetched.ref,
        id=version.skill_id if version else None,
        version=version.version if version else None,
        label=skill.version,
        metadata=skill.metadata,
        frontmatter=skill.frontmatter,
        implicit=implicit,
        registry=pin.source if pin and version else None,
        git=git,
        path=None if version or git else str((base / user_path(fetched.ref)).absolute()),
    )
    return loaded, [f"{fetched.ref}: {warning}" for warning in warnings]
