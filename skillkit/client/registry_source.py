"""Skills from a registry, by way of the cache."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from skillkit import wire
from skillkit.bundle import Bundle, InvalidSkillError, parse_reference
from skillkit.client.cache import Cache
from skillkit.client.resolutions import Resolutions
from skillkit.client.sources import Fetched, read_leniently
from skillkit.errors import (
    AuthenticationError,
    BlockedError,
    IntegrityError,
    NetworkError,
    NotFoundError,
    RegistryError,
)

if TYPE_CHECKING:
    from skillkit.client.registry import RegistryClient

# With a copy in the cache, a silent registry is not worth a long wait.
CONFIRM_TIMEOUT = 2.0


class RegistrySource:
    """Asks the registry once, and only about what is unpinned, uncached or due for a check."""

    def __init__(
        self, cache: Cache, url: str, *, token: str | None = None, offline: bool = False
    ) -> None:
        self._cache = cache
        self._url = url
        self._token = token
        self._offline = offline
        self._resolutions = Resolutions(cache, url)

    def knows(self, ref: str) -> bool:
        """Whether the cache has a record of what `ref` meant."""
        return self._resolutions.recall(parse_reference(ref)) is not None

    def standing(self, refs: Sequence[str]) -> list[wire.Version | None]:
        """What the registry says of each, served or not; offline, what it last said."""
        references = [parse_reference(ref) for ref in refs]
        if self._offline:
            return [self._resolutions.recall(each) for each in references]
        with self._client() as client:
            versions = client.find(refs)
        for reference, version in zip(references, versions, strict=True):
            known = self._resolutions.recall(reference)
            if version and known and known.digest == version.digest:
                self._resolutions.remember(reference, version)  # A quarantine holds from now on.
        return versions

    def fetch(self, refs: Sequence[str], digests: Mapping[str, str] = {}) -> list[Fetched]:
        """A reference in `digests` must have that one, or nothing is downloaded or remembered."""
        found = {
            ref: fetched
            for ref in refs
            if (fetched := self._from_cache(ref)) and digests.get(ref) in (None, fetched.digest)
        }
        missing = [ref for ref in dict.fromkeys(refs) if ref not in found]
        if missing and self._offline:
            raise NotFoundError(
                f"the cache has no intact copy of {', '.join(missing)} from {self._url}",
                hint="Load it once while online.",
            )
        due = [each for each in found.values() if self._needs_confirming(each)]
        if missing:
            found |= self._from_registry([*missing, *(each.ref for each in due)], digests)
        elif due:
            found |= self._confirm(due)
        for fetched in found.values():
            if fetched.version:
                fetched.version.require_served()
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
        return _warned(fetched, assumed)

    def _needs_confirming(self, fetched: Fetched) -> bool:
        version = fetched.version
        return not self._offline and not (version and self._resolutions.is_confirmed(version))

    def _confirm(self, cached: Sequence[Fetched]) -> dict[str, Fetched]:
        """A refusal stops the load, but an outage does not."""
        try:
            return self._from_registry([each.ref for each in cached], {}, CONFIRM_TIMEOUT)
        except (AuthenticationError, BlockedError, NotFoundError):
            raise
        except (NetworkError, RegistryError):
            unchecked = f"{self._url} did not answer, so the cached copy is used unchecked"
            return {each.ref: _warned(each, unchecked) for each in cached}

    def _client(self, timeout: float | None = None) -> "RegistryClient":
        # A load that the cache can serve should not pay for importing the HTTP library.
        from skillkit.client.registry import RegistryClient

        return RegistryClient(self._url, token=self._token, timeout=timeout)

    def _from_registry(
        self, refs: Sequence[str], digests: Mapping[str, str], timeout: float | None = None
    ) -> dict[str, Fetched]:
        found = {}
        with self._client(timeout) as client:
            answers = dict(zip(refs, client.locate(refs), strict=True))
            for ref, version in answers.items():
                self._check_lock(ref, version, digests.get(ref))
                self._check_pin(ref, version)
                if version.quarantined is not None:  # So that it stays blocked offline too.
                    self._resolutions.remember(parse_reference(ref), version)
            for ref, version in answers.items():
                version.require_served()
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
        if version.yanked is not None:
            warnings.insert(0, f"version {version.version} is yanked: {version.yanked}")
        return Fetched(
            ref=ref,
            skill=skill,
            digest=version.digest,
            folder=self._cache.folder(version.digest),
            version=version,
            warnings=warnings,
        )

    def _check_lock(self, ref: str, version: wire.Version, locked: str | None) -> None:
        if locked not in (None, version.digest):
            raise IntegrityError(
                f"{ref} is locked to {locked}, but {self._url} now says {version.digest}",
                hint="A version never changes, so the lock or the registry was altered. "
                "Check the lock's history, then tell whoever runs the registry.",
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


def _warned(fetched: Fetched, warning: str) -> Fetched:
    return replace(fetched, warnings=[warning, *fetched.warnings])
