"""The keys that a project trusts, and the check of signatures against them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NoReturn, Self

from skillkit.bundle.sign import signing_key
from skillkit.errors import ConfigError, IntegrityError
from skillkit.sources.signing.allowed_signers import Signer, parse_signer

LINE_HINT = "A line is a name and a public key, as in: ann@example.com ssh-ed25519 AAAAC3Nz..."


@dataclass(frozen=True)
class Signers:
    allowed: tuple[Signer, ...]

    @classmethod
    def parse(cls, lines: str | Iterable[str], *, source: str = "signers") -> Self:
        """Parse allowed_signers lines or bare public keys. `source` names them in errors."""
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
        """Read an allowed_signers or `.pub` file."""
        try:
            return cls.parse(path.read_text(encoding="utf-8"), source=str(path))
        except OSError as error:
            raise ConfigError(
                f"cannot read the signers in {path}: {error.strerror}", hint="Check the path."
            ) from error
        except UnicodeDecodeError as error:
            raise ConfigError(f"{path} is not UTF-8 text", hint="Save it as UTF-8.") from error

    def check(self, full_name: str, digest: str, signatures: Sequence[str]) -> str:
        """Return the name of an allowed signer of this `namespace/name` and digest."""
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

    def refuse_unsigned(self, ref: str) -> NoReturn:
        """Refuse a skill whose source carries no signatures."""
        raise IntegrityError(
            f"{ref} is not from a registry, so it has no signature, and signers are listed",
            hint="Publish it with `skillkit publish --sign`, and use it by its name.",
        )
