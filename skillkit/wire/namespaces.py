"""Namespaces and their members."""

from collections.abc import Sequence

from pydantic import Field

from skillkit.errors import ConflictError
from skillkit.wire.accounts import Role
from skillkit.wire.base import Listed, Name, UnixTime
from skillkit.wire.evaluations import WHICH_PATH, NewEvaluation, eval_required
from skillkit.wire.gate import EvalGate
from skillkit.wire.skills import Version

GROUP_PREFIX = "group:"
ALL_GROUPS = "*"
"""The name of the group that every user is in."""
EVERYONE = "everyone"
"""What people may type in place of `group:*`."""
MAX_GROUP_CHARS = 256


class Namespace(EvalGate, Listed):
    id: Name = Field(description="The namespace's name.")
    public: bool
    require_review: bool
    require_eval: bool = False
    report_use: bool = Field(default=False, description="Whether agents report its skills' use.")
    created_at: UnixTime
    role: Role | None = Field(default=None, description="The caller's, through this token.")

    @property
    def needs_eval(self) -> bool:
        return self.require_eval or bool(self.gate_summary)

    def default_refusal(
        self,
        version: Version,
        results: Sequence[NewEvaluation],
        default: Version | None,
        *,
        rollback: bool,
    ) -> ConflictError | None:
        """Return why a version with these results, oldest first, may not replace `default`.

        The gate lets a `rollback` through, so that it never keeps a bad default in place.
        """
        attach = f"skillkit publish PATH --namespace {self.id} --eval"
        hint = f"Then attach the results, and try again:\n    {attach}\n  {WHICH_PATH}"
        refusal = None if rollback else self.gate_refusal(version.pin, results, default, hint)
        return refusal or self._lack_of_result(version.pin, results, WHICH_PATH)

    def upload_refusal(
        self, name: str, results: Sequence[NewEvaluation], default: Version | None
    ) -> ConflictError | None:
        """Return why new content may not be published as the default, if it may not."""
        subject = f"{self.id}/{name}"
        hint = "Or use --no-default." if default else "A first version is always the default."
        refusal = self.gate_refusal(subject, results, default, f"Then publish with --eval. {hint}")
        return refusal or self._lack_of_result(subject, results, hint)

    def _lack_of_result(
        self, subject: str, results: Sequence[NewEvaluation], hint: str
    ) -> ConflictError | None:
        if self.require_eval and all(each.flaw for each in results):
            return eval_required(subject, results[-1] if results else None, hint=hint)
        return None


class Member(Listed):
    id: str = Field(description="A user's name, `group:NAME`, or `group:*` for everyone signed in.")
    role: Role
    users: int | None = Field(default=None, description="How many are known to be in the group.")
    disabled: bool = Field(default=False, description="The user is disabled.")

    def __str__(self) -> str:
        return "everyone signed in" if self.id == GROUP_PREFIX + ALL_GROUPS else self.id
