"""HTTP clients with skillkit's defaults, and httpx's errors turned into ours."""

import re
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

import httpx

from skillkit.about import __version__
from skillkit.errors import ConfigError, NetworkError

CONNECT_TIMEOUT = 10.0
LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")

_HOST_WITHOUT_SCHEME = re.compile(r"(localhost|[\w-]+(?:\.[\w-]+)+)(:\d+)?(/[\w./-]*)?")
# OpenSSL's names for failures, which httpx passes on only as text.
_TLS_HINTS = {
    "WRONG_VERSION_NUMBER|RECORD_LAYER_FAILURE": (
        "That port does not speak TLS. Use http://, or the address of a TLS proxy in front of it."
    ),
    "CERTIFICATE_VERIFY_FAILED": (
        "If a private authority signed its certificate, name the authority's file in SSL_CERT_FILE."
    ),
}


def client(
    base_url: str, *, headers: Mapping[str, str] | None = None, timeout: float = 60
) -> httpx.Client:
    return httpx.Client(**_options(base_url, headers, timeout))


def async_client(
    base_url: str,
    *,
    headers: Mapping[str, str] | None = None,
    timeout: float = 60,
    max_connections: int | None = 100,
) -> httpx.AsyncClient:
    limits = httpx.Limits(max_connections=max_connections, max_keepalive_connections=20)
    return httpx.AsyncClient(**_options(base_url, headers, timeout), limits=limits)


def bearer(token: str | None) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"} if token else {}


def parse_url(text: str) -> httpx.URL:
    example = "http://localhost:8080"
    if bare := _HOST_WITHOUT_SCHEME.fullmatch(text):
        example = f"{'http' if bare[1] in LOOPBACK_HOSTS else 'https'}://{text}"
    problem = ConfigError(f"{text!r} is not a web address", hint=f"Write it like {example}")
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL as error:
        raise problem from error
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        raise problem
    return url


def shown(url: httpx.URL) -> str:
    """Return `url` for a message, without the parts that may hold a secret."""
    return str(url.copy_with(userinfo=b"", query=None)).rstrip("/")


@contextmanager
def reaching(server: str, *, hint: str) -> Iterator[None]:
    """Report a failed or broken connection to `server` as a `NetworkError`."""
    try:
        yield
    except (httpx.RequestError, httpx.InvalidURL, UnicodeError) as error:
        # The last two are for a redirect to something that is no URL, and a host like a..b.
        cause = str(error) or type(error).__name__
        hint = next((each for name, each in _TLS_HINTS.items() if re.search(name, cause)), hint)
        raise NetworkError(f"cannot reach {server}: {cause}", hint=hint) from error


def _options(base_url: str, headers: Mapping[str, str] | None, timeout: float) -> dict[str, Any]:
    url = parse_url(base_url)
    for name, value in (headers or {}).items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
            raise ConfigError(
                f"{name!r} cannot be the name of a header", hint="Write it like X-Team-Id."
            )
        # Checked here because the HTTP library's own error would quote the secret.
        if not (value.isascii() and value.isprintable()) or value != value.strip():
            raise ConfigError(
                f"the {name} header holds a character that HTTP cannot carry",
                hint="Copy the token or key again, without spaces or line breaks.",
            )
    return {
        "base_url": url,
        "headers": {"User-Agent": f"skillkit/{__version__}", **(headers or {})},
        "timeout": httpx.Timeout(timeout, connect=CONNECT_TIMEOUT),
        "verify": _tls_context(url.scheme == "https"),
        # A proxy named in the environment cannot reach this machine's loopback.
        "trust_env": url.host not in LOOPBACK_HOSTS,
    }


@cache
def _tls_context(with_authorities: bool) -> ssl.SSLContext:
    # Loading the authorities is slow and plain HTTP needs none. An empty context trusts nobody.
    if with_authorities:
        try:
            return httpx.create_ssl_context()
        except OSError as error:
            raise ConfigError(
                f"cannot load the trusted certificates: {error.strerror or error}",
                hint="Correct or unset SSL_CERT_FILE and SSL_CERT_DIR.",
            ) from error
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
