"""Warns of what an agent sent that did not reach the model's endpoint, as after an update."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from skillkit.evals.agents.program import Program
from skillkit.sandbox.egress.policy import NetworkRequest
from skillkit.text import listing

_MOST_WARNINGS = 5
_NAME_CHARACTERS = 64


@dataclass
class OmissionWarner:
    """The names come from the sandbox, so the warnings are few and short."""

    program: Program
    on_warning: Callable[[str], None]
    _warned: set[str] = field(default_factory=set)

    def dropped(self, kind: str, names: Sequence[str]) -> None:
        if needed := sorted(name[:_NAME_CHARACTERS] for name in names if self._is_needed(name)):
            self._warn(f"{self.program.name}'s {kind} were not passed on ({listing(needed)})")

    def refused(self, request: NetworkRequest) -> None:
        if self._is_needed(request.path):
            what = f"{self.program.name}'s {request.method} {request.path}"
            self._warn(f"{what} was refused ({request.reason})")

    def _is_needed(self, name: str) -> bool:
        return not any(fnmatchcase(name, each) for each in self.program.dispensable)

    def _warn(self, omission: str) -> None:
        if omission not in self._warned and len(self._warned) < _MOST_WARNINGS:
            self._warned.add(omission)
            self.on_warning(f"{omission}, so it may work differently for your users")
