"""Who fetched and used which version, and how much."""

from typing import Literal, get_args

from pydantic import Field

from skillkit.wire.base import Line, Listed, Name, SkillName, UnixTime, VersionNumber, Wire
from skillkit.wire.skills import State

Download = Literal["api", "index", "git", "page"]
"""The ways in which a version's files are downloaded."""
Reporter = Literal["run", "gateway", "hook"]
"""What can report that an agent used a version."""
Way = Literal[Download, "resolve", "poll", "view", Reporter]
"""After a `resolve` or a `poll`, a cache or a clone may have the files. A `view` shows them."""

DOWNLOADS: tuple[Way, ...] = get_args(Download)
REPORTERS: tuple[Way, ...] = get_args(Reporter)

DEFAULT_DAYS = 30
MAX_DAYS = 365
MAX_USES_PER_REPORT = 100

PINS_FILE = "skillkit-pins.json"
"""In each plugin of a git remote, this maps a skill's folder to its `namespace/name@N`."""


class Counts(Wire):
    downloads: int = 0
    resolves: int = Field(default=0, description="Loads and installs, also those from a cache.")
    uses: int = Field(default=0, description="As reported, if the namespace collects reports.")


class Day(Counts):
    date: str = Field(description="As YYYY-MM-DD, in UTC.")


class VersionUsage(Counts):
    """A version's counts, for as long as they are kept."""

    version: VersionNumber
    label: Line | None
    state: State
    deleted: bool
    users: int = Field(description="How many users had it, without anonymous callers.")


class FetchRecord(Listed):
    """One user's record of one version. All anonymous callers share one."""

    user: str | None = Field(description="Null for anonymous callers.")
    version: VersionNumber
    label: Line | None
    quarantined: bool
    first_at: UnixTime
    last_at: UnixTime
    ways: dict[str, int] = Field(description="How many times, by each of `Way`.")


class Dependent(Wire):
    kind: Literal["skill", "collection"]
    name: str = Field(description="As namespace/name.")
    wants: str = Field(description="The version or range that it asks for.")


class SkillUsage(Wire):
    """The reply to `GET /v1/usage/{namespace}/{name}`."""

    skill: str = Field(description="As namespace/name.")
    report_use: bool = Field(description="Whether its namespace collects reports of use.")
    names_shown: bool = Field(description="False if the caller may see only their own record.")
    retention_days: int
    complete: bool = Field(description="False if the newest counts could not be written yet.")
    recorded_since: UnixTime | None = Field(
        description="When recording began, if a version is older. Earlier fetches are unknown."
    )
    days: list[Day] = Field(description="Oldest first, up to today.")
    versions: list[VersionUsage] = Field(description="The quarantined first, and then the newest.")
    more_versions: int = Field(description="How many were left out of `versions`.")
    dependents: list[Dependent] = Field(description="Only those that the caller may read.")
    more_dependents: int = Field(description="How many were left out of `dependents`.")


class SkillCounts(Counts, Listed):
    """A skill's counts over the days that were asked for."""

    namespace: Name
    name: SkillName
    last_date: str | None = Field(description="The last day with any count, however long ago.")
    report_use: bool = Field(description="Whether its namespace collects reports of use.")
    recorded_since: UnixTime | None = Field(
        description="When recording began, if that was within those days and the skill is older."
    )
    unused: bool = Field(description="Whether all counts are 0, not counting git if `report_use`.")


class UseReport(Wire):
    """Says that an agent has just used these versions. The registry adds the time and the user."""

    refs: list[str] = Field(max_length=MAX_USES_PER_REPORT, description="As namespace/name@N.")
    way: Reporter


class UseReceipt(Wire):
    counted: int = Field(description="Those in a namespace that collects no reports are not.")
