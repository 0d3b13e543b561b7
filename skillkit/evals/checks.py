"""Defines and runs the checks that a case can make, in a trial's container."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from shlex import quote
from typing import Annotated, Any, get_args

import re2
from pydantic import AfterValidator, BaseModel, ConfigDict, Discriminator, Field, Tag

from skillkit.agent.compaction.clipping import clip_text
from skillkit.agent.container import Container
from skillkit.evals.results import CheckResult
from skillkit.model.items import Item

MAX_MATCHED_BYTES = 16 << 20
DETAIL_LENGTH = 400


@dataclass(frozen=True)
class Evidence:
    """What a trial left, once the agent and its jobs have ended."""

    answer: str
    skill_used: bool | None
    """This is None in an arm with no skill."""
    container: Container
    transcript: Sequence[Item]


@dataclass(frozen=True)
class CommandResult:
    exit_code: int | None
    """This is None if the command ran out of time."""
    output: bytes

    @property
    def succeeded(self) -> bool:
        return self.exit_code == 0

    @property
    def text(self) -> str:
        return self.output.decode("utf-8-sig", errors="replace")

    def __str__(self) -> str:
        ending = "It timed out" if self.exit_code is None else f"It exited with {self.exit_code}"
        return f"{ending}. {self.text}".strip()


async def run_command(
    container: Container, command: str, *, seconds: float = 60, keep: int = 4096
) -> CommandResult:
    """Run `command` in the workspace, and keep the last `keep` bytes of its output."""
    process = await container.sandbox.start(command)
    output = bytearray()
    try:
        async with asyncio.timeout(seconds):
            while chunk := await process.read():
                output += chunk.data
                del output[:-keep]
    except TimeoutError:
        return CommandResult(None, bytes(output))
    finally:
        process.kill()
    return CommandResult(process.exit_code, bytes(output))


def _compile(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    return re2.compile(f"(?m){pattern}", options)


def _matches(pattern: str, text: str) -> bool:
    # RE2's $ does not match before \r\n, which Python's csv module writes.
    return bool(_compile(pattern).search(text.replace("\r\n", "\n").encode(errors="replace")))


def _text(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty")
    if "\0" in text or text.encode(errors="replace").decode() != text:
        raise ValueError("it has a NUL or half of a surrogate pair")
    return text


def _pattern(pattern: str) -> str:
    if "\b" in pattern:
        raise ValueError(r"in double quotes, \b is a backspace; use single quotes")
    try:
        _compile(pattern)
    except re2.error as failure:
        cause = failure.args[0].decode(errors="replace").replace("(?m)", "", 1)
        raise ValueError(f"RE2 cannot read the pattern: {cause}") from failure
    return pattern


def _relative_path(text: str) -> str:
    path = PurePosixPath(text.strip().replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or not path.parts:
        raise ValueError(f"{text!r} must be a relative path with no '..', such as out/report.txt")
    return str(path)


Text = Annotated[str, AfterValidator(_text)]
Pattern = Annotated[Text, AfterValidator(_pattern)]
RelativePath = Annotated[Text, AfterValidator(_relative_path)]


class StrictModel(BaseModel):
    """Data that an author wrote, in which an unknown key is a mistake."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class FileExists(StrictModel):
    file_exists: RelativePath

    async def run(self, evidence: Evidence) -> CheckResult:
        found = await _exists(self.file_exists, evidence)
        return _result(f"{self.file_exists} exists", found, "There is no such file.")


class FileAbsent(StrictModel):
    file_absent: RelativePath

    async def run(self, evidence: Evidence) -> CheckResult:
        found = await _exists(self.file_absent, evidence)
        return _result(f"{self.file_absent} does not exist", not found, "It exists.")


class FilePattern(StrictModel):
    path: RelativePath
    pattern: Pattern


class FileMatches(StrictModel):
    file_matches: FilePattern

    async def run(self, evidence: Evidence) -> CheckResult:
        path, pattern = self.file_matches.path, self.file_matches.pattern
        description = f"{path} matches {pattern}"
        # Read in the sandbox, where a link that the agent made cannot lead to the host's files.
        file = quote(f"./{path}")
        command = f"test -f {file} && head -c {MAX_MATCHED_BYTES + 1} {file}"
        read = await run_command(evidence.container, command, keep=MAX_MATCHED_BYTES + 1)
        if not read.succeeded:
            return _result(description, False, read.text or "There is no such file.")
        if len(read.output) > MAX_MATCHED_BYTES:
            advice = f"The file is over {MAX_MATCHED_BYTES >> 20} MiB. Check it with a command."
            return _result(description, False, advice)
        return _result(description, _matches(pattern, read.text), f"It holds: {read.text}")


class Command(StrictModel):
    command: Text
    timeout: Annotated[float, Field(gt=0, le=3600)] = 60

    async def run(self, evidence: Evidence) -> CheckResult:
        ran = await run_command(evidence.container, self.command, seconds=self.timeout)
        return _result(f"the command passes: {self.command.strip()}", ran.succeeded, str(ran))


class AnswerMatches(StrictModel):
    answer_matches: Pattern

    async def run(self, evidence: Evidence) -> CheckResult:
        found = _matches(self.answer_matches, evidence.answer)
        description = f"the answer matches {self.answer_matches}"
        return _result(description, found, f"The answer was: {evidence.answer}")


class AnswerLacks(StrictModel):
    answer_lacks: Pattern

    async def run(self, evidence: Evidence) -> CheckResult:
        found = _matches(self.answer_lacks, evidence.answer)
        description = f"the answer does not match {self.answer_lacks}"
        return _result(description, not found, f"The answer was: {evidence.answer}")


class SkillUsed(StrictModel):
    skill_used: bool

    async def run(self, evidence: Evidence) -> CheckResult:
        return CheckResult(
            description="the skill is used" if self.skill_used else "the skill is not used",
            passed=evidence.skill_used == self.skill_used,
            about_triggering=True,
        )


class Expectation(StrictModel):
    """A sentence for a model to judge. A case's sentences are graded together."""

    expect: Text


_AnyCheck = (
    Annotated[FileExists, Tag("file_exists")]
    | Annotated[FileAbsent, Tag("file_absent")]
    | Annotated[FileMatches, Tag("file_matches")]
    | Annotated[Command, Tag("command")]
    | Annotated[AnswerMatches, Tag("answer_matches")]
    | Annotated[AnswerLacks, Tag("answer_lacks")]
    | Annotated[SkillUsed, Tag("skill_used")]
    | Annotated[Expectation, Tag("expect")]
)
KINDS = [mark.tag for _, mark in map(get_args, get_args(_AnyCheck))]
_NO_KIND = f"start each check with '- ' and exactly one of {', '.join(KINDS)}"


def _kind(check: object) -> str | None:
    keys = vars(check) if isinstance(check, StrictModel) else check
    kinds = [kind for kind in KINDS if kind in keys] if isinstance(keys, dict) else []
    return kinds[0] if len(kinds) == 1 else None


Check = Annotated[
    _AnyCheck, Discriminator(_kind, custom_error_type="no_kind", custom_error_message=_NO_KIND)
]


async def _exists(path: str, evidence: Evidence) -> bool:
    return (await run_command(evidence.container, f"test -e {quote(f'./{path}')}")).succeeded


def _result(description: str, passed: bool, why_not: str) -> CheckResult:
    detail = "" if passed else clip_text(why_not.strip(), DETAIL_LENGTH)
    return CheckResult(description=description, passed=passed, detail=detail)
