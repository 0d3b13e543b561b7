"""Makes one set of skills of some references, of a project's lock, or of saved pins."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from skillkit import config
from skillkit.errors import (
    BundleError,
    IntegrityError,
    NetworkError,
    NotFoundError,
    PolicyError,
    SkillkitError,
)
from skillkit.loader.convert import as_loaded, read_saved_pin
from skillkit.loader.skills import Skills
from skillkit.project import Project, find_project, policy_at, user_project
from skillkit.sources import FetchedSkill, Fetcher, Pin, Ref, parse_ref, path_ref, resolve
from skillkit.sources.fetcher import PinMismatchError, grouped
from skillkit.sources.kinds import is_name, published_ref
from skillkit.sources.policy.policy import Policy
from skillkit.text import listing

if TYPE_CHECKING:
    from skillkit.sources.signing.signers import Signers

_USE_THE_CACHE = "To use what was loaded before, pass --offline (in Python, offline=True)."
_START_ANEW = "Otherwise start a new thread, which takes the skills as they are now."


def load(
    *refs: str | os.PathLike[str],
    registry: str | None = None,
    token: str | None = None,
    offline: bool = False,
    signers: "Signers | str | Iterable[str] | Path | None" = None,
    workspace: str | os.PathLike[str] = ".",
) -> Skills:
    """Fetch and verify skills, and those that they require.

    Each is a path, a URL, or a name such as `team/report@^1`. `registry` and `signers`
    (allowed_signers lines, or their file's `Path`) default to those of the project around
    `workspace`. Failing that, `registry` and `token` come from the environment, then from what
    `skillkit login` saved. With `offline`, only the cache is used. The policies of the machine and
    the project always apply. Raises `SkillkitError`.
    """
    if not refs:
        return Skills()
    texts = list(dict.fromkeys(map(_spelling, refs)))
    lookalikes = [
        f"{text} is taken as a name in the registry; for the one on disk, write ./{text}"
        for text in texts
        if is_name(text) and os.path.lexists(text)
    ]
    project = find_project(config.user_path(workspace))
    registry_for = partial(registry_of, project, registry)
    policy = project.policy if project else Policy.in_force()
    signers = _signers(signers, project)
    fetcher = Fetcher(
        offline=offline, signers=signers, policy=policy, token=token, registry=registry
    )
    try:
        wanted = [fetcher.disambiguate(parse_ref(text)) for text in texts]
        fetched = resolve(wanted, fetcher, registry_for, prefer=_locked(project, wanted))
    except SkillkitError as error:
        if not isinstance(error, BundleError):
            outage = _USE_THE_CACHE if isinstance(error, NetworkError) else None
            error.hint = "\n  ".join(filter(None, [*lookalikes, error.hint, outage])) or None
        raise

    skills = _as_skills(fetched)
    unlisted = [
        f"{skill.ref} asks not to be in the catalog; to use it, write ${skill.name} in a message"
        for skill, each in zip(skills, fetched, strict=True)
        if each.wanted and not skill.implicit
    ]
    return Skills(skills, warnings=[*lookalikes, *fetcher.notices, *skills.warnings, *unlisted])


def load_project(workspace: str | os.PathLike[str] = ".", *, offline: bool = False) -> Skills:
    """Load the skills in the lock of the project around `workspace`, at their locked digests."""
    if not (project := find_project(config.user_path(workspace))):
        return Skills()
    project.require_current_lock()
    try:
        return _as_skills(project.fetcher(offline=offline).restore(project.pins), project.folder)
    except PolicyError as error:
        way_out = f"It is in {project.lock_file}. To see all that must go, run: skillkit verify"
        error.hint = "\n  ".join(filter(None, [way_out, error.hint]))
        raise


def load_required(
    project: Project | None, policy: Policy, *, registry: str | None = None, offline: bool = False
) -> Skills:
    """Load the skills that a policy requires, at their locked versions where those will do.

    `project` is None if there is none that may say what to load, or from where.
    """
    if not (required := (policy if project else Policy.in_force()).required):
        return Skills()
    wanted = [published_ref(each.reference) for each in required]
    locked = [*user_project().pins, *(project.pins if project else ())]

    def registry_for(namespace: str) -> str:
        url = registry_of(project, registry, namespace)
        for each in required:
            if each.reference.namespace == namespace:
                url = each.registry(url) or url
        return url

    def fetch(*, offline: bool) -> Skills:
        fetcher = Fetcher(offline=offline, policy=policy, registry=registry)
        return _as_skills(resolve(wanted, fetcher, registry_for, prefer=locked))

    try:
        return fetch(offline=offline)
    except SkillkitError as error:
        if isinstance(error, NetworkError):
            with suppress(NotFoundError):  # An outage need not stop every run on every machine.
                return fetch(offline=True)
        files = listing([*dict.fromkeys(str(each.rules.file) for each in required)])
        error.message = f"cannot load the skills required by {files}: {error.message}"
        raise


def load_pinned(
    pins: Iterable[Mapping[str, object]],
    *,
    offline: bool = False,
    signers: "Signers | str | Iterable[str] | Path | None" = None,
    registry: str | None = None,
    workspace: str | os.PathLike[str] = ".",
) -> Skills:
    """Load the very skills that `Skills.pins()` described, from the cache or their sources.

    The environment's token goes only to `registry`, or else to the user's default one. The
    policies of the machine, and of the project around `workspace`, apply as they are today.
    """
    try:
        asked_as = dict(map(read_saved_pin, pins))
    except ValueError as error:
        raise IntegrityError(
            "the record of which skills were in use is damaged, or is from a newer skillkit",
            hint=f"Upgrade skillkit. {_START_ANEW}",
        ) from error
    policy, signers = policy_at(config.user_path(workspace)), _signers(signers, None)
    fetcher = Fetcher(offline=offline, signers=signers, policy=policy, registry=registry)
    groups = grouped(asked_as, lambda pin: pin.ref.location.address).values()
    found = {each.pin: each for group in groups for each in _restore_saved(fetcher, group)}
    return Skills(_as_skills([replace(found[pin], asked_as=ref) for pin, ref in asked_as.items()]))


def _restore_saved(fetcher: Fetcher, pins: Sequence[Pin]) -> list[FetchedSkill]:
    """Restore pins that share a source, with errors that suit a thread instead of a lock."""
    try:
        return fetcher.restore(pins)
    except (BundleError, PinMismatchError) as error:
        lost = next((pin for pin in pins if not fetcher.cache.get(pin.digest)), pins[0])
        raise NotFoundError(
            f"{lost.name} as it was ({lost.digest}) is no longer in the cache, nor at {lost.ref}",
            hint=f"Put that content back. {_START_ANEW}",
        ) from error
    except SkillkitError as error:
        names = ", ".join(f"{p.name}@{p.ref.location.version}".removesuffix("@") for p in pins)
        error.message = f"cannot get back {names}: {error.message}"
        error.hint = " ".join(filter(None, [error.hint, _START_ANEW]))
        raise


def _as_skills(fetched: Sequence[FetchedSkill], base: Path = Path()) -> Skills:
    loaded = [as_loaded(each, base) for each in fetched]
    return Skills(
        (skill for skill, _ in loaded),
        warnings=(warning for _, warnings in loaded for warning in warnings),
    )


def registry_of(project: Project | None, chosen: str | None, namespace: str) -> str:
    """Return the URL of a namespace's registry: the `chosen` one, the project's or the user's."""
    listed = project and project.manifest.registries.get(namespace, project.manifest.registry)
    return chosen or listed or config.load_settings().registry


def _signers(
    given: "Signers | str | Iterable[str] | Path | None", project: Project | None
) -> "Signers | None":
    if given is None:
        return project.signers if project else None
    from skillkit.sources.signing.signers import Signers  # Slow to import.

    if isinstance(given, Signers):
        return given
    return Signers.read(given) if isinstance(given, Path) else Signers.parse(given)


def _locked(project: Project | None, wanted: Sequence[Ref]) -> list[Pin]:
    """Return the project's pins of published skills, so that what is only required stays put."""
    asked = {ref.published.name for ref in wanted if ref.published}
    pins = project.pins if project else ()
    return [pin for pin in pins if pin.ref.published and pin.name not in asked]


def _spelling(ref: str | os.PathLike[str]) -> str:
    if isinstance(ref, list | tuple | set | Iterator):
        raise TypeError("each reference is an argument of its own: write load(*refs)")
    return ref.strip() if isinstance(ref, str) else str(path_ref(ref))
