"""Skills and their versions, and the replies to publishing and resolving them."""

import re
from typing import Literal, Self

from pydantic import Field

from skillkit.errors import BlockedError
from skillkit.wire.base import (
    Commit,
    Digest,
    Line,
    Listed,
    MirrorId,
    Name,
    Notes,
    Problem,
    Repository,
    SkillId,
    SkillName,
    UnixTime,
    VersionNumber,
    Wire,
)
from skillkit.wire.trust import CiJob

Review = Literal["pending", "approved", "rejected"]
State = Literal["served", "pending", "rejected", "yanked", "quarantined"]

MAX_REFS_PER_REQUEST = 500


class Origin(Wire):
    """Where a version's files came from, as its publisher says. The registry cannot check it."""

    repository: Repository | None = None
    commit: Commit | None = None
    folder: Line = Field(default="", description="From the repository's top, which is empty.")
    license: Line | None = None

    @property
    def link(self) -> str | None:
        """The repository's address, if a page may link to it."""
        is_web = re.fullmatch(r"https?://[^\s/\\]+(/\S*)?", self.repository or "", re.IGNORECASE)
        return self.repository if is_web else None

    @property
    def place(self) -> str:
        """The repository, commit and folder, in the form of a git reference."""
        commit = f"@{self.commit[:12]}" if self.commit else ""
        folder = f"#{self.folder}" if self.folder else ""
        return f"{self.repository or ''}{commit}{folder}"


class Deprecation(Wire):
    """The mark on a skill that should no longer be chosen. Its versions are still served."""

    reason: Line = ""
    successor: Line | None = Field(
        default=None, description="As namespace/name. Null also if the caller may not read it."
    )
    by_mirror: bool = Field(default=False, description="Upstream removed or renamed the skill.")

    def __str__(self) -> str:
        successor = f" in favour of {self.successor}" if self.successor else ""
        return f"deprecated{successor}" + (f": {self.reason}" if self.reason else "")


class Rejection(Wire):
    """Who rejected a version, and why."""

    reviewer: Line
    reason: Line = ""
    created_at: UnixTime

    def __str__(self) -> str:
        return f"rejected by {self.reviewer}" + (f": {self.reason}" if self.reason else "")


class Skill(Listed):
    id: SkillId
    object: Literal["skill"] = "skill"
    namespace: Name
    name: SkillName
    description: str
    created_at: UnixTime
    default_version: VersionNumber
    latest_version: VersionNumber
    deprecation: Deprecation | None = None
    mirror: MirrorId | None = Field(default=None, description="The mirror that keeps it in step.")
    default_state: State | None = Field(default=None, description="An older registry has none.")


class Version(Listed):
    object: Literal["skill.version"] = "skill.version"
    skill_id: SkillId
    version: VersionNumber
    namespace: Name
    name: SkillName
    description: str
    created_at: UnixTime
    label: str | None = Field(default=None, description="The semver label, if it has one.")
    digest: Digest
    size: int = Field(description="Bytes when unpacked.")
    file_count: int
    publisher: str | None = None
    review: Review = Field(default="approved", description="Only an approved version is served.")
    rejection: Rejection | None = Field(default=None, description="Null unless it is rejected.")
    yanked: str | None = Field(default=None, description="Why ranges skip it, if they do.")
    quarantined: str | None = Field(default=None, description="Why it is blocked, if it is.")
    edit: int = Field(
        default=0,
        description="0 if its label names it. Otherwise it is the nth edit that a mirror took "
        "under a label which still names the first content.",
    )
    origin: Origin | None = None
    ci_job: CiJob | None = Field(default=None, description="Set by keyless publishing alone.")
    notes: Notes | None = Field(default=None, description="The publisher's release notes.")
    deprecation: Deprecation | None = Field(default=None, description="That of its skill.")
    report_use: bool = Field(default=False, description="That of its namespace.")

    @property
    def shown_label(self) -> str | None:
        """The label as people should see it, such as `1.2.0` or `1.2.0, edit 2`."""
        return f"{self.label}, edit {self.edit}" if self.edit else self.label

    @property
    def pin(self) -> str:
        return f"{self.namespace}/{self.name}@{self.version}"

    @property
    def served(self) -> bool:
        return self.review == "approved" and self.quarantined is None

    def require_served(self) -> Self:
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
            raise BlockedError(
                f"{self.pin} was {self.rejection or 'rejected'}",
                hint="Publish a corrected version.",
            )
        return self


class Predecessors(Wire):
    """The versions that users had before one. The first is the one to compare it with."""

    data: list[Version] = Field(
        description="After a backport or a rollback, former defaults follow."
    )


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
    restored: bool = Field(default=False, description="Earlier content became the default again.")


class Republication(Wire):
    """What publishing a version's content again would do."""

    restores: bool = Field(description="It would become the default again.")
    needs_publisher: bool = Field(default=False, description="It would, but for the caller's role.")
    is_rollback: bool = Field(default=False, description="The eval gate would not apply.")


class ResolveRequest(Wire):
    refs: list[str] = Field(max_length=MAX_REFS_PER_REQUEST)
    inspect: bool = Field(default=False, description="Also give versions that are not served.")
    browsing: bool = Field(
        default=False, description="The caller only looks, so this does not count as usage."
    )


class Resolution(Wire):
    """The outcome for one reference, which is a version or an error."""

    ref: str
    version: Version | None = None
    error: Problem | None = None


class ResolveReply(Wire):
    """The reply to `POST /v1/resolve`, in the order asked."""

    data: list[Resolution]
