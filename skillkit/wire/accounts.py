"""Users, their tokens and the audit log."""

from typing import Literal

from pydantic import Field

from skillkit.wire.base import Listed, Name, UnixTime, Wire

Role = Literal["reader", "uploader", "publisher", "admin"]

TokenKind = Literal["personal", "login", "ci"]
"""A token is made by a person, by signing in through the provider, or for a CI job's identity."""

# A registry ignores the fields of an upload that it does not know, so a client has to ask.
Feature = Literal["origins", "restoring", "eval-gates"]


class Identity(Wire):
    """The reply to `GET /v1/me`: whose token this is."""

    user: str
    admin: bool
    roles: dict[str, Role] = Field(default={}, description="By namespace, through this token.")
    features: list[str] = Field(default=[], description="Those of `Feature` that the registry has.")
    token_kind: TokenKind = "personal"


class User(Listed):
    id: str = Field(description="The user's name.")
    admin: bool
    disabled: bool
    created_at: UnixTime
    admin_by_group: bool = Field(default=False, description="A group makes them an admin too.")
    display_name: str | None = None
    email: str | None = None
    last_seen_at: UnixTime | None = Field(default=None, description="The last use of a token.")


class Token(Listed):
    user: str
    name: str
    role: Role = Field(description="The most that it can do, whatever its user can.")
    namespace: Name | None = Field(description="The only namespace in which it has a role.")
    created_at: UnixTime
    expires_at: UnixTime | None
    revoked_at: UnixTime | None = None
    kind: TokenKind = "personal"
    made_by: str | None = Field(default=None, description="The user who made it.")
    made_with: str | None = Field(default=None, description="The ID of the token that made it.")
    last_used_at: UnixTime | None = None


class NewToken(Token):
    secret: str = Field(description="Shown this once.")
    shortened: bool = Field(
        default=False, description="It ends sooner than asked, with the token that made it."
    )


class SignOn(Wire):
    """Who a user is at the OpenID provider."""

    issuer: str
    subject: str
    confirmed_until: UnixTime = Field(description="After this, the provider must vouch again.")
    renewable: bool = Field(description="Whether it can be asked without a new sign-in.")


class Grant(Wire):
    namespace: Name
    role: Role
    group: str | None = Field(description="None for a role given by name, and `*` for everyone.")


class Profile(User):
    sign_on: SignOn | None
    groups: list[str]
    roles: list[Grant]
    tokens: list[Token] = Field(description="The newest of those that have not ended.")
    more_tokens: bool


class AuditEntry(Listed):
    created_at: UnixTime
    actor: str
    action: str
    subject: str
    namespace: str | None
    detail: str
