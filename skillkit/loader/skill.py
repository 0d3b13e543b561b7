"""A skill as the public API gives it, and as a thread saves it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from skillkit.errors import BadReferenceError, IntegrityError
from skillkit.sources import FetchedSkill, Pin, parse_ref
from skillkit.sources.kinds import source_type
from skillkit.sources.protocol import Location

_POLICY_FILE = "agents/openai.yaml"
_MAX_POLICY_BYTES = 64 * 1024
_YES = ("true", "yes", "on", "1")
_SAVED_FIELDS = ("name", "digest", "ref", "id", "version", "registry", "path", "git")


@dataclass(frozen=True, kw_only=True)
class LoadedSkill:
    """One skill, ready to be mounted or staged."""

    name: str
    description: str
    digest: str
    folder: Path
    """Its files in the cache, which this load checked against `digest`. Never write to them."""
    skill_file: str
    """The name of the SKILL.md in `folder`, in the author's own case."""
    ref: str
    """The reference that asked for it."""
    id: str | None
    """The registry's ID, if it came from a registry."""
    version: str | None
    """The registry's version number, if it came from a registry."""
    label: str | None
    """The semver label, if it has one."""
    metadata: Mapping[str, str] = field(compare=False, repr=False)
    frontmatter: Mapping[str, object] = field(compare=False, repr=False)
    implicit: bool = True
    """Whether the model may choose it. If not, only the user can, by name."""
    registry: str | None = field(default=None, compare=False)
    """The registry's URL, if it came from one."""
    path: str | None = field(default=None, compare=False)
    """The absolute path of the folder or zip, if it came from one."""
    git: str | None = field(default=None, compare=False)
    """`URL@COMMIT#FOLDER`, if it came from a git repository."""
    _pin: Pin = field(compare=False, repr=False)

    @property
    def source(self) -> str:
        """Where it came from, whatever its version. Unlike a name, no other skill can take it."""
        if self.id:
            return f"{self.registry}/v1/skills/{self.id}"
        return local_source(Path(self.path)) if self.path else str(self._pin.ref.without_version())

    def read_text(self) -> str:
        """Return the whole of its SKILL.md."""
        try:
            return (self.folder / self.skill_file).read_text("utf-8-sig", errors="replace")
        except OSError as error:
            raise IntegrityError(
                f"cannot read {self.name} in the cache: {error.strerror}",
                hint="Load it again, which mends the cache.",
            ) from error


def as_loaded(fetched: FetchedSkill, base: Path = Path()) -> tuple[LoadedSkill, list[str]]:
    """Return the skill in its public form, and its warnings. Relative paths start at `base`."""
    skill, record, ref = fetched.skill, fetched.record, fetched.pin.ref
    warnings = list(fetched.warnings)
    try:
        implicit = _allows_implicit_use(skill.frontmatter, fetched.folder)
    except ValueError as error:
        implicit = False  # The file may be there to forbid it.
        warnings.append(f"{error}, so the skill is used only if you write ${skill.name}")
    path = ref.local_path(base)
    loaded = LoadedSkill(
        name=skill.name,
        description=skill.description,
        digest=fetched.pin.digest,
        folder=fetched.folder,
        skill_file=skill.skill_file,
        ref=fetched.asked_as,
        id=record.skill_id if record else None,
        version=record.version if record else None,
        label=skill.version,
        metadata=skill.metadata,
        frontmatter=skill.frontmatter,
        implicit=implicit,
        registry=ref.location.address if record else None,
        git=ref.canonical if ref.kind == "git" else None,
        path=str(path.absolute()) if path else None,
        _pin=fetched.pin,
    )
    return loaded, [f"{fetched.asked_as}: {warning}" for warning in warnings]


def local_source(path: Path) -> str:
    """Return the `source` of the skill at a path."""
    return str((path.parent if path.name.lower() == "skill.md" else path).resolve())


def saved_pin(skill: LoadedSkill) -> dict[str, Any]:
    """Return the JSON from which `read_saved_pin` gets the skill's pin back."""
    saved = {name: getattr(skill, name) for name in _SAVED_FIELDS}
    has_field = skill._pin.ref.kind in saved
    return saved if has_field else saved | {"exact": skill._pin.ref.canonical}


def read_saved_pin(saved: Mapping[str, Any]) -> tuple[Pin, str]:
    """Return a pin and the reference that first asked for it, or raise `ValueError`."""
    match saved:
        case {"name": str(name), "digest": str(digest), "ref": str(asked_as)}:
            exact = saved.get("exact") or saved.get("git") or saved.get("path") or asked_as
        case _:
            raise ValueError("a pin has a name, a digest and a reference")
    try:
        if registry := saved.get("registry"):
            location = Location(str(registry), str(saved.get("id")), str(saved.get("version")))
            return Pin(name, digest, source_type("registry").ref_type.at(location)), asked_as
        return Pin(name, digest, parse_ref(str(exact))), asked_as
    except BadReferenceError as error:
        raise ValueError(error.message) from error


def _allows_implicit_use(frontmatter: Mapping[str, object], folder: Path) -> bool:
    """Read Claude Code's key and Codex's file, and raise `ValueError` if that is unreadable."""
    if _is_yes(frontmatter.get("disable-model-invocation")):
        return False
    try:
        with (folder / _POLICY_FILE).open("rb") as file:
            data = file.read(_MAX_POLICY_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return True
    if len(data) > _MAX_POLICY_BYTES:
        raise ValueError(f"{_POLICY_FILE} is larger than {_MAX_POLICY_BYTES // 1024} KB")
    try:
        settings = yaml.load(data, yaml.BaseLoader)  # Builds only text, lists and maps.
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"{_POLICY_FILE} is not valid YAML") from error
    match settings:
        case {"policy": {"allow_implicit_invocation": allowed}}:
            return _is_yes(allowed)
    return True


def _is_yes(value: object) -> bool:
    return isinstance(value, str) and value.strip().lower() in _YES
