"""`skills.toml`: the skills that a project asks for, and where they may come from."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from skillkit.bundle import parse_selector
from skillkit.bundle.agents import DEFAULT_TARGETS, TARGETS
from skillkit.bundle.files.paths import normalise
from skillkit.bundle.names import is_skill_name
from skillkit.config import registry_url
from skillkit.errors import BadReferenceError, ConfigError
from skillkit.files import read_toml
from skillkit.project.collections import CollectionName
from skillkit.project.location import MANIFEST_FILE
from skillkit.project.lock import toml_line
from skillkit.project.targets import target_name
from skillkit.sources import Pin, Ref, parse_ref
from skillkit.sources.kinds import is_name, published_ref

_HINT = "Correct the file; docs/installing.md describes it."
_MOVE_UP = "Move it above the first table."
_LISTS: dict[str, Callable[[str], object]] = {
    "targets": target_name,
    "collections": CollectionName.parse,
    "exclude": lambda text: _name(text.rpartition("/")[2]),
}
_REGISTRY_URL = re.compile(r"https?://[^\s/@?#]+(/[^\s?#]*)?", re.IGNORECASE)
_NEW_FILE = "# The skills that `skillkit install` installs. Commit this file and skills.lock.\n"


@dataclass(frozen=True)
class Manifest:
    targets: list[str] = field(default_factory=lambda: list(DEFAULT_TARGETS))
    registry: str | None = None
    registries: dict[str, str] = field(default_factory=dict)
    signers: list[str] | str | None = None
    policy: dict[str, object] | None = None
    """The project's own rules, as they are written. `Project.policy` reads them."""
    skills: dict[str, Ref] = field(default_factory=dict)
    """Each skill's name and its reference, in full."""
    collections: list[CollectionName] = field(default_factory=list)
    exclude: list[str] = field(default_factory=list)
    """The names of the collections' members that the project does not want."""
    members: Mapping[CollectionName, Sequence[Ref]] = field(default_factory=dict, compare=False)
    """What each collection holds. It is no part of the file: the lock or the registry says."""

    @cached_property
    def wanted(self) -> dict[str, Ref]:
        """Every skill that is asked for. Its own entry counts first, then the first collection."""
        wanted = dict(self.skills)
        for collection in self.collections:
            for ref in self.members.get(collection, ()):
                if (name := member_name(ref)) not in self.exclude:
                    wanted.setdefault(name, ref)
        return wanted

    def reverted(self, names: Collection[str], old: "Manifest") -> "Manifest":
        """Return this manifest, asking for the named skills exactly as `old` does."""
        members = {
            collection: [
                *(ref for ref in refs if member_name(ref) not in names),
                *(ref for ref in old.members.get(collection, ()) if member_name(ref) in names),
            ]
            for collection, refs in self.members.items()
        }
        skills = {name: ref for name, ref in self.skills.items() if name not in names}
        exclude = [name for name in self.exclude if name not in names or name in old.exclude]
        exclude += [name for name in old.exclude if name in names and name not in exclude]
        bare = replace(self, skills=skills, exclude=exclude, members=members)
        # A member of a collection that is no longer followed needs an entry of its own.
        entries = {
            name: ref
            for name, ref in old.wanted.items()
            if name in names and (name in old.skills or bare.wanted.get(name) != ref)
        }
        return replace(bare, skills=skills | entries)

    def registry_for(self, namespace: str) -> str:
        """Return a namespace's registry. It is never the user's own, so that all clones agree."""
        if url := self.registries.get(namespace, self.registry):
            return url
        raise ConfigError(
            f'{MANIFEST_FILE} names no registry for the namespace "{namespace}"',
            hint='Write this as its first line: registry = "URL"',
        )

    def allows_source(self, pin: Pin) -> bool:
        """Return whether the skill may come from where `pin` says."""
        # What other skills require has no entry, and comes from its namespace's registry.
        required = pin.ref if pin.ref.published and pin.ref.published.name == pin.name else None
        ref = self.wanted.get(pin.name, required)
        return ref is not None and ref.with_registry(self.registry_for).covers(pin)


def member_name(ref: Ref) -> str:
    return str(ref.published and ref.published.name)


def read_manifest(path: Path) -> Manifest:
    """Read and check a manifest. A missing file asks for nothing."""
    settings, faults = {}, []
    for key, value in read_toml(path, hint=_HINT).items():
        try:
            settings[key] = _setting(key, value)
        except (BadReferenceError, ConfigError) as error:
            faults.append(error)
    if faults:
        causes = "; ".join(fault.message for fault in faults)
        raise ConfigError(f"{path}: {causes}", hint=faults[0].hint or _HINT)
    return Manifest(**settings)


def edited(path: Path, old: Manifest, new: Manifest) -> bytes:
    """Return the file at `path`, which says `old`, changed to say `new` with its comments kept."""
    if not path.exists():
        return "".join(_first_lines(new)).encode()

    import tomlkit  # Slow to import.

    text = path.read_bytes().decode("utf-8-sig")
    document = tomlkit.parse(text.replace("\r\n", "\n"))
    settings = _settings(old)
    for key, value in _settings(new).items():
        if value == settings[key]:
            continue
        if value:
            document[key] = value
        else:
            del document[key]
    tables: Mapping[str, tuple[Mapping[str, object], Mapping[str, object]]] = {
        "registries": (old.registries, new.registries),
        "skills": (old.skills, new.skills),
    }
    for title, (before, after) in tables.items():
        spelt = {normalise(key): key for key in document.get(title, ())}
        for key in sorted({*before, *after}):
            if key not in after:
                document.setdefault(title, {}).pop(spelt[key])
            elif after[key] != before.get(key):
                document.setdefault(title, {})[spelt.get(key, key)] = str(after[key])
    return tomlkit.dumps(document).replace("\n", "\r\n" if "\r\n" in text else "\n").encode()


def _settings(manifest: Manifest) -> dict[str, str | list[str] | None]:
    """Return the settings that commands write above the first table."""
    return {
        "targets": manifest.targets,
        "registry": manifest.registry,
        "collections": list(map(str, manifest.collections)),
        "exclude": manifest.exclude,
    }


def _first_lines(manifest: Manifest) -> Iterator[str]:
    yield _NEW_FILE
    yield from (toml_line(key, value) for key, value in _settings(manifest).items() if value)
    for title, table in (("registries", manifest.registries), ("skills", manifest.skills)):
        if table:
            yield f"\n[{title}]\n"
            yield from (toml_line(key, str(table[key])) for key in sorted(table))


def checked_url(text: str) -> str:
    url = registry_url(text)
    if not _REGISTRY_URL.fullmatch(url):
        # Not quoted: it may hold a password.
        raise ConfigError(
            "a registry's address must be an http or https URL, with no password or query",
            hint="Write it like https://skills.example.com, and save a token with: skillkit login",
        )
    return url


def _setting(key: str, value: object) -> Any:
    match key, value:
        case _ if key in _LISTS:
            return _list(key, value)
        case "registry", _:
            return checked_url(_text(key, value))
        case "registries", dict(urls):
            return {_name(n): checked_url(_text(f"{key}.{n}", url)) for n, url in urls.items()}
        case "signers", list(lines):
            return [_text(key, line) for line in lines]
        case "signers", _:
            return _text(key, value)
        case "skills", dict(refs):
            return {_name(n): _ref(_name(n), _text(f"{key}.{n}", text)) for n, text in refs.items()}
        case "policy", dict(table):
            return table
        case "registries" | "skills" | "policy", _:
            raise ConfigError(f"{key}: write a table, starting with [{key}]")
    raise ConfigError(f"{key}: unknown setting")


def _list(key: str, value: object) -> list[object]:
    if not isinstance(value, list):
        raise ConfigError(f'{key}: write a list, as in {key} = ["..."]')
    if key == "targets" and not value:
        raise ConfigError("targets is empty", hint=f"List one or more of: {', '.join(TARGETS)}")
    return list(dict.fromkeys(_LISTS[key](_text(key, each)) for each in value))


def _text(place: str, value: object) -> str:
    if isinstance(value, list) and (key := place.partition(".")[2]) in _LISTS:
        raise ConfigError(f"{key} stands in a table", hint=_MOVE_UP)
    if not isinstance(value, str):
        raise ConfigError(f"{place}: write a string, in quotes")
    return value.strip()


def _name(key: str) -> str:
    if not is_skill_name(name := normalise(key)):
        raise ConfigError(
            f'the key "{key}" is not a name',
            hint='A key is a lowercase name with hyphens, as in: report = "acme/report@^1.2"',
        )
    return name


def _ref(name: str, text: str) -> Ref:
    """Parse an entry, which may also be only a version, as in `report = "^1.2"`."""
    if name == "registry" and _REGISTRY_URL.fullmatch(text):
        raise ConfigError("registry stands among the skills", hint=_MOVE_UP)
    if text != name and is_name(text):
        with suppress(BadReferenceError):
            text = f"{name}@{parse_selector(text)}"
    try:
        ref = parse_ref(text)
    except BadReferenceError as error:
        raise ConfigError(f"skills.{name}: {error.message}", hint=error.hint) from error
    if ref.published and ref.published.name != name:
        raise ConfigError(
            f'{name} = "{text}" names another skill than its key',
            hint=f'Write {name} = "NAMESPACE/{name}@VERSION", or start a path with ./',
        )
    return published_ref(ref.published) if ref.published else ref.alone()
