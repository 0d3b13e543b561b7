"""`skills.toml`: the skills that a project asks for, and where they may come from."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from pydantic import Field

from skillkit.bundle import is_valid_name, parse_reference, parse_selector
from skillkit.client.git.ref import is_git
from skillkit.client.sources import is_path
from skillkit.config import Table, read_table, registry_url
from skillkit.errors import BadReferenceError, ConfigError
from skillkit.install.layout import TARGETS
from skillkit.install.lock import toml_line

MANIFEST_FILE = "skills.toml"

_HINT = "Correct the file; docs/installing.md describes it."
_REGISTRY_URL = re.compile(r"https?://[^\s/@?#]+(/[^\s?#]*)?", re.IGNORECASE)
_NEW_FILE = "# The skills that `skillkit install` installs. Commit this file and skills.lock.\n"


class Manifest(Table):
    targets: list[str] = Field(default_factory=lambda: list(TARGETS))
    registry: str | None = None
    registries: dict[str, str] = Field(default_factory=dict)
    signers: list[str] | str | None = None
    skills: dict[str, str] = Field(default_factory=dict)
    """Each skill's name and its reference, in full."""

    def registry_for(self, namespace: str) -> str:
        """Never the user's own setting: a name must mean the same in every clone."""
        if url := self.registries.get(namespace, self.registry):
            return url
        raise ConfigError(
            f'{MANIFEST_FILE} names no registry for the namespace "{namespace}"',
            hint='Write this as its first line: registry = "URL"',
        )


def read_manifest(path: Path) -> Manifest:
    """A missing file asks for nothing."""
    if not path.exists():
        return Manifest.model_construct()  # With nothing to check, no validator need be built.
    try:
        written = read_table(path, Manifest)
    except ConfigError as error:
        raise ConfigError(error.message, hint=_HINT) from error
    try:
        return Manifest(
            targets=_targets(written.targets),
            registry=None if written.registry is None else checked_url(written.registry),
            registries={_name(key): checked_url(url) for key, url in written.registries.items()},
            signers=written.signers,
            skills={name: _reference(name, text) for name, text in written.skills.items()},
        )
    except (BadReferenceError, ConfigError) as error:
        raise ConfigError(f"{path}: {error.message}", hint=error.hint or _HINT) from error


def edited(path: Path, old: Manifest, new: Manifest) -> bytes:
    """The file at `path`, which says `old`, made to say `new` with its comments and layout kept."""
    if not path.exists():
        return "".join(_first_lines(new)).encode()

    import tomlkit  # Slow to import.

    text = path.read_bytes().decode("utf-8-sig")
    document = tomlkit.parse(text.replace("\r\n", "\n"))
    if new.targets != old.targets:
        document["targets"] = new.targets
    if new.registry != old.registry:
        document["registry"] = new.registry
    tables: Mapping[str, tuple[dict[str, str], dict[str, str]]] = {
        "registries": (old.registries, new.registries),
        "skills": (old.skills, new.skills),
    }
    for title, (before, after) in tables.items():
        for key in sorted(before | after):
            if key not in after:
                document.setdefault(title, {}).pop(key)
            elif after[key] != before.get(key):
                document.setdefault(title, {})[key] = after[key]
    return tomlkit.dumps(document).replace("\n", "\r\n" if "\r\n" in text else "\n").encode()


def _first_lines(manifest: Manifest) -> Iterator[str]:
    yield _NEW_FILE
    yield toml_line("targets", manifest.targets)
    if manifest.registry:
        yield toml_line("registry", manifest.registry)
    for title, table in (("registries", manifest.registries), ("skills", manifest.skills)):
        if table:
            yield f"\n[{title}]\n"
            yield from (toml_line(key, table[key]) for key in sorted(table))


def checked_url(text: str) -> str:
    url = registry_url(text)
    if not _REGISTRY_URL.fullmatch(url):
        # Not quoted: it may hold a password.
        raise ConfigError(
            "a registry's address must be an http or https URL, with no password or query",
            hint="Write it like https://skills.example.com, and save a token with: skillkit login",
        )
    return url


def is_published(ref: str) -> bool:
    """Whether `ref` names a skill in a registry."""
    return not (is_git(ref) or is_path(ref))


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


def _reference(name: str, written: str) -> str:
    """The full reference, also where only a version is written, as in `report = "^1.2"`."""
    _name(name)
    text = written.strip()
    if name == "registry" and _REGISTRY_URL.fullmatch(text):
        raise ConfigError("registry stands among the skills", hint="Move it above the first table.")
    if not is_published(text):
        return text
    if text != name:
        with suppress(BadReferenceError):
            text = f"{name}@{parse_selector(text)}"
    reference = parse_reference(text)
    if reference.name != name:
        raise ConfigError(
            f'{name} = "{text}" names another skill than its key',
            hint=f'Write {name} = "NAMESPACE/{name}@VERSION", or start a path with ./',
        )
    return str(reference)
