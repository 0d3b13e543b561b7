"""The registry's API types, shared by the server and the client.

They are OpenAI's Skills API objects with skillkit's fields added. Unknown fields are ignored,
so an older client can talk to a newer registry.
"""

from typing import Annotated, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

T = TypeVar("T")

# Clients turn these into file names, so a registry's word is never taken for their form.
Name = Annotated[str, Field(pattern=r"^[a-z0-9]+(-[a-z0-9]+)*$", max_length=64)]
Digest = Annotated[str, Field(pattern=r"^sha256:[0-9a-f]{64}$")]
SkillId = Annotated[str, Field(pattern=r"^skill_[0-9A-Za-z]+$")]
VersionNumber = Annotated[str, Field(pattern=r"^[0-9]+$", max_length=10)]
UnixTime = Annotated[int, Field(ge=0, lt=253_402_300_800)]  # Before the year 10000.

MAX_REFS_PER_REQUEST = 500


class Wire(BaseModel):
    # Building validators on first use keeps the CLI's start-up short.
    model_config = ConfigDict(defer_build=True)


class Skill(Wire):
    id: SkillId
    object: Literal["skill"] = "skill"
    namespace: Name
    name: Name
    description: str
    created_at: UnixTime
    default_version: VersionNumber
    latest_version: VersionNumber


class Version(Wire):
    id: str
    object: Literal["skill.version"] = "skill.version"
    skill_id: SkillId
    version: VersionNumber
    namespace: Name
    name: Name
    description: str
    created_at: UnixTime
    label: str | None = Field(default=None, description="The semver label, if it has one.")
    digest: Digest
    size: int = Field(description="Bytes when unpacked.")
    file_count: int


class DeletedSkill(Wire):
    id: SkillId
    object: Literal["skill.deleted"] = "skill.deleted"
    deleted: bool = True


class DeletedVersion(Wire):
    id: str
    object: Literal["skill.version.deleted"] = "skill.version.deleted"
    deleted: bool = True
    version: VersionNumber


class Page(Wire, Generic[T]):
    object: Literal["list"] = "list"
    data: list[T]
    first_id: str | None
    last_id: str | None
    has_more: bool


class Publication(Wire):
    """The reply to `POST /v1/publish`."""

    skill: Skill
    version: Version
    created: bool = Field(description="False if the skill already had this content.")


class Problem(Wire):
    """OpenAI's error object. `hint` is the way out."""

    message: str
    type: str
    param: str | None = None
    code: str | None = None
    hint: str | None = None


class ErrorReply(Wire):
    error: Problem


class ResolveRequest(Wire):
    refs: list[str] = Field(max_length=MAX_REFS_PER_REQUEST)


class Resolution(Wire):
    """What one reference came to: a version or an error."""

    ref: str
    version: Version | None = None
    error: Problem | None = None


class ResolveReply(Wire):
    """The reply to `POST /v1/resolve`, in the order asked."""

    data: list[Resolution]


class Identity(Wire):
    """The reply to `GET /v1/me`: whose token this is."""

    user: str
    admin: bool
