"""A typed client for a registry's API. It takes no reply on trust."""

import itertools
import logging
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Self, TypeVar

import httpx
from pydantic import ValidationError

from skillkit import http, wire
from skillkit.bundle import MAX_ARCHIVE_BYTES, Bundle, parse_reference, read_zip, write_zip
from skillkit.client.replies import (
    UnsupportedError,
    answers,
    not_a_registry,
    refusal,
    retry_after,
    unresolved,
)
from skillkit.config import load_settings, registry_url
from skillkit.errors import BundleError, IntegrityError, LimitError

logger = logging.getLogger(__name__)

Reply = TypeVar("Reply", bound=wire.Wire)
Item = TypeVar("Item", bound=wire.Listed)

PAGE_SIZE = 100
# Room for a full batch of resolutions that each have the largest frontmatter allowed.
MAX_REPLY_BYTES = 64_000_000
MAX_RETRIES = 3
MAX_WAIT_SECONDS = 60


class RegistryClient:
    """One registry, over connections that are kept until the `with` block ends."""

    def __init__(
        self,
        url: str,
        *,
        token: str | None = None,
        auth: httpx.Auth | None = None,
        timeout: float | None = None,
    ) -> None:
        """`timeout` is the seconds to wait for a connection, and for each part of a reply.

        A client with one is in a hurry, and so does not wait out a rate limit. `auth` stands in for
        a `token` that has to be renewed.
        """
        self._retries = MAX_RETRIES if timeout is None else 0
        self.url = registry_url(url)
        # Compression is declined, so that a small reply cannot grow past a limit in one chunk.
        headers = {"Accept-Encoding": "identity", **http.bearer(token)}
        self._http = http.client(self.url, headers=headers)
        if auth is not None:
            self._http.auth = auth
        if timeout is not None:
            self._http.timeout = httpx.Timeout(timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def identity(self) -> wire.Identity:
        return self.call(wire.Identity, "GET", "/v1/me")

    def supports(self, feature: wire.Feature) -> bool:
        """Return whether the registry is new enough for `feature`. It is asked once."""
        return feature in self._features

    def require_support_for(self, results: Sequence[wire.NewEvaluation]) -> None:
        """Raise if the registry would drop any of the results, or a field that matters."""
        is_plain = len(results) <= 1 and not any(each.needs_gate_support for each in results)
        if not (is_plain or self.supports("eval-gates")):
            raise UnsupportedError(self.url, "eval results by agent")

    @cached_property
    def _features(self) -> list[str]:
        return self.identity().features

    def skill(self, skill_id: str) -> wire.Skill:
        return self.call(wire.Skill, "GET", f"/v1/skills/{skill_id}")

    def skills(self, namespace: str | None = None) -> Iterator[wire.Skill]:
        """Yield every skill that the token may see, oldest first."""
        return self.pages(wire.Page[wire.Skill], "/v1/skills", namespace=namespace)

    def defaults(self, namespace: str) -> list[wire.Version]:
        """Return the default version of each skill in a namespace, by name, served or not."""
        names = sorted(f"{namespace}/{skill.name}" for skill in self.skills(namespace))
        return [version for version in self.find(names) if version]

    def search(self, query: str, namespace: str | None = None) -> Iterator[wire.Skill]:
        """Yield the skills that match `query`, which is a task or a name, best first."""
        from skillkit.search.ranking import check_length  # Other commands start without it.

        check_length(query)  # A much longer one would not fit in a URL.
        query = query.encode(errors="replace").decode()  # Arguments may have stray bytes.
        return self.pages(wire.Page[wire.Skill], "/v1/search", q=query, namespace=namespace or None)

    def versions(self, skill_id: str) -> Iterator[wire.Version]:
        """Yield every version of a skill, oldest first."""
        return self.pages(wire.Page[wire.Version], f"/v1/skills/{skill_id}/versions")

    def resolve(self, refs: Sequence[str]) -> list[wire.Version]:
        """Return the version that each reference means, and require that all are served."""
        versions = self.locate(refs, browsing=False)
        for version in versions:
            version.require_served()
        return versions

    def locate(self, refs: Sequence[str], *, browsing: bool = True) -> list[wire.Version]:
        """Return each reference's version, served or not. An error names all that have none.

        Unless the caller is only `browsing`, the registry records that they have the versions.
        """
        resolutions = self._resolutions(refs, browsing)
        if failures := [each for each in resolutions if not each.version]:
            raise unresolved(self.url, failures)
        return [each.version for each in resolutions if each.version]

    def find(self, refs: Sequence[str], *, browsing: bool = True) -> list[wire.Version | None]:
        """Return each reference's version, served or not, or None where there is none."""
        return [each.version for each in self._resolutions(refs, browsing)]

    @contextmanager
    def download(self, version: wire.Version) -> Iterator[Bundle]:
        """Yield the version's files, after checking them against its digest.

        Those of a version that is not served are only for its reviewers.
        """
        title = f"{version.pin} from {self.url}"
        hint = "Nothing of it was kept. Try again, then tell whoever runs the registry."
        path = version_path(version, "content" if version.served else "inspect")
        with tempfile.TemporaryFile() as archive:
            with self._request("GET", path, headers={"Accept": "application/binary"}) as response:
                archive.writelines(self._chunks(response, MAX_ARCHIVE_BYTES))
            archive.seek(0)
            try:
                bundle = read_zip(archive)
            except BundleError as error:
                raise IntegrityError(f"{title} is damaged: {error.message}", hint=hint) from error
            if bundle.digest != version.digest:
                raise IntegrityError(
                    f"{title} has the digest {bundle.digest}, not {version.digest}", hint=hint
                )
            yield bundle

    def publish(
        self,
        bundle: Bundle,
        *,
        name: str,
        namespace: str | None = None,
        default: bool | None = None,
        evaluations: Sequence[wire.NewEvaluation] = (),
        origin: wire.Origin | None = None,
        notes: str | None = None,
        mirror: wire.Mirror | None = None,
        take_over: bool = False,
    ) -> wire.Publication:
        """Add a version, and its skill if that is new.

        With `default=None` the skill's default moves to it, unless it is a prerelease. A `mirror`
        may add only to its own skills, unless it is told to `take_over`.
        """
        if (origin or notes) and not self.supports("origins"):
            raise UnsupportedError(self.url, "release notes or origins")
        self.require_support_for(evaluations)
        results = [each.model_dump_json() for each in evaluations]
        options = {
            "namespace": mirror.namespace if mirror else namespace,
            "default": default,
            "evaluation": results[0] if len(results) == 1 else None,  # All that 0.1.0 reads.
            "evaluations": f"[{','.join(results)}]" if len(results) > 1 else None,
            "origin": origin and origin.model_dump_json(),
            "notes": notes or None,
            "mirror": mirror and mirror.id,
            "take_over": take_over or None,
        }
        fields = {key: value for key, value in options.items() if value is not None}
        with tempfile.TemporaryFile() as archive:
            write_zip(bundle, archive, folder=name)
            archive.seek(0)
            files = {"files": (f"{name}.zip", archive, "application/zip")}
            reply = self.call(wire.Publication, "POST", "/v1/publish", data=fields, files=files)
        if reply.version.digest != bundle.digest:
            raise IntegrityError(
                f"{self.url} stored {name} as {reply.version.digest}, not {bundle.digest}",
                hint="Publish again, then tell whoever runs the registry.",
            )
        return reply

    def signatures(self, version: wire.Version) -> wire.Signatures:
        return self.call(wire.Signatures, "GET", version_path(version, "signatures"))

    def add_signature(self, version: wire.Version, signature: str) -> wire.Signature:
        path = version_path(version, "signatures")
        return self.call(wire.Signature, "POST", path, json={"signature": signature})

    def _resolutions(self, refs: Sequence[str], browsing: bool) -> list[wire.Resolution]:
        wanted = [parse_reference(ref) for ref in refs]
        resolutions: list[wire.Resolution] = []
        for start in range(0, len(refs), wire.MAX_REFS_PER_REQUEST):
            batch = wire.ResolveRequest(
                refs=list(refs[start : start + wire.MAX_REFS_PER_REQUEST]),
                inspect=True,
                browsing=browsing,
            )
            reply = self.call(wire.ResolveReply, "POST", "/v1/resolve", json=batch.model_dump())
            if len(reply.data) != len(batch.refs):
                raise not_a_registry(self.url, "it did not answer each reference once")
            resolutions += reply.data
        for ref, reference, resolution in zip(refs, wanted, resolutions, strict=True):
            if (version := resolution.version) and not answers(version, reference):
                raise IntegrityError(
                    f"asked for {ref}, {self.url} answered with {version.namespace}/{version.name}"
                    f"@{version.version} ({version.skill_id})",
                    hint="Nothing was loaded. Tell whoever runs the registry.",
                )
        return resolutions

    def pages(
        self, shape: type[wire.Page[Item]], path: str, **filters: str | None
    ) -> Iterator[Item]:
        query: dict[str, str | int] = {"limit": PAGE_SIZE, "order": "asc"}
        query |= {name: value for name, value in filters.items() if value is not None}
        cursors: set[str] = set()
        while True:
            page = self.call(shape, "GET", path, params=query)
            yield from page.data
            if not (page.has_more and page.data):
                return
            query["after"] = cursor = page.data[-1].id
            if cursor in cursors:
                raise not_a_registry(self.url, "its list goes round in a circle")
            cursors.add(cursor)

    def call(self, shape: type[Reply], method: str, path: str, **request: Any) -> Reply:
        with self._request(method, path, **request) as response:
            body = self._body(response)
        try:
            return shape.model_validate_json(body)
        except ValidationError as error:
            raise not_a_registry(self.url, f"its reply to {path} has another form") from error

    @contextmanager
    def _request(self, method: str, path: str, **request: Any) -> Iterator[httpx.Response]:
        hint = "Check the address, or start a local registry with: skillkit serve"
        for retries in itertools.count():
            with (
                http.reaching(f"the registry at {self.url}", hint=hint),
                self._http.stream(method, path, **request) as response,
            ):
                if response.is_success:
                    yield response
                    return
                wait = retry_after(response)
                if wait is None or wait > MAX_WAIT_SECONDS or retries == self._retries:
                    raise refusal(self.url, response, self._body(response))
            logger.warning("%s is limiting requests; trying again in %d s", self.url, wait)
            time.sleep(wait)

    def _body(self, response: httpx.Response) -> bytes:
        return b"".join(self._chunks(response, MAX_REPLY_BYTES))

    def _chunks(self, response: httpx.Response, limit: int) -> Iterator[bytes]:
        for chunk in response.iter_raw():
            if response.num_bytes_downloaded > limit:
                raise LimitError(
                    f"{self.url} sent a reply past the limit of {limit:,} bytes",
                    hint="Nothing of it was kept. Tell whoever runs the registry.",
                )
            yield chunk


def version_path(version: wire.Version, part: str) -> str:
    return f"/v1/skills/{version.skill_id}/versions/{version.version}/{part}"


def connect(registry: str | None = None, *, timeout: float | None = None) -> RegistryClient:
    """Return a client for `registry`, or else the configured one, with the user's token for it."""
    settings = load_settings(registry=registry)
    token = settings.token_for(settings.registry)
    return client_for(settings.registry, token, chosen=registry, timeout=timeout)


def client_for(
    url: str, token: str | None, *, chosen: str | None = None, timeout: float | None = None
) -> RegistryClient:
    """Return a client that sends `token` or, in a CI job that has none, reads as that job.

    `chosen` is the registry that the user named for this command, if any.
    """
    if token:
        return RegistryClient(url, token=token, timeout=timeout)
    from skillkit.client.keyless import reading_auth  # That module imports this one.

    return RegistryClient(url, auth=reading_auth(url, chosen), timeout=timeout)
