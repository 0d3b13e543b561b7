"""Making signatures. ssh-keygen does it, so passphrases, agents and hardware keys all work."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from skillkit.bundle import sign
from skillkit.errors import ConfigError, IntegrityError
from skillkit.files import find_program

KEY_HINT = (
    "Give a private key's file, or the public key of one that ssh-agent holds: "
    "--key ~/.ssh/id_ed25519"
)


def choose_key(given: str | None) -> str:
    """Return `given`, or else git's signing key, as a path or as a public key's text."""
    if given == "":
        raise ConfigError("the signing key's path is empty", hint=KEY_HINT)
    key = given or (_git_setting("gpg.format") == "ssh" and _git_setting("user.signingkey"))
    if not key:
        raise ConfigError(
            "no key to sign with: git has no user.signingkey with gpg.format=ssh", hint=KEY_HINT
        )
    if "PRIVATE KEY" in key:
        raise ConfigError("the signing key must be a file, not a private key's text", hint=KEY_HINT)
    if _literal(key):
        return key
    with suppress(OSError, RuntimeError):  # The latter is for a ~user who does not exist.
        if (path := Path(key).expanduser()).is_file():
            return str(path)
    raise ConfigError(f"the signing key {key} is not a file", hint=KEY_HINT)


def sign_all(key: str, skills: Sequence[tuple[str, str]], *, interactive: bool) -> list[str]:
    """Sign each pair of full name and digest, asking for the passphrase only once."""
    if not skills:
        return []
    with tempfile.TemporaryDirectory(prefix="skillkit-sign-") as scratch:
        key_file = Path(key)
        if public := _literal(key):
            key_file = Path(scratch, "key.pub")
            key_file.write_text(f"{public}\n", encoding="utf-8")
            key_file.chmod(0o600)
        files = [Path(scratch, str(number)) for number in range(len(skills))]
        for file, skill in zip(files, skills, strict=True):
            file.write_bytes(sign.statement(*skill))
        _run_ssh_keygen(key_file, files, interactive=interactive)
        signatures = [file.with_suffix(".sig").read_text(encoding="ascii") for file in files]
    try:  # ssh-keygen also signs with keys that no client accepts, such as short RSA ones.
        for signature, skill in zip(signatures, skills, strict=True):
            sign.signing_key(signature, *skill)
    except IntegrityError as error:
        hint = "Use another key. Make one with: ssh-keygen -t ed25519"
        raise ConfigError(error.message, hint=hint) from error
    return signatures


def _run_ssh_keygen(key_file: Path, files: Sequence[Path], *, interactive: bool) -> None:
    options = ["-q", "-Y", "sign", "-n", sign.SSH_NAMESPACE, "-f", str(key_file)]
    try:
        done = subprocess.run(
            [find_program("ssh-keygen"), *options, *files],
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=None if interactive else subprocess.PIPE,  # It may ask for a touch there.
            start_new_session=not interactive,  # Or it would prompt on /dev/tty.
            env=None if interactive else {"SSH_ASKPASS_REQUIRE": "never"} | os.environ,
            text=True,
            errors="replace",
            check=False,
        )
    except OSError as error:
        raise ConfigError(
            f"cannot run ssh-keygen: {error.strerror}", hint="Install OpenSSH 8.2 or later."
        ) from error
    if done.returncode:
        said = " ".join(word for word in (done.stderr or "").split() if word.strip("@"))
        raise ConfigError(
            f"ssh-keygen could not sign, so nothing was published{': ' if said else ''}{said}",
            hint="Check the key. Without a terminal, one that has a passphrase must be in "
            "ssh-agent: run ssh-add first.",
        )


def _literal(key: str) -> str | None:
    """Return the public key that `key` spells out, with or without git's `key::` prefix."""
    text = key.removeprefix("key::")
    return text if text != key or text.partition(" ")[0] in sign.KEY_TYPES else None


def _git_setting(name: str) -> str:
    try:
        command = [find_program("git"), "config", "--get", name]
        done = subprocess.run(command, capture_output=True, check=False)
    except OSError:
        return ""
    return os.fsdecode(done.stdout).strip()
