"""Sends each reference or pin to its source, under one set of rules on registries and signers."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from skillkit.bundle import parse_reference
from skillkit.client.cache import Cache
from skillkit.client.demands import Candidate, Wanted
from skillkit.client.git.ref import GitRef, is_git
from skillkit.client.git.source import GitSource
from skillkit.client.pinned import Pinned
from skillkit.client.sources import Fetched, LocalSource, is_path, read_cached
from skillkit.config import Settings, load_settings, registry_url
from skillkit.errors import BadReferenceError, BlockedError, IntegrityError

if TYPE_CHECKING:  # Folders and git need none of these, which are slow to import.
    from skillkit import wire
    from skillkit.client.registry import RegistryClient
    from skillkit.client.registry_source import RegistrySource
    from skillkit.client.signers import Signers


class Fetcher:
    """Lasts for one operation, in which no folder or repository is read twice."""

    def __init__(
        self,
        *,
        registry_for: Callable[[str], str],
        base: Path,
        offline: bool = False,
        signers: Signers | None = None,
        token: str | None = None,
        registry: str | None = None,
    ) -> None:
        """`registry_for(namespace)` is the one registry in which a name may resolve.

        `token`, or the environment's, goes only to `registry`, or else to the user's default one:
        never to a registry that only a project's files name. Relative paths start at `base`.
        """
        self._registry_for = registry_for
        self._offline = offline
        self._signers = signers
        self._overrides = {"registry": registry, "token": token}
        self._cache = Cache()
        self._local = LocalSource(self._cache, base)
        self._git = GitSource(self._cache, offline=offline)
        self._read: dict[str, list[Candidate]] = {}

    def rerouted(self, registry_for: Callable[[str], str]) -> Fetcher:
        """One with other registries, which keeps what this one has read."""
        other = copy.copy(self)
        other._registry_for = registry_for
        return other

    def registry_for(self, namespace: str) -> str:
        return registry_url(self._registry_for(namespace))

    def registry_of(self, wanted: Wanted) -> str:
        if wanted.registry:
            return registry_url(wanted.registry)
        return self.registry_for(parse_reference(wanted.ref).namespace)

    def fetch(self, wanted: Sequence[Wanted]) -> dict[Wanted, list[Candidate]]:
        """What each means now; a repository may hold many skills. Signatures are not checked."""
        found: dict[Wanted, list[Candidate]] = {}
        by_registry: dict[str, list[Wanted]] = defaultdict(list)
        for each in wanted:
            if kind_of(each.ref) == "registry":
                by_registry[self.registry_of(each)].append(each)
            else:
                found[each] = self.unpublished(each.ref)
        for url, group in by_registry.items():
            results = self._source(url).fetch([each.ref for each in group])
            for each, fetched in zip(group, results, strict=True):
                version = _version_of(fetched)
                if not each.registry:
                    self._require_home(version, url)
                found[each] = [Candidate(pin_of(version, url), fetched)]
        return found

    def unpublished(self, ref: str) -> list[Candidate]:
        """The skills at a path or in a repository."""
        if ref not in self._read:
            self._read[ref] = self._from_git(ref) if is_git(ref) else [self._from_path(ref)]
        return self._read[ref]

    def fetch_pinned(self, pins: Sequence[Pinned]) -> list[Fetched]:
        """Exactly these digests, in order, from the cache or else their sources; or an error."""
        candidates = self.restore(pins)
        self.check_signatures(candidates)
        return [each.fetched for each in candidates]

    def restore(self, pins: Sequence[Pinned]) -> list[Candidate]:
        """`fetch_pinned`, for a caller that checks signatures once it has chosen."""
        found: dict[Pinned, Fetched] = {}
        for pin in pins:
            if pin.kind != "registry":
                self._refuse_if_signers(pin.source)
                found[pin] = self._git.fetch_pinned(pin) if pin.kind == "git" else self._copy(pin)
        for url, group in _by_registry(pins).items():
            digests = {_exact(pin): pin.digest for pin in group}
            try:
                results = self._source(url).fetch([_exact(pin) for pin in group], digests)
            except BlockedError as error:
                error.hint = self._way_out_of_quarantine(url, group) or error.hint
                raise
            found |= zip(group, results, strict=True)
        for pin, fetched in found.items():
            if (fetched.skill.name, fetched.digest) != (pin.name, pin.digest):
                raise IntegrityError(
                    f"{pin.name} is locked to {pin.digest}, but {pin.source} has "
                    f"{fetched.skill.name} with the digest {fetched.digest}",
                    hint=f"Put the content back, or accept the change: skillkit update {pin.name}",
                )
        return [Candidate(pin, found[pin]) for pin in pins]

    def check_signatures(self, candidates: Iterable[Candidate]) -> None:
        """Signatures in the cache are held against today's signers, and spare a request."""
        if not self._signers:
            return
        from skillkit.client.signers import signatures_for

        for each in candidates:
            pin = each.pinned
            if pin.kind != "registry":
                self._signers.refuse_unsigned(pin.source)
            if self._signers.check_cached(pin.within, pin.digest, self._cache):
                continue
            version = _version_of(each.fetched)
            if self._offline:
                signatures = signatures_for(None, version, self._cache)
            else:
                with self._client(pin.source) as client:
                    signatures = signatures_for(client, version, self._cache)
            self._signers.check(pin.within, pin.digest, signatures)

    def standing(self, pins: Sequence[Pinned]) -> list[wire.Version | None]:
        """How each stands in its registry now, or offline at last word. None if it is in none."""
        found: dict[Pinned, wire.Version | None] = {}
        for url, group in _by_registry(pins).items():
            versions = self._source(url).standing([_exact(pin) for pin in group])
            found |= zip(group, versions, strict=True)
        return [found.get(pin) for pin in pins]

    def versions(self, candidate: Candidate) -> list[wire.Version]:
        """Every version of a published skill. Offline, none is known."""
        if self._offline:
            return []
        with self._client(candidate.pinned.source) as client:
            return list(client.versions(_version_of(candidate.fetched).skill_id))

    def _way_out_of_quarantine(self, url: str, pins: Sequence[Pinned]) -> str | None:
        last_word = self._source(url, offline=True).standing(list(map(_exact, pins)))
        names = " ".join(each.name for each in last_word if each and each.quarantined is not None)
        if not names:
            return None
        return f"Run `skillkit update {names}` for another version, or `skillkit remove {names}`."

    def _from_git(self, ref: str) -> list[Candidate]:
        self._refuse_if_signers(GitRef.parse(ref).url)
        return [
            Candidate(replace(pin, label=fetched.skill.version), fetched)
            for pin, fetched in self._git.resolve(ref)
        ]

    def _from_path(self, ref: str) -> Candidate:
        self._refuse_if_signers(ref)
        fetched = self._local.snapshot(ref)
        skill = fetched.skill
        pin = Pinned(
            name=skill.name, digest=fetched.digest, kind="path", source=ref, label=skill.version
        )
        return Candidate(pin, fetched)

    def _copy(self, pin: Pinned) -> Fetched:
        cached = read_cached(self._cache, pin.digest, pin.name)
        return replace(cached, ref=pin.source) if cached else self._local.snapshot(pin.source)

    def _refuse_if_signers(self, source: str) -> None:
        if self._signers:
            self._signers.refuse_unsigned(source)

    def _require_home(self, version: wire.Version, url: str) -> None:
        """An ID does not show its namespace, which may belong to another registry."""
        if (home := self.registry_for(version.namespace)) != url:
            raise BadReferenceError(
                f"{version.skill_id} is {version.pin} in {url}, "
                f"but {version.namespace} is configured to come from {home}",
                hint=f"Ask for it by name: {version.namespace}/{version.name}",
            )

    @cached_property
    def _settings(self) -> Settings:
        return load_settings(**self._overrides)

    def _source(self, url: str, *, offline: bool = False) -> RegistrySource:
        from skillkit.client.registry_source import RegistrySource

        token = self._settings.token_for(url)
        return RegistrySource(self._cache, url, token=token, offline=offline or self._offline)

    def _client(self, url: str) -> RegistryClient:
        from skillkit.client.registry import RegistryClient

        return RegistryClient(url, token=self._settings.token_for(url))


def kind_of(ref: str) -> Literal["registry", "git", "path"]:
    return "git" if is_git(ref) else "path" if is_path(ref) else "registry"


def pin_of(version: wire.Version, registry: str) -> Pinned:
    return Pinned(
        name=version.name,
        digest=version.digest,
        kind="registry",
        source=registry,
        within=f"{version.namespace}/{version.name}",
        version=version.version,
        label=version.label,
    )


def _exact(pin: Pinned) -> str:
    return f"{pin.within}@{pin.version}"


def _by_registry(pins: Iterable[Pinned]) -> dict[str, list[Pinned]]:
    groups = defaultdict(list)
    for pin in pins:
        if pin.kind == "registry":
            groups[pin.source].append(pin)
    return groups


def _version_of(fetched: Fetched) -> wire.Version:
    assert fetched.version, "what comes from a registry has a version"
    return fetched.version
