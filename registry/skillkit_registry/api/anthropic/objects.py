"""The objects of Anthropic's Skills API. The `Beta` ones are what its older SDKs expect."""

from datetime import datetime
from typing import Any, Generic, Literal, Self, TypeVar

from pydantic import BaseModel

from skillkit import wire
from skillkit_registry.observability import logs

PREFIX = "/anthropic"

T = TypeVar("T")

_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    409: "conflict_error",
    413: "request_too_large",
    429: "rate_limit_error",
}


class Source(BaseModel):
    type: Literal["custom"] = "custom"


class _Skill(BaseModel):
    id: str
    type: Literal["skill"] = "skill"
    created_at: datetime
    updated_at: datetime

    @classmethod
    def of(cls, skill: wire.Skill, latest_version_id: str, updated_at: int) -> Self:
        """Convert a skill. Each subclass keeps only the fields that it declares."""
        names = {"display_name": skill.name, "display_title": skill.name}
        latest = {"latest_version_id": latest_version_id, "updated_at": updated_at}
        return cls.model_validate(skill.model_dump() | names | latest)


class Skill(_Skill):
    display_name: str
    latest_version_id: str
    source: Source = Source()


class BetaSkill(_Skill):
    display_title: str
    latest_version: str
    source: Literal["custom"] = "custom"


class Version(BaseModel):
    id: str
    type: Literal["skill_version"] = "skill_version"
    skill_id: str
    name: str
    description: str
    created_at: datetime
    version: str
    directory: str

    @classmethod
    def of(cls, version: wire.Version) -> Self:
        return cls.model_validate(version.model_dump() | {"directory": version.name})


class DeletedSkill(BaseModel):
    id: str
    type: Literal["skill_deleted"] = "skill_deleted"
    skill_id: str


class DeletedVersion(BaseModel):
    id: str
    type: Literal["skill_version_deleted"] = "skill_version_deleted"
    skill_version_id: str


class Page(BaseModel, Generic[T]):
    data: list[T]
    has_more: bool = False
    next_page: str | None = None

    @classmethod
    def of(cls, page: wire.Page[Any], data: list[T]) -> Self:
        next_page = page.last_id if page.has_more else None
        return cls(data=data, has_more=page.has_more, next_page=next_page)


class Error(BaseModel):
    type: str
    message: str


class ErrorReply(BaseModel):
    type: Literal["error"] = "error"
    error: Error
    request_id: str | None

    @classmethod
    def of(cls, status: int, problem: wire.Problem) -> Self:
        kind = _ERROR_TYPES.get(status, "api_error" if status >= 500 else "invalid_request_error")
        # There is no field for the hint.
        message = f"{problem.message}\n{problem.hint}"
        return cls(error=Error(type=kind, message=message), request_id=logs.request_id.get())
