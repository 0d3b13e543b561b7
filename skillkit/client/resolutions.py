"""What each reference last came to in one registry, kept so that loads can skip the network."""

import hashlib
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from skillkit import wire
from skillkit.bundle import Label, Number, Reference
from skillkit.client.cache import Cache, writing_to
from skillkit.client.disk import write_atomically


class Resolutions:
    """One file for each reference, so that processes never have to merge their writes."""

    def __init__(self, cache: Cache, registry: str) -> None:
        self._folder = cache.root / "references"
        self._registry = registry

    def file(self, reference: Reference) -> Path:
        key = hashlib.sha256(f"{self._registry}\n{reference}".encode()).hexdigest()
        return self._folder / f"{key}.json"

    def recall(self, reference: Reference) -> wire.Version | None:
        try:
            return wire.Version.model_validate_json(self.file(reference).read_bytes())
        except (OSError, ValidationError):
            return None

    def remember(self, reference: Reference, version: wire.Version) -> None:
        """Also note the pinned ways to name `version`, but never move one that is known."""
        due = {pin for pin in _pins(reference, version) if not self.recall(pin)}
        if self.recall(reference) != version:
            due.add(reference)
        with writing_to(self._folder):
            for each in due:
                write_atomically(self.file(each), version.model_dump_json().encode())


def _pins(reference: Reference, version: wire.Version) -> list[Reference]:
    selectors: list[Number | Label] = [Number(int(version.version))]
    if version.label:
        selectors.append(Label(version.label))
    skills = [reference, Reference(skill_id=version.skill_id)]
    return [replace(skill, selector=selector) for skill in skills for selector in selectors]
