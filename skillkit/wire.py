"""The registry's API types, shared by the server and the client.

They are OpenAI's Skills API objects with skillkit's fields added. Unknown fields are ignored,
so an older client can talk to a newer registry.
"""

import re
from typing import Annotated, Generic, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from skillkit.bundle.findings import RULES
from skillkit.bundle.names import NAME_RULE, is_skill_name
from skillkit.errors import BlockedError, ConflictError
from skillkit.text import printable

T = TypeVar("T")


def _skill_name(text: str) -> str:
    if not is_skill_name(text):
        raise ValueError(f"a skill's name is {NAME_RULE}")
    return text


# Clients turn these into file names, so a registry's word is never taken for their form.
Name = Annotated[str, Field(pattern=r"^[a-z0-9]+(-[a-z0-9]+)*$", max_length=64)]
SkillName = Annotated[str, AfterValidator(_skill_name)]
Digest = Annotated[str, Field(pattern=r"^sha256:[0-9a-f]{64}$")]
SkillId = Annotated[str, Field(pattern=r"^skill_[0-9A-Za-z]+$")]
VersionNumber = Annotated[str, Field(pattern=r"^[0-9]+$", max_length=10)]
UnixTime = Annotated[int, Field(ge=0, lt=253_402_300_800)]  # Before the year 10000.
MirrorId = Annotated[str, Field(pattern=r"^mirror_[0-9a-f]+$", max_length=64)]
Commit = Annotated[str, Field(pattern=r"^[0-9a-f]{7,64}$")]

MAX_LINE_CHARS = 1024
MAX_NOTES_CHARS = 10_000


def _one_line(text: str) -> str:
    return printable(" ".join(text.split()))[:MAX_LINE_CHARS]


def _notes(text: str) -> str:
    return printable(text).strip()[:MAX_NOTES_CHARS]


def without_credentials(address: str) -> str:
    """Return a repository's address without a password, token or query. SSH's user name stays."""
    scheme, separator, rest = address.strip().partition("://")
    if not separator:  # A path, or git's `user@host:path`.
        return re.sub(r"^[^/@]*:[^/]*@", "", scheme)
    if scheme.lower() == "file":
        return address.strip()
    # A password may hold an unescaped `/`, `?` or `@`, so the host follows the last `@`.
    user = re.match(r"[^/:]*:(?![0-9]*/).*@|[^/]*@", rest)
    keeps_user = user and "ssh" in scheme.lower() and ":" not in user[0]
    place = rest[user.end() :] if user and not keeps_user else rest
    return f"{scheme}://{re.split('[?#]', place)[0]}"


# A publisher's text is made safe as it is read, so that no page or terminal has to remember to.
Line = Annotated[str, Field(max_length=MAX_LINE_CHARS), AfterValidator(_one_line)]
Notes = Annotated[str, Field(max_length=MAX_NOTES_CHARS), AfterValidator(_notes)]
Repository = Annotated[Line, Field(min_length=1), AfterValidator(without_credentials)]


class Wire(BaseModel):
    # Building validators on first use keeps the CLI's start-up short.
    model_config = ConfigDict(defer_build=True)


class Listed(Wire):
    """An item of a page. Its `id` is the cursor for the next page."""

    id: str


class Page(Wire, Generic[T]):
    object: Literal["list"] = "list"
    data: list[T]
    first_id: str | None
    last_id: str | None
    has_more: bool


class Problem(Wire):
    """OpenAI's error object. `hint` is the way out."""

    message: str
    type: str
    param: str | None = None
    code: str | None = None
    hint: str | None = None


class ErrorReply(Wire):
    error: Problem


Review = Literal["pending", "approved", "rejected"]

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
    yanked: str | None = Field(default=None, description="Why ranges skip it, if they do.")
    quarantined: str | None = Field(default=None, description="Why it is blocked, if it is.")
    edit: int = Field(
        default=0,
        description="0 if its label names it. Otherwise it is the nth edit that a mirror took "
        "under a label which still names the first content.",
    )
    origin: Origin | None = None
    notes: Notes | None = Field(default=None, description="The publisher's release notes.")
    deprecation: Deprecation | None = Field(default=None, description="That of its skill.")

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
            raise BlockedError(f"{self.pin} was rejected", hint="Publish a corrected version.")
        return self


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


class Finding(Wire):
    """What the scan or validation found in a version when it was published."""

    rule: str
    severity: str
    file: str
    line: int | None
    message: str
    waived: str | None = Field(default=None, description="The waiver's reason, if it has one.")

    @property
    def by_scan(self) -> bool:
        """Whether it is about safety. The findings of validation are about form."""
        return self.rule not in RULES

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


class PendingVersion(Version):
    """A version in the review queue."""

    findings: list[Finding] | None = Field(default=None, description="An older registry has none.")

    @property
    def scan_findings(self) -> list[Finding]:
        return [each for each in self.findings or () if each.by_scan]


Verdict = Literal["approve", "reject"]

MAX_DECISIONS_PER_REQUEST = 1000


class Decision(Wire):
    """The outcome for one version of a batch, which is its new record or an error."""

    id: str
    version: Version | None = None
    error: Problem | None = None


class Decisions(Wire):
    """The reply to `POST /v1/reviews`, in the order asked."""

    data: list[Decision]


class Waiver(Wire):
    """Sets aside the findings of one scan rule in a mirror's skills."""

    skill: Line = Field(default="*", description="A name, or a pattern with `*`.")
    rule: Line
    file: Line = Field(description="A path in the skill, or a pattern with `*`.")
    reason: Annotated[Line, Field(min_length=1)]


MAX_MIRROR_RULES = 1000


class MirrorSettings(Wire):
    """What a mirror brings in. Its namespace, repository and folder identify it."""

    namespace: Name
    repository: Repository
    folder: Line = Field(default="", description="The part that is mirrored. Empty for all.")
    rev: Line | None = Field(default=None, description="The branch or tag that it follows.")
    exclude: list[Line] = Field(default=[], max_length=MAX_MIRROR_RULES)
    waivers: list[Waiver] = Field(default=[], max_length=MAX_MIRROR_RULES)

    @property
    def key(self) -> tuple[str, str, str]:
        """What two records of one mirror share, however its address ends."""
        repository = self.repository.rstrip("/").removesuffix(".git")
        return self.namespace, repository, self.folder.strip("/")


class Mirror(MirrorSettings, Listed):
    id: MirrorId
    created_at: UnixTime
    commit: Commit | None = Field(default=None, description="That of the last sync.")
    synced_at: UnixTime | None = None


MAX_COLLECTION_MEMBERS = MAX_REFS_PER_REQUEST


class Collection(Listed):
    """A named list of skills. No skill in its namespace has its name."""

    id: str = Field(description="As namespace/name.")
    namespace: Name
    name: Name
    description: Line
    members: list[str] = Field(
        max_length=MAX_COLLECTION_MEMBERS,
        description="Each as namespace/name, with @ and a version or range if it has one.",
    )
    hidden: int = Field(description="The number of further members, which the caller may not read.")
    created_at: UnixTime
    updated_at: UnixTime


class ResolveRequest(Wire):
    refs: list[str] = Field(max_length=MAX_REFS_PER_REQUEST)
    inspect: bool = Field(default=False, description="Also give versions that are not served.")


class Resolution(Wire):
    """The outcome for one reference, which is a version or an error."""

    ref: str
    version: Version | None = None
    error: Problem | None = None


class ResolveReply(Wire):
    """The reply to `POST /v1/resolve`, in the order asked."""

    data: list[Resolution]


Count = Annotated[int, Field(ge=0, le=1_000_000)]
Share = Annotated[float, Field(ge=0, le=1)]
Change = Annotated[float, Field(ge=-1, le=1)]

MAX_EVALUATIONS = 32


def _printable(text: str) -> str:
    # Not a pattern: tools that read the OpenAPI description cannot parse Unicode classes.
    if not text.isprintable():
        raise ValueError("it must be one line of printable characters")
    return text


class Score(Wire):
    """The outcome of one arm of an eval, which is the candidate or the baseline."""

    passes: Count
    trials: Count = Field(description="Those that passed or failed.")
    errors: Count = Field(description="Further trials, which had no outcome.")
    interval: tuple[Share, Share] | None = Field(description="95%, of the pass rate.")

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.passes > self.trials:
            raise ValueError("there are more passes than trials")
        return self

    def __str__(self) -> str:
        return f"{self.passes} of {self.trials}"


class NewEvaluation(Wire):
    """What a publisher says that `skillkit eval` found. The registry cannot check it."""

    digest: Digest = Field(description="Of the content that was evaluated.")
    model: Annotated[str, Field(min_length=1, max_length=200), AfterValidator(_printable)]
    scripted: bool = Field(description="A script stood in for the model.")
    model_graded: bool = Field(description="A model judged some of the checks.")
    started_at: UnixTime
    cases: Count
    candidate: Score
    baseline: Score
    baseline_digest: Digest | None = Field(description="Null if the baseline had no skill.")
    difference_interval: tuple[Change, Change] | None = Field(description="95%.")
    p_value: Share | None
    verdict: Literal["better", "worse", "inconclusive"]

    @property
    def flaw(self) -> str | None:
        """The reason that this result does not meet `require_eval`, or None if it does."""
        if self.scripted:
            return "a script stood in for the model, so it is no evidence"
        if self.candidate.errors or self.baseline.errors:
            return "some trials ended in an error"
        return None if self.candidate.trials else "no trial passed or failed"

    @property
    def against(self) -> str:
        return self.baseline_digest[: len("sha256:") + 12] if self.baseline_digest else "no skill"

    @property
    def finding(self) -> str:
        return (
            f"{self.verdict}: {self.candidate} passed, against {self.baseline} with {self.against}"
        )


class Evaluation(NewEvaluation):
    reported_by: str
    created_at: UnixTime


class Evaluations(Wire):
    """A version's results, newest first."""

    data: list[Evaluation] = Field(max_length=MAX_EVALUATIONS)


def eval_required(subject: str, result: NewEvaluation | None, *, hint: str = "") -> ConflictError:
    """Build the error of a namespace with `require_eval`. `result` is one that does not count."""
    lack = f"this one does not count: {result.flaw}" if result else "it has none"
    return ConflictError(
        f"{subject} needs an eval result to become the default, and {lack}",
        hint=f"Run `skillkit eval PATH` on a real model, then publish with --eval. {hint}".strip(),
    )


MAX_SIGNATURES = 32
MAX_SIGNATURE_LENGTH = 8192  # Room for the largest RSA key.


class NewSignature(Wire):
    signature: str = Field(max_length=MAX_SIGNATURE_LENGTH, description="An armoured SSHSIG.")


class Signature(NewSignature):
    fingerprint: str = Field(description="Of the key, as `ssh-keygen -l` shows it.")
    added_by: str
    created_at: UnixTime


class Signatures(Wire):
    """A version's signatures, oldest first."""

    data: list[Signature] = Field(max_length=MAX_SIGNATURES)


Role = Literal["reader", "publisher", "admin"]

# A registry ignores the fields of an upload that it does not know, so a client has to ask.
Feature = Literal["origins", "restoring"]


class Identity(Wire):
    """The reply to `GET /v1/me`: whose token this is."""

    user: str
    admin: bool
    roles: dict[str, Role] = Field(default={}, description="By namespace, through this token.")
    features: list[str] = Field(default=[], description="Those of `Feature` that the registry has.")


class User(Listed):
    id: str = Field(description="The user's name.")
    admin: bool
    disabled: bool
    created_at: UnixTime


class Token(Listed):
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

    def require_eval_for_default(
        self, name: str, result: NewEvaluation | None, *, first: bool
    ) -> None:
        """Refuse an upload as the default if it lacks an eval result that is required."""
        if self.require_eval and (result is None or result.flaw):
            hint = "A first version is always the default." if first else "Or use --no-default."
            raise eval_required(f"{self.id}/{name}", result, hint=hint)


class Member(Listed):
    id: str = Field(description="The user's name.")
    role: Role


class AuditEntry(Listed):
    created_at: UnixTime
    actor: str
    action: str
    subject: str
    namespace: str | None
    detail: str
