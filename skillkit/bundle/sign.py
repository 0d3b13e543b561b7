"""What a skill's signature says, and checking one. The format is SSHSIG, which git uses too."""

import base64
import hashlib
import struct
import textwrap
from dataclasses import dataclass
from typing import Self

from skillkit.errors import IntegrityError

SSH_NAMESPACE = "skillkit"
"""This keeps a signature that was made for git, or anything else, from passing for a skill's."""

_BEGIN, _END = "-----BEGIN SSH SIGNATURE-----", "-----END SSH SIGNATURE-----"
_MAGIC = b"SSHSIG"
_FORMAT_VERSION = (1).to_bytes(4)
_MIN_RSA_BITS = 2048

# Each kind of key, and the hash of each algorithm that it may sign with. SHA-1 is left out.
KEY_TYPES: dict[str, dict[str, str | None]] = {
    "ssh-ed25519": {"ssh-ed25519": None},
    "ssh-rsa": {"rsa-sha2-256": "SHA256", "rsa-sha2-512": "SHA512"},
    "ecdsa-sha2-nistp256": {"ecdsa-sha2-nistp256": "SHA256"},
    "ecdsa-sha2-nistp384": {"ecdsa-sha2-nistp384": "SHA384"},
    "ecdsa-sha2-nistp521": {"ecdsa-sha2-nistp521": "SHA512"},
    "sk-ssh-ed25519@openssh.com": {"sk-ssh-ed25519@openssh.com": None},
    "sk-ecdsa-sha2-nistp256@openssh.com": {"sk-ecdsa-sha2-nistp256@openssh.com": "SHA256"},
}


def statement(full_name: str, digest: str) -> bytes:
    """Return the text to sign. The digest covers SKILL.md, and so the version label in it."""
    return f"skillkit-skill-v1\nname {full_name}\ndigest {digest}\n".encode()


@dataclass(frozen=True)
class PublicKey:
    blob: bytes

    @classmethod
    def parse(cls, kind: str, encoded: str) -> Self:
        """Parse the first two words of a `.pub` file, or raise ValueError."""
        key = cls(base64.b64decode(encoded, validate=True))
        if key.kind != kind or len(_fields(key.blob)) < 2:
            raise ValueError(f"it is not a key of the type {kind}")
        return key

    @property
    def kind(self) -> str:
        return _take(self.blob)[0].decode()

    @property
    def fingerprint(self) -> str:
        """Return the fingerprint as `ssh-keygen -l` shows it."""
        return "SHA256:" + base64.b64encode(hashlib.sha256(self.blob).digest()).decode().rstrip("=")

    def __str__(self) -> str:
        return f"{self.kind} {base64.b64encode(self.blob).decode()}"


def signing_key(signature: str, full_name: str, digest: str) -> PublicKey:
    """Verify `signature` for this name and digest, and return its key, which may be untrusted."""
    try:
        blob, namespace, _, hash_name, proof = _fields(_unarmour(signature))
        if namespace != SSH_NAMESPACE.encode():
            raise ValueError(f"it was not made with -n {SSH_NAMESPACE}")
        if hash_name not in (b"sha256", b"sha512"):
            raise ValueError("its hash is neither SHA-256 nor SHA-512")
        hashed = hashlib.new(hash_name.decode(), statement(full_name, digest)).digest()
        key = PublicKey(blob)
        _verify(key, proof, _MAGIC + _join(namespace, b"", hash_name, hashed))
    except ValueError as error:
        raise IntegrityError(
            f"the signature is not valid for {full_name} {digest}: {error}",
            hint="Sign it with: skillkit publish --sign",
        ) from error
    return key


def normalised(signature: str) -> str:
    """Return a valid signature in the layout that ssh-keygen writes and reads."""
    encoded = base64.b64encode(_MAGIC + _FORMAT_VERSION + _unarmour(signature)).decode()
    return "\n".join([_BEGIN, *textwrap.wrap(encoded, 70), _END, ""])


def _verify(key: PublicKey, proof: bytes, signed: bytes) -> None:
    # Only projects that list signers should pay for this import.
    from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa, utils

    algorithm, rest = _take(proof)
    value, flags_and_counter = _take(rest)
    algorithms = KEY_TYPES.get(key.kind, {})
    if algorithm.decode() not in algorithms:
        raise ValueError("it needs a plain Ed25519, ECDSA or RSA key, and SHA-2")
    if key.kind.startswith("sk-"):  # A hardware key signs in FIDO's form.
        application = hashlib.sha256(_fields(key.blob)[-1]).digest()
        signed = application + flags_and_counter + hashlib.sha256(signed).digest()
    elif flags_and_counter:
        raise ValueError("it has bytes to spare")
    hash_type = getattr(hashes, algorithms[algorithm.decode()] or "SHA512")
    try:
        match public := serialization.load_ssh_public_key(str(key).encode()):
            case ed25519.Ed25519PublicKey():
                public.verify(value, signed)
            case ec.EllipticCurvePublicKey():
                r, s = map(int.from_bytes, _fields(value))
                public.verify(utils.encode_dss_signature(r, s), signed, ec.ECDSA(hash_type()))
            case rsa.RSAPublicKey() if public.key_size >= _MIN_RSA_BITS:
                public.verify(value, signed, padding.PKCS1v15(), hash_type())
            case _:
                raise ValueError(f"its RSA key has fewer than {_MIN_RSA_BITS} bits")
    except InvalidSignature:
        raise ValueError("it was made for other content or another name") from None
    except (UnsupportedAlgorithm, NotImplementedError) as error:
        raise ValueError("its key is of a form that cannot be checked") from error


def _unarmour(signature: str) -> bytes:
    text = signature.strip()
    if not (text.startswith(_BEGIN) and text.endswith(_END)):
        raise ValueError("it is not an SSH signature")
    raw = base64.b64decode("".join(text[len(_BEGIN) : -len(_END)].split()), validate=True)
    if not raw.startswith(_MAGIC + _FORMAT_VERSION):
        raise ValueError("it is not in version 1 of the SSHSIG format")
    return raw.removeprefix(_MAGIC + _FORMAT_VERSION)


def _take(data: bytes) -> tuple[bytes, bytes]:
    """Split off one of SSH's length-prefixed strings."""
    end = 4 + int.from_bytes(data[:4])
    if end > len(data):
        raise ValueError("it is cut short")
    return data[4:end], data[end:]


def _fields(data: bytes) -> list[bytes]:
    fields = []
    while data:
        field, data = _take(data)
        fields.append(field)
    return fields


def _join(*fields: bytes) -> bytes:
    return b"".join(struct.pack(">I", len(field)) + field for field in fields)
