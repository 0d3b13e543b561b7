"""Skills and versions, and the replies that carry them."""

from typing import Literal

from pydantic import Field

from skillkit.errors import BlockedError
from skillkit.wire.base import Digest, Listed, Name, Problem, SkillId, UnixTime, VersionNumber, Wire

Review = Literal["pending", "approved", "rejected"]

MAX_REFS_PER_REQUEST = 500


class Skill(Listed):
    id: SkillId
    object: Literal["skill"] = "skill"
    namespace: Name
    name: Name
    description: str
    created_at: UnixTime
    default_version: VersionNumber
    latest_version: VersionNumber


class Version(Listed):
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
    publisher: str | None = None
    review: Review = Field(default="approved", description="Only an approved version is served.")
    yanked: str | None = Field(default=None, description="Why ranges skip it, if they do.")
    quarantined: str | None = Field(default=None, description="Why it is blocked, if it is.")

    @property
    def pin(self) -> str:
        return f"{self.namespace}/{self.name}@{self.version}"

    @property
    def served(self) -> bool:
        return self.review == "approved" and self.quarantined is None

    def require_served(self) -> None:
        if self.quarantined is not None:
            raise BlockedError(
                f"{self.pin} is quarantined: {self.quarantined}",
                hint=f"Choose another version: skillkit show {self.namespace}/{self.name}",
            )
        if self.review == "pending":
            raise BlockedError(
                f"{self.pin} is waiting for review",
                hint=f"Ask another publisher to run: skillkit review approve {self.pin}",
            )
        if self.review == "rejected":
            raise BlockedError(f"{self.pin} was rejected", hint="Publish a corrected version.")


class DeletedSkill(Wire):
    id: SkillId
    object: Literal["skill.deleted"] = "skill.deleted"
    deleted: bool = True


class DeletedVersion(Wire):
    id: str
    object: Literal["skill.version.deleted"] = "skill.version.deleted"
    deleted: bool = True
    version: VersionNumber


class Publication(Wire):
    """The reply to `POST /v1/publish`."""

    skill: Skill
    version: Version
    created: bool = Field(description="False if the skill already had this content.")


class ResolveRequest(Wire):
    refs: list[str] = Field(max_length=MAX_REFS_PER_REQUEST)
    inspect: bool = Field(default=False, description="Also give versions that are not served.")


class Resolution(Wire):
    """What one reference came to: a version or an error."""

    ref: str
    version: Version | None = None
    error: Problem | None = None


class ResolveReply(Wire):
    """The reply to `POST /v1/resolve`, in the order asked."""

    data: list[Resolution]
