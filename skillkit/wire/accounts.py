"""Users, tokens, namespaces and the audit log."""

from typing import Literal

from pydantic import Field

from skillkit.wire.base import Listed, Name, UnixTime, Wire
from skillkit.wire.evaluations import NewEvaluation, eval_required

Role = Literal["reader", "publisher", "admin"]


class Identity(Wire):
    """The reply to `GET /v1/me`: whose token this is."""

    user: str
    admin: bool
    roles: dict[str, Role] = Field(default={}, description="By namespace, through this token.")


class User(Listed):
    id: str = Field(description="The user's name.")
    admin: bool
    disabled: bool
    created_at: UnixTime


class Token(Listed):
    id: str
    user: str
    name: str
    role: Role = Field(description="The most that it can do, whatever its user can.")
    namespace: Name | None = Field(description="The only namespace in which it has a role.")
    created_at: UnixTime
    expires_at: UnixTime | None
    revoked_at: UnixTime | None = None


class NewToken(Token):
    secret: str = Field(description="Shown this once.")


class Namespace(Listed):
    id: Name = Field(description="The namespace's name.")
    public: bool
    require_review: bool
    require_eval: bool = False
    created_at: UnixTime
    role: Role | None = Field(default=None, description="The caller's, through this token.")

    def require_fit_default(self, name: str, result: NewEvaluation | None, *, first: bool) -> None:
        """For an upload that is to be its skill's default, as a `first` version always is."""
        if self.require_eval and (result is None or result.flaw):
            hint = "A first version is always the default." if first else "Or use --no-default."
            raise eval_required(f"{self.id}/{name}", result, hint=hint)


class Member(Listed):
    id: str = Field(description="The user's name.")
    role: Role


class AuditEntry(Listed):
    id: str
    created_at: UnixTime
    actor: str
    action: str
    subject: str
    namespace: str | None
    detail: str
