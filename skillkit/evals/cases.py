"""Reads a skill's cases: what the agent is given, and what is checked. See docs/evals.md."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from skillkit.agent.container import Container
from skillkit.evals.checks import Check, SkillUsed, run_command
from skillkit.evals.formats import (
    DRAFT_MARK,
    CaseEntry,
    CasesError,
    CasesFile,
    Input,
    Place,
    TriggerEntry,
)

CASES_FILES = ("evals/cases.yaml", "evals/cases.yml", "evals/evals.json")


@dataclass(frozen=True, kw_only=True)
class Case:
    name: str
    prompt: str
    files: Mapping[str, Path]
    """Each place in the workspace, such as `data/a.csv`, with the regular file to copy there."""
    checks: Sequence[Check]
    fingerprint: str
    """A hash of everything that could change an outcome, the files' content included."""
    env: Mapping[str, str] = field(default_factory=dict)
    setup: str | None = None
    is_request: bool = False
    """The case only tests the description, and an ordinary eval leaves it out."""
    model_written: bool = False
    """A model drafted the case, and the author has not yet marked it as checked."""

    @property
    def should_trigger(self) -> bool | None:
        wishes = (check.skill_used for check in self.checks if isinstance(check, SkillUsed))
        return next(wishes, None)

    def place_files(self, workspace: Path) -> None:
        for place, source in self.files.items():
            target = workspace / place
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
            target.chmod(0o755 if source.stat().st_mode & 0o100 else 0o644)

    async def prepare(self, container: Container) -> None:
        """Apply `env` and run `setup`. Call it with the files in place, before the agent starts."""
        container.sandbox.set_environment(self.env)
        if self.setup and not (ran := await run_command(container, self.setup)).succeeded:
            raise CasesError(
                f"the setup of the case {self.name} failed. {ran}",
                hint="It runs in the workspace, with only the programs that the sandbox has.",
            )


def read_cases(
    skill_folder: Path, cases_file: Path | None = None, *, with_triggers: bool = False
) -> Sequence[Case]:
    """Return the cases in `cases_file`, or else in all of the skill's `CASES_FILES`.

    `with_triggers` adds a case for each request that only tests the description.
    """
    usual = [skill_folder / name for name in CASES_FILES if (skill_folder / name).is_file()]
    paths = [cases_file] if cases_file else usual
    if not paths:
        raise CasesError(
            f"{skill_folder} has no evals/cases.yaml or evals/evals.json",
            hint="Have a model write one with --draft, or name another file with --cases.",
        )
    inputs = _Inputs(skill_folder.resolve(), frozenset(path.resolve() for path in usual + paths))
    cases: dict[str, Case] = {}
    for file in map(CasesFile, paths):
        for place, entry in file.entries():
            if isinstance(entry, TriggerEntry) and not with_triggers:
                continue
            if entry.name in cases:
                file.note((*place, "name"), f"another case is named {entry.name!r}")
            cases[entry.name] = _build(entry, inputs, file, place)
        file.raise_faults()
    if not cases:
        raise CasesError(
            f"{paths[0]} has only requests that test the description",
            hint="Run them with --triggers, or add cases as docs/evals.md shows.",
        )
    return list(cases.values())


@dataclass(frozen=True)
class _Inputs:
    skill: Path
    cases_files: frozenset[Path]

    def expand(self, wanted: Input, prompt: str) -> Iterator[tuple[str, Path]]:
        """Yield the files that `wanted` names, each with its place in the workspace."""
        source = self._inside(self.skill / wanted.source)
        # skill-creator's prompts often name an input by its whole path.
        place = wanted.to or (wanted.source if wanted.source in prompt else None)
        place = place or PurePosixPath(wanted.source).name
        if not source.is_dir():
            yield place, self._file(source)
            return
        for path in sorted(source.rglob("*")):
            if path.is_symlink() or not path.is_dir():
                yield f"{place}/{path.relative_to(source).as_posix()}", self._file(path)

    def _inside(self, path: Path) -> Path:
        real = Path(os.path.realpath(path))
        if not real.is_relative_to(self.skill):
            raise CasesError(f"{path.relative_to(self.skill)} is a link out of the skill's folder")
        return real

    def _file(self, path: Path) -> Path:
        real, shown = self._inside(path), path.relative_to(self.skill)
        if real in self.cases_files:
            raise CasesError(f"{shown} holds the checks, which the agent must not see")
        if not real.is_file():
            raise CasesError(f"there is no file {shown}; paths start at the skill's folder")
        return real


def _build(entry: CaseEntry, inputs: _Inputs, file: CasesFile, place: Place) -> Case:
    files: dict[str, Path] = {}
    contents: dict[str, tuple[str, bool]] = {}
    for index, wanted in enumerate(entry.files):
        at = (*place, "files", index)
        try:
            for target, source in inputs.expand(wanted, entry.prompt):
                if files.setdefault(target, source) != source:
                    file.note(at, f"files: two go to {target}; write one as {{from: A, to: B}}")
                contents[target] = _content_of(source)
        except CasesError as failure:
            file.note(at, f"files: {failure.message}")
        except OSError as failure:
            file.note(at, f"files: cannot read {wanted.source}: {failure.strerror}")
    folders = {str(parent) for target in files for parent in PurePosixPath(target).parents}
    for target in folders & files.keys():
        file.note((*place, "files"), f"files: {target} would be both a file and a folder")
    facts = [entry.model_dump(exclude={"name", "files"}), contents]
    facts += [{DRAFT_MARK: True}] * file.model_written  # A resumed run would keep its old label.
    return Case(
        name=entry.name,
        prompt=entry.prompt,
        files=files,
        checks=entry.checks,
        env=entry.env,
        setup=entry.setup,
        is_request=isinstance(entry, TriggerEntry),
        model_written=file.model_written,
        fingerprint=hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest(),
    )


def _content_of(source: Path) -> tuple[str, bool]:
    with source.open("rb") as data:
        return hashlib.file_digest(data, "sha256").hexdigest(), os.access(source, os.X_OK)
