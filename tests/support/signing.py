"""SSH keys and signatures for tests."""

import base64
import hashlib
import subprocess
from dataclasses import dataclass
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from skillkit.bundle.sign import statement
from tests.support import needs


def ssh_keygen(*args, stdin=b""):
    command = [needs.program("ssh-keygen"), *map(str, args)]
    return subprocess.run(command, input=stdin, capture_output=True, check=True).stdout.decode()


@dataclass(frozen=True)
class Key:
    path: Path

    @property
    def public(self):
        return self.path.with_suffix(".pub").read_text().strip()

    @property
    def line(self):
        """For an allowed_signers file. The signer is named after the key's file."""
        return f"{self.path.name} {self.public}"

    @property
    def fingerprint(self):
        return ssh_keygen("-l", "-f", self.path.with_suffix(".pub")).split()[1]

    def sign(self, full_name, digest, *options, namespace="skillkit"):
        command = ["-Y", "sign", "-n", namespace, "-f", self.path, *options]
        return ssh_keygen(*command, stdin=statement(full_name, digest))


def make_key(folder, name="ann", *options, kind="ed25519", passphrase=""):
    ssh_keygen("-t", kind, "-N", passphrase, "-C", f"{name}@laptop", "-f", folder / name, *options)
    return Key(folder / name)


def simulated_hardware_signature(full_name, digest):
    """The public key and signature that a new FIDO device would give. It needs no ssh-keygen."""

    def strings(*fields):
        return b"".join(len(field).to_bytes(4) + field for field in fields)

    def sha256(data):
        return hashlib.sha256(data).digest()

    private, kind = Ed25519PrivateKey.generate(), b"sk-ssh-ed25519@openssh.com"
    public = strings(kind, private.public_key().public_bytes_raw(), b"ssh:")
    header, touched_once = strings(b"skillkit", b"", b"sha256"), b"\1\0\0\0\1"
    signed = b"SSHSIG" + header + strings(sha256(statement(full_name, digest)))
    value = private.sign(sha256(b"ssh:") + touched_once + sha256(signed))
    raw = (
        b"SSHSIG\0\0\0\1" + strings(public) + header + strings(strings(kind, value) + touched_once)
    )
    return (
        f"{kind.decode()} {base64.b64encode(public).decode()}",
        "-----BEGIN SSH SIGNATURE-----\n"
        f"{base64.encodebytes(raw).decode()}-----END SSH SIGNATURE-----\n",
    )
