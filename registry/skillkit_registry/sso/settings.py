"""The settings of single sign-on."""

import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from skillkit.errors import ConfigError
from skillkit_registry.issuers import check_url

CALLBACK_PATH = "/ui/sso/callback"
GOOGLE = "accounts.google.com"

_OPEN_TO_ANYONE = (GOOGLE, "gitlab.com")


@dataclass(frozen=True, kw_only=True)
class SignOnSettings:
    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    old_client_secret: str = field(default="", repr=False)
    """This only unseals what was sealed before the secret changed."""
    public_url: str
    """Where browsers reach the registry, with no final slash."""
    scopes: str | None = None
    """With None, the usual scopes are asked for as far as the provider lists them."""
    parameters: str = ""
    """A query string, which adds to or overrides the request that starts a sign-in."""
    groups_claim: str = "groups"
    admin_group: str | None = None
    allow: tuple[tuple[str, str], ...] = ()
    """If any claims and values are given, a person needs one of them to sign in."""
    recheck_seconds: int = 600
    """How long the provider's word on a person holds."""
    grace_seconds: int = 3600
    """How much longer it holds if the provider cannot be asked."""

    def __post_init__(self) -> None:
        check_url(self.issuer)
        check_url(self.public_url, "the registry")
        if not re.fullmatch("[ -~]+", self.client_secret + self.old_client_secret):
            raise ConfigError(
                "the client secret has a character that OAuth does not allow",
                hint="Copy it again. A file must hold only the secret, on one line, in UTF-8.",
            )
        if self.host in _OPEN_TO_ANYONE and not self.allow:
            raise ConfigError(
                f"anyone can have an account at {self.host}, and so could sign in",
                hint="Say who may, such as with --oidc-allow hd=example.com for Google "
                "or --oidc-allow groups=example for GitLab.",
            )

    @property
    def host(self) -> str:
        return urlsplit(self.issuer).hostname or ""

    @property
    def issuer_id(self) -> str:
        """The issuer as it is stored with a subject, where a final slash makes no difference."""
        return self.issuer.removesuffix("/")

    @property
    def redirect_uri(self) -> str:
        return self.public_url + CALLBACK_PATH
