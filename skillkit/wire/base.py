"""What all the types are made of."""

from typing import Annotated, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

T = TypeVar("T")

# Clients turn these into file names, so a registry's word is never taken for their form.
Name = Annotated[str, Field(pattern=r"^[a-z0-9]+(-[a-z0-9]+)*$", max_length=64)]
Digest = Annotated[str, Field(pattern=r"^sha256:[0-9a-f]{64}$")]
SkillId = Annotated[str, Field(pattern=r"^skill_[0-9A-Za-z]+$")]
VersionNumber = Annotated[str, Field(pattern=r"^[0-9]+$", max_length=10)]
UnixTime = Annotated[int, Field(ge=0, lt=253_402_300_800)]  # Before the year 10000.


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
