"""The access that a skill asks for in its metadata. Asking grants nothing: the user grants."""

import ipaddress
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from skillkit.bundle.reference import Reference, parse_reference
from skillkit.errors import ConfigError, SkillkitError

NETWORK_KEY = "skillkit-network"
SECRETS_KEY = "skillkit-secrets"
REQUIRES_KEY = "skillkit-requires"

_PATTERN = re.compile(r"(?P<wildcard>\*\.)?(?P<host>\[.*\]|[^:]*)(?::(?P<port>[0-9]{1,5}))?")
_LABEL = re.compile(r"(?!-)[a-z0-9_-]{1,63}(?<!-)")
# Resolvers read a name that ends in a number, such as 127.1 or 0x7f000001, as an address.
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_MAX_HOST_LENGTH = 253
_MAX_PORT = 65_535

_Entry = TypeVar("_Entry")


@dataclass(frozen=True)
class HostPattern:
    """A host, or with `subdomains` every name under it, on one port or on any."""

    host: str
    subdomains: bool = False
    port: int | None = None

    @classmethod
    def parse(cls, text: str) -> "HostPattern":
        """Read `example.com`, `*.example.com`, `10.0.0.1` or `[::1]`, with an optional `:port`."""
        if (match := _PATTERN.fullmatch(text)) and (host := normalise_host(match["host"])):
            subdomains, port = bool(match["wildcard"]), match["port"]
            if not (subdomains and _address(host)) and (not port or 0 < int(port) <= _MAX_PORT):
                return cls(host, subdomains, int(port) if port else None)
        raise ConfigError(
            f"{text!r} is not a host",
            hint="Write it like api.example.com, *.example.com or example.com:8443.",
        )

    def matches(self, host: str, port: int) -> bool:
        name = normalise_host(host)
        if name is None or self.port not in (None, port):
            return False
        return name.endswith(f".{self.host}") if self.subdomains else name == self.host

    def __str__(self) -> str:
        port = f":{self.port}" if self.port else ""
        return f"{'*.' if self.subdomains else ''}{self.host}{port}"


@dataclass(frozen=True)
class SecretRequest:
    """A request for the variable `name`, whose value may go only to the host pattern `domain`."""

    name: str
    domain: str

    @classmethod
    def parse(cls, text: str) -> "SecretRequest":
        name, at, domain = text.partition("@")
        if not at or not _VARIABLE.fullmatch(name):
            # Not quoted: someone may have written the secret's value here.
            raise ConfigError(
                "an entry is not of the form NAME@DOMAIN",
                hint="Write it like API_TOKEN@api.example.com.",
            )
        return cls(name, str(HostPattern.parse(domain)))

    def __str__(self) -> str:
        return f"{self.name}@{self.domain}"


@dataclass(frozen=True)
class Access:
    """What a skill asks for, in order and without repeats. Malformed entries go to `problems`."""

    network: tuple[str, ...] = ()
    secrets: tuple[SecretRequest, ...] = ()
    requires: tuple[Reference, ...] = ()
    problems: tuple[tuple[str, SkillkitError], ...] = ()  # Each is a key and what is wrong in it.


def read_access(metadata: Mapping[str, str]) -> Access:
    problems = []

    def entries(key: str, parse: Callable[[str], _Entry]) -> tuple[_Entry, ...]:
        parsed = []
        for word in metadata.get(key, "").replace(",", " ").split():
            try:
                parsed.append(parse(word))
            except SkillkitError as failure:
                problems.append((key, failure))
        return tuple(dict.fromkeys(parsed))

    network = tuple(map(str, entries(NETWORK_KEY, HostPattern.parse)))
    secrets = entries(SECRETS_KEY, SecretRequest.parse)
    requires = entries(REQUIRES_KEY, parse_reference)
    return Access(network, secrets, requires, tuple(problems))


def normalise_host(host: str) -> str | None:
    """Return a valid host in lower-case ASCII, with no final dot and IPv6 in brackets, or None."""
    if not host.isascii():
        import idna

        try:
            host = idna.encode(host, uts46=True).decode()
        except UnicodeError:
            return None
    name = host.lower().removesuffix(".")
    if address := _address(name):
        return address
    labels = name.split(".")
    is_name = all(map(_LABEL.fullmatch, labels)) and not _NUMBER.fullmatch(labels[-1])
    return name if is_name and len(name) <= _MAX_HOST_LENGTH else None


def _address(host: str) -> str | None:
    if "%" in host:  # An IPv6 zone is free text.
        return None
    try:
        if ":" not in host:
            return str(ipaddress.IPv4Address(host))
        bracketed = host.startswith("[") and host.endswith("]")
        return f"[{ipaddress.IPv6Address(host[1:-1] if bracketed else host)}]"
    except ValueError:
        return None
