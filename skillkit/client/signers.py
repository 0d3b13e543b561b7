"""The keys that a project trusts, and the signatures to hold against them."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, Self

from pydantic import ValidationError

from skillkit import wire
from skillkit.bundle.sign import signing_key
from skillkit.client.allowed_signers import Signer, parse_signer
from skillkit.client.cache import Cache
from skillkit.errors import ConfigError, IntegrityError
from skillkit.files import write_atomically

if TYPE_CHECKING:
    from skillkit.client.registry import RegistryClient

LINE_HINT = "A line is a name and a public key, as in: ann@example.com ssh-ed25519 AAAAC3Nz..."


@dataclass(frozen=True)
class Signers:
    allowed: tuple[Signer, ...]

    @classmethod
    def parse(cls, lines: str | Iterable[str], *, source: str = "signers") -> Self:
        """From allowed_signers lines or bare public keys. `source` names them in errors."""
        text = lines if isinstance(lines, str) else "\n".join(each.rstrip() for each in lines)
        allowed = []
        for number, raw in enumerate(text.splitlines(), 1):
            line = raw.removeprefix("\ufeff").strip()
            if line and not line.startswith("#"):
                try:
                    allowed.append(parse_signer(line))
                except (ValueError, OverflowError) as error:
                    raise ConfigError(f"{source}, line {number}: {error}", hint=LINE_HINT) from None
        if not allowed:  # Emptying the list must not switch the check off.
            raise ConfigError(f"{source} lists no key, so no skill is allowed", hint=LINE_HINT)
        return cls(tuple(allowed))

    @classmethod
    def read(cls, path: Path) -> Self:
        """From an allowed_signers or `.pub` file."""
        try:
            return cls.parse(path.read_text(encoding="utf-8"), source=str(path))
        except OSError as error:
            raise ConfigError(
                f"cannot read the signers in {path}: {error.strerror}", hint="Check the path."
            ) from error
        except UnicodeDecodeError as error:
            raise ConfigError(f"{path} is not UTF-8 text", hint="Save it as UTF-8.") from error

    def check(self, full_name: str, digest: str, signatures: Sequence[str]) -> str:
        """The name of an allowed signer of this `namespace/name` and digest."""
        now = datetime.now(UTC)
        faults = []
        for signature in signatures:
            try:
                key = signing_key(signature, full_name, digest)
            except IntegrityError:
                faults.append("has a signature that does not match its name and content")
                continue
            listed = [signer for signer in self.allowed if signer.key == key]
            for signer in listed:
                if not (objection := signer.objection(now)):
                    return signer.name
                faults.append(f"is signed by {signer.name}, {objection}")
            if not listed:
                faults.append(f"is signed by {key.fingerprint}, which is not an allowed signer")
        raise IntegrityError(
            f"{full_name} ({digest}) {'; it '.join(dict.fromkeys(faults)) or 'is not signed'}",
            hint="Only skills signed by a listed signer are allowed. Ask one to check its "
            "files and run: skillkit publish --sign PATH",
        )

    def check_cached(self, full_name: str, digest: str, cache: Cache) -> str | None:
        """`check` with no request. None means that the registry must be asked."""
        try:
            return self.check(full_name, digest, cached_signatures(full_name, digest, cache))
        except IntegrityError:
            return None

    def refuse_unsigned(self, ref: str) -> NoReturn:
        """For a folder, zip or git repository, none of which carries a signature."""
        raise IntegrityError(
            f"{ref} is not from a registry, so it has no signature, and signers are listed",
            hint="Publish it with `skillkit publish --sign`, and use it by its name.",
        )


def signatures_for(
    client: "RegistryClient | None", version: wire.Version, cache: Cache
) -> Sequence[str]:
    """The registry's signatures, unchecked. With no client, those that it last gave."""
    full_name = f"{version.namespace}/{version.name}"
    if client is None:
        return cached_signatures(full_name, version.digest, cache)
    listed = client.signatures(version)
    with suppress(OSError):  # A read-only cache still serves; it only asks more often.
        write_atomically(
            _file(full_name, version.digest, cache),
            listed.model_dump_json().encode(),
            durable=False,
        )
    return [each.signature for each in listed.data]


def cached_signatures(full_name: str, digest: str, cache: Cache) -> Sequence[str]:
    try:
        listed = wire.Signatures.model_validate_json(_file(full_name, digest, cache).read_bytes())
    except (OSError, ValidationError):
        return []
    return [each.signature for each in listed.data]


def _file(full_name: str, digest: str, cache: Cache) -> Path:
    key = hashlib.sha256(f"{full_name}\n{digest}".encode()).hexdigest()
    return cache.root / "signatures" / f"{key}.json"
