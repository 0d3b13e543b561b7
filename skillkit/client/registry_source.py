"""Skills from a registry, by way of the cache."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from skillkit import wire
from skillkit.bundle import Bundle, InvalidSkillError, parse_reference
from skillkit.client.cache import Cache
from skillkit.client.resolutions import Resolutions
from skillkit.client.sources import Fetched, read_leniently
from skillkit.errors import IntegrityError, NotFoundError

if TYPE_CHECKING:
    from skillkit.client.registry import RegistryClient


class RegistrySource:
    """Asks the registry once, and only about what is unpinned or missing from the cache."""

    def __init__(
        self, cache: Cache, url: str, *, token: str | None = None, offline: bool = False
    ) -> None:
        self._cache = cache
        self._url = url
        self._token = token
        self._offline = offline
        self._resolutions = Resolutions(cache, url)

    def fetch(self, refs: Sequence[str]) -> list[Fetched]:
        found = {ref: fetched for ref in refs if (fetched := self._from_cache(ref))}
        if missing := [ref for ref in dict.fromkeys(refs) if ref not in found]:
            if self._offline:
                raise NotFoundError(
                    f"the cache has no intact copy of {', '.join(missing)} from {self._url}",
                    hint="Load it once while online.",
                )
            found |= self._from_registry(missing)
        return [found[ref] for ref in refs]

    def _from_cache(self, ref: str) -> Fetched | None:
        reference = parse_reference(ref)
        version = self._resolutions.recall(reference) if reference.pinned or self._offline else None
        if not version or not (bundle := self._cache.get(version.digest)):
            return None
        fetched = self._read(ref, version, bundle)
        if reference.pinned:
            return fetched
        assumed = f"offline, so using version {version.version}, which it meant last time"
        return replace(fetched, warnings=[assumed, *fetched.warnings])

    def _from_registry(self, refs: Sequence[str]) -> dict[str, Fetched]:
        # A load that the cache can serve should not pay for importing the HTTP library.
        from skillkit.client.registry import RegistryClient

        found = {}
        with RegistryClient(self._url, token=self._token) as client:
            for ref, version in zip(refs, client.resolve(refs), strict=True):
                self._check_pin(ref, version)
                found[ref] = self._obtain(client, ref, version)
                self._resolutions.remember(parse_reference(ref), version)
        return found

    def _obtain(self, client: "RegistryClient", ref: str, version: wire.Version) -> Fetched:
        if cached := self._cache.get(version.digest):
            return self._read(ref, version, cached)
        with client.download(version) as bundle:
            fetched = self._read(ref, version, bundle)
            self._cache.put(bundle)
        return fetched

    def _read(self, ref: str, version: wire.Version, bundle: Bundle) -> Fetched:
        hint = "It was not loaded. Tell whoever runs the registry."
        try:
            skill, warnings = read_leniently(bundle)
        except InvalidSkillError as error:
            raise IntegrityError(f"{ref} from {self._url}: {error.message}", hint=hint) from error
        # Otherwise a registry could pass off any skill, or an older version, as the one asked for.
        if (skill.name, skill.version) != (version.name, version.label):
            raise IntegrityError(
                f"{self._url} lists {ref} as {version.name} {version.label or 'with no label'}, "
                f"but its SKILL.md says {skill.name} {skill.version or 'with no label'}",
                hint=hint,
            )
        return Fetched(
            ref=ref,
            skill=skill,
            digest=version.digest,
            folder=self._cache.folder(version.digest),
            version=version,
            warnings=warnings,
        )

    def _check_pin(self, ref: str, version: wire.Version) -> None:
        reference = parse_reference(ref)
        known = self._resolutions.recall(reference) if reference.pinned else None
        if known and known.digest != version.digest:
            raise IntegrityError(
                f"{ref} was {known.digest}, but {self._url} now says {version.digest}",
                hint="A version never changes. If the skill or the registry was made anew, "
                f"forget the old one by deleting {self._resolutions.file(reference)}",
            )
