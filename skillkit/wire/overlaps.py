"""The question of which skills already do a job, and its answer."""

from pydantic import Field

from skillkit.wire.base import Line, Name, SkillName, Wire

MAX_OVERLAP_QUERIES = 100


class OverlapQuery(Wire):
    """A skill to compare with the registry's. It need not be published."""

    namespace: Name
    name: SkillName
    description: str = Field(max_length=1024)


class OverlapReply(Wire):
    """The reply to `POST /v1/overlaps`."""

    data: list[list[Line]] = Field(
        description="For each skill in the order asked, the full names of those that do its job."
    )
