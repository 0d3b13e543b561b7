"""`skills.toml`: the skills that a project asks for, and where they may come from."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from skillkit.bundle import is_valid_name, parse_selector
from skillkit.config import registry_url
from skillkit.errors import BadReferenceError, ConfigError
from skillkit.files import read_toml
from skillkit.project.location import MANIFEST_FILE, TARGETS
from skillkit.project.lock import toml_line
from skillkit.sources import Pin, Ref, parse_ref
from skillkit.sources.kinds import is_name, published_ref

_HINT = "Correct the file; docs/installing.md describes it."
_REGISTRY_URL = re.compile(r"https?://[^\s/@?#]+(/[^\s?#]*)?", re.IGNORECASE)
_NEW_FILE = "# The skills that `skillkit install` installs. Commit this file and skills.lock.\n"


@dataclass(frozen=True)
class Manifest:
    targets: list[str] = field(default_factory=lambda: list(TARGETS))
    registry: str | None = None
    registries: dict[str, str] = field(default_factory=dict)
    signers: list[str] | str | None = None
    skills: dict[str, Ref] = field(default_factory=dict)
    """Each skill's name and its reference, in full."""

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
        ref = self.skills.get(pin.name, required)
        return ref is not None and ref.with_registry(self.registry_for).covers(pin)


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
    if new.targets != old.targets:
        document["targets"] = new.targets
    if new.registry != old.registry:
        document["registry"] = new.registry
    tables: Mapping[str, tuple[Mapping[str, object], Mapping[str, object]]] = {
        "registries": (old.registries, new.registries),
        "skills": (old.skills, new.skills),
    }
    for title, (before, after) in tables.items():
        for key in sorted({*before, *after}):
            if key not in after:
                document.setdefault(title, {}).pop(key)
            elif after[key] != before.get(key):
                document.setdefault(title, {})[key] = str(after[key])
    return tomlkit.dumps(document).replace("\n", "\r\n" if "\r\n" in text else "\n").encode()


def _first_lines(manifest: Manifest) -> Iterator[str]:
    yield _NEW_FILE
    yield toml_line("targets", manifest.targets)
    if manifest.registry:
        yield toml_line("registry", manifest.registry)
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
        case "targets", list(names):
            return _targets([_text(key, name) for name in names])
        case "registry", _:
            return checked_url(_text(key, value))
        case "registries", dict(urls):
            return {_name(n): checked_url(_text(f"{key}.{n}", url)) for n, url in urls.items()}
        case "signers", list(lines):
            return [_text(key, line) for line in lines]
        case "signers", _:
            return _text(key, value)
        case "skills", dict(refs):
            return {_name(n): _ref(n, _text(f"{key}.{n}", text)) for n, text in refs.items()}
        case "targets", _:
            raise ConfigError('targets: write a list, such as ["agents"]')
        case "registries" | "skills", _:
            raise ConfigError(f"{key}: write a table, starting with [{key}]")
    raise ConfigError(f"{key}: unknown setting")


def _text(place: str, value: object) -> str:
    if not isinstance(value, str):
        raise ConfigError(f"{place}: write a string, in quotes")
    return value.strip()


def _targets(names: list[str]) -> list[str]:
    hint = f"List one or more of: {', '.join(TARGETS)}"
    if not names:
        raise ConfigError("targets is empty", hint=hint)
    for name in names:
        if name not in TARGETS:
            raise ConfigError(f'there is no target "{name}"', hint=hint)
    return list(dict.fromkeys(names))


def _name(key: str) -> str:
    if not is_valid_name(key):
        raise ConfigError(
            f'the key "{key}" is not a name',
            hint='Keys use a-z, 0-9 and hyphens, as in: report = "acme/report@^1.2"',
        )
    return key


def _ref(name: str, text: str) -> Ref:
    """Parse an entry, which may also be only a version, as in `report = "^1.2"`."""
    if name == "registry" and _REGISTRY_URL.fullmatch(text):
        raise ConfigError("registry stands among the skills", hint="Move it above the first table.")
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
    return published_ref(ref.published) if ref.published else ref
