"""One line of OpenSSH's allowed_signers format, or of a `.pub` file."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from fnmatch import fnmatchcase

from skillkit.bundle.sign import KEY_TYPES, SSH_NAMESPACE, PublicKey

_WORD = re.compile(r'(?:"[^"]*"|[^\s"])+|"')
_OPTION = re.compile(r'(?:"[^"]*"|[^,])+')
_TIME = re.compile(r"(\d{8}|\d{12}|\d{14})(Z?)", re.IGNORECASE)


@dataclass(frozen=True)
class Signer:
    name: str
    key: PublicKey
    for_skills: bool = True
    """False if the line confines the key to other uses, such as git."""
    valid_after: datetime | None = None
    valid_before: datetime | None = None

    def objection(self, now: datetime) -> str | None:
        """Return why the key does not count. A signature has no time, so `now` decides."""
        if not self.for_skills:
            return f"whose namespaces option leaves out {SSH_NAMESPACE}"
        if self.valid_after and now < self.valid_after:
            return f"whose key is not valid until {self.valid_after:%Y-%m-%d}"
        if self.valid_before and now > self.valid_before:
            return f"whose key expired on {self.valid_before:%Y-%m-%d}"
        return None


def parse_signer(line: str) -> Signer:
    """Parse a line. A `ValueError` never quotes it, as it might be part of a private key."""
    if "PRIVATE KEY" in line:
        raise ValueError("this is a private key; list the public one, from the .pub file")
    words = _WORD.findall(line)
    at = next((i for i, word in enumerate(words[:-1][:3]) if word in KEY_TYPES), None)
    if at is None:
        raise ValueError("it has no Ed25519, ECDSA or RSA public key")
    try:
        key = PublicKey.parse(words[at], words[at + 1])
    except ValueError as error:
        raise ValueError("the key is damaged or cut short") from error
    if at == 0:
        return Signer(" ".join(words[2:]) or key.fingerprint, key)
    if at == 1 and _is_option(words[0]):  # Read as a name, it would lose its restriction.
        raise ValueError("a name must come before the options")
    options = _options(words[1]) if at == 2 else {}
    return Signer(
        words[0].strip('"'),
        key,
        for_skills=_admits_skills(options.get("namespaces", "*")),
        valid_after=_time(options.get("valid-after")),
        valid_before=_time(options.get("valid-before")),
    )


def _is_option(word: str) -> bool:
    return word.lower().startswith(
        ("cert-authority", "namespaces=", "valid-after=", "valid-before=")
    )


def _options(word: str) -> dict[str, str]:
    options: dict[str, str] = {}
    for option in _OPTION.findall(word):
        name, _, value = option.partition("=")
        name = name.lower()
        if name == "cert-authority":
            raise ValueError("certificate authorities are not supported; list each key")
        if name not in ("namespaces", "valid-after", "valid-before") or name in options:
            raise ValueError(
                "between the name and the key, only namespaces, valid-after and valid-before "
                "may stand, once each; quote a name that has spaces"
            )
        options[name] = value.strip('"')
    return options


def _admits_skills(patterns: str) -> bool:
    # OpenSSH's patterns have * and ?, but no character classes.
    matching = [
        pattern
        for pattern in patterns.split(",")
        if fnmatchcase(SSH_NAMESPACE, pattern.removeprefix("!").replace("[", "[[]"))
    ]
    return bool(matching) and not any(pattern.startswith("!") for pattern in matching)


def _time(text: str | None) -> datetime | None:
    if text is None:
        return None
    if not (found := _TIME.fullmatch(text)):
        raise ValueError("a time must be YYYYMMDD[HHMM[SS]], with Z for UTC")
    digits = found[1].ljust(14, "0")
    return datetime.fromisoformat(f"{digits[:8]}T{digits[8:]}{found[2].upper()}").astimezone(UTC)
