"""Sends each reference to its source, and makes one set of skills of the results."""

import os
from collections.abc import Iterable, Sequence

from skillkit.client.cache import Cache
from skillkit.client.registry_source import RegistrySource
from skillkit.client.sources import Fetched, LocalSource, is_path
from skillkit.config import load_settings, user_path
from skillkit.errors import BadReferenceError, SkillkitError
from skillkit.loader.invocation import allows_implicit_use
from skillkit.loader.skill import LoadedSkill
from skillkit.loader.skills import Skills


def load(
    *refs: str | os.PathLike[str],
    registry: str | None = None,
    token: str | None = None,
    offline: bool = False,
) -> Skills:
    """Fetch and verify skills, each named by a path or by a reference such as `team/report@^1`.

    `registry` and `token` default to the environment, then to what `skillkit login` saved.
    With `offline`, the registry is never asked. Raises `SkillkitError`.
    """
    spelled = list(dict.fromkeys(map(_spelling, refs)))
    paths = [ref for ref in spelled if is_path(ref)]
    names = [ref for ref in spelled if not is_path(ref)]
    lookalikes = [
        f"{name} is taken as a name in the registry; for the one on disk, write ./{name}"
        for name in names
        if os.path.lexists(name)
    ]

    cache = Cache()
    fetched = LocalSource(cache).fetch(paths)
    url = None
    if names:
        settings = load_settings(registry=registry, token=token)
        url = settings.registry
        source = RegistrySource(cache, url, token=settings.token_for(url), offline=offline)
        try:
            fetched += source.fetch(names)
        except SkillkitError as error:
            error.hint = "\n  ".join(filter(None, [*lookalikes, error.hint]))
            raise

    by_ref = {each.ref: each for each in fetched}
    distinct = _one_for_each_name(by_ref[ref] for ref in spelled)
    loaded = {each.ref: as_loaded(each, url) for each in fetched}
    skills = [loaded[each.ref][0] for each in distinct]
    forgiven = [warning for _, warnings in loaded.values() for warning in warnings]
    unlisted = [
        f"{skill.ref} asks not to be in the catalog; to use it, write ${skill.name} in a message"
        for skill in skills
        if not skill.implicit
    ]
    return Skills(skills, warnings=[*lookalikes, *forgiven, *unlisted])


def _spelling(ref: str | os.PathLike[str]) -> str:
    if isinstance(ref, str):
        return ref.strip()
    path = os.fspath(ref)
    return path if is_path(path) else f"./{path}"  # `Path` drops a leading "./".


def _one_for_each_name(fetched: Iterable[Fetched]) -> Sequence[Fetched]:
    by_name: dict[str, Fetched] = {}
    for each in fetched:
        first = by_name.setdefault(each.skill.name, each)
        if first.digest != each.digest:
            raise BadReferenceError(
                f"{first.ref} and {each.ref} differ, but both are named {each.skill.name}",
                hint="They would share a folder. Load only one of them, or rename one.",
            )
    return list(by_name.values())


def as_loaded(fetched: Fetched, registry: str | None = None) -> tuple[LoadedSkill, list[str]]:
    """The skill, and its warnings."""
    skill, version, warnings = fetched.skill, fetched.version, list(fetched.warnings)
    try:
        implicit = allows_implicit_use(skill.frontmatter, fetched.folder)
    except ValueError as error:
        implicit = False  # The file may be there to forbid it.
        warnings.append(f"{error}, so the skill is used only if you write ${skill.name}")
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
        registry=registry if version else None,
        path=None if version else str(user_path(fetched.ref).absolute()),
    )
    return loaded, [f"{fetched.ref}: {warning}" for warning in warnings]
