"""What each reference last came to in one registry, kept so that loads can skip the network."""

import hashlib
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from skillkit import wire
from skillkit.bundle import Label, Number, Reference
from skillkit.client.cache import Cache, writing_to
from skillkit.files import write_atomically

CONFIRMED_SECONDS = 300
"""How long a cached pin loads without asking, and so how long a quarantine takes to reach it."""


class Resolutions:
    """One file for each reference, so that processes never have to merge their writes."""

    def __init__(self, cache: Cache, registry: str) -> None:
        self._folder = cache.root / "references"
        self._registry = registry

    def file(self, reference: Reference) -> Path:
        key = hashlib.sha256(f"{self._registry}\n{reference}".encode()).hexdigest()
        return self._folder / f"{key}.json"

    def recall(self, reference: Reference) -> wire.Version | None:
        """The version, as it stood when the registry last spoke of it by any reference."""
        version = self._read(reference)
        latest_word = self._read(_own_pin(version)) if version else None
        return latest_word if _same(version, latest_word) else version

    def is_confirmed(self, version: wire.Version) -> bool:
        """Whether the registry has lately said that it serves `version`."""
        try:
            age = time.time() - self.file(_own_pin(version)).stat().st_mtime
        except OSError:
            return False
        return version.served and abs(age) < CONFIRMED_SECONDS

    def remember(self, reference: Reference, version: wire.Version) -> None:
        """Also note the pinned ways to name `version`, but never move one that is known."""
        due = {pin for pin in _pins(reference, version) if not self._read(pin)}
        if self._read(reference) != version:
            due.add(reference)
        own = _own_pin(version)
        known = self._read(own)
        if known == version:
            with suppress(OSError):  # A read-only cache still serves; it only asks more often.
                self.file(own).touch()
        elif _same(known, version):
            due.add(own)
        with writing_to(self._folder):
            for each in due:
                write_atomically(self.file(each), version.model_dump_json().encode(), durable=False)

    def _read(self, reference: Reference) -> wire.Version | None:
        try:
            return wire.Version.model_validate_json(self.file(reference).read_bytes())
        except (OSError, ValidationError):
            return None


def _own_pin(version: wire.Version) -> Reference:
    return Reference(skill_id=version.skill_id, selector=Number(int(version.version)))


def _same(one: wire.Version | None, other: wire.Version | None) -> bool:
    return bool(one and other and one.digest == other.digest)


def _pins(reference: Reference, version: wire.Version) -> list[Reference]:
    selectors: list[Number | Label] = [Number(int(version.version))]
    if version.label:
        selectors.append(Label(version.label))
    skills = [reference, Reference(skill_id=version.skill_id)]
    return [replace(skill, selector=selector) for skill in skills for selector in selectors]
