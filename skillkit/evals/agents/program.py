"""Describes what differs between other vendors' agents. Each has one file that fills this in."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from skillkit.config.endpoints import Api
from skillkit.loader import Skills
from skillkit.model.items import Item


@dataclass(frozen=True, kw_only=True)
class Connection:
    """All that a program is told about its model."""

    url: str
    """This is an address in the sandbox, without the `/v1` that comes before the API's route."""
    key: str
    """This is a placeholder, which is of no use anywhere else."""
    model: str
    reasoning_effort: str | None
    context_window: int | None
    retries: int
    restore_script: str
    """A shell that sources this file gets back the variables that the `Launch` replaced."""


class Launch(NamedTuple):
    """How to start a program that reads its prompt from stdin and prints events as JSON Lines."""

    arguments: Sequence[str]
    environment: Mapping[str, str]


@dataclass(frozen=True)
class Answered:
    """The agent has finished. Without `text`, its answer is the last thing that it said."""

    text: str | None = None


@dataclass(frozen=True)
class Failed:
    reason: str


Reading = Item | Answered | Failed


@dataclass(frozen=True, kw_only=True)
class Program:
    name: str
    """This is both the command on the user's PATH and the value of --agent."""
    package: str
    """This is its npm package."""
    native: str
    """This glob finds, among the packages of its npm scope, the binary that a wrapper starts."""
    helpers: Sequence[str] = ()
    """It needs these programs, which lie beside a binary that was installed with no manifest."""
    api: Api
    headers: Sequence[str] = ()
    """Headers that match these patterns are passed on. Others could steer a gateway."""
    dispensable: Sequence[str] = ()
    """It works as well without the headers, fields and paths that match these patterns."""
    profile: str
    """This is the built-in profile of its vendor."""
    skills_folder: str
    """It discovers skills here, in the sandbox."""
    given_skill: re.Pattern[str]
    """This finds, in a request's JSON, the name of each skill that the program has loaded."""
    own_skills: Callable[[Item, Skills], Sequence[str]] = lambda _call, _given: ()
    """This names the program's built-in skills that a call uses, as opposed to the given ones."""
    launch: Callable[[Connection], Launch]
    read: Callable[[dict[str, Any]], Iterator[Reading]]
    """This reads one event, which is untrusted. It may yield a call more than once."""
