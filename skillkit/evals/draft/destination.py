"""Chooses where a draft goes, and saves it whole or not at all, over nothing of the author's."""

import itertools
import os
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Self

from skillkit.bundle.files.unpacked import unpack
from skillkit.evals.cases import CASES_FILES
from skillkit.evals.draft.reply import Draft
from skillkit.evals.formats import CasesError
from skillkit.evals.isolation import EVALS_FOLDER
from skillkit.files import atomic_file, draft_of, read_text, remove


@dataclass(frozen=True)
class Destination:
    skill: Path
    cases_file: Path
    inputs_folder: str
    """A folder that does not exist yet, relative to `skill`."""

    @classmethod
    def choose(cls, skill: Path, cases_file: Path | None) -> Self:
        """Return the place for a draft, or raise if there are cases that it would replace."""
        evals = skill / EVALS_FOLDER
        if evals.is_symlink() or evals.is_file():
            raise CasesError(f"{evals} is a link or a file", hint="Make it an ordinary folder.")
        if cases_file and cases_file.suffix.lower() not in (".yaml", ".yml"):
            raise CasesError("a draft is YAML", hint=f"Name it {cases_file.with_suffix('.yaml')}")
        for path in [cases_file] if cases_file else [skill / name for name in CASES_FILES]:
            if os.path.lexists(path) and not _is_placeholder(path):
                raise CasesError(
                    f"{path} exists, and a draft never replaces cases",
                    hint=f"To draft more, name a new file: --cases {evals / 'more.yaml'}",
                )
        names = itertools.chain(["inputs"], (f"inputs-{n}" for n in itertools.count(2)))
        free = next(name for name in names if not os.path.lexists(evals / name))
        return cls(skill, cases_file or skill / CASES_FILES[0], f"{EVALS_FOLDER}/{free}")

    def save(self, draft: Draft) -> None:
        inputs, made_inputs = self.skill / self.inputs_folder, False
        try:
            # The cases file appears last, and only if the author has not written one meanwhile.
            is_new = not _is_placeholder(self.cases_file)
            with atomic_file(self.cases_file, exclusive=is_new) as file:
                file.write(draft.text.encode())
                if draft.inputs.files:
                    with draft_of(inputs) as folder:
                        unpack(draft.inputs, folder)
                    made_inputs = True
        except BaseException as failure:
            if made_inputs:
                remove(inputs)
            if isinstance(failure, OSError):
                raise CasesError(
                    f"cannot write {self.cases_file} and its inputs: {failure.strerror}",
                    hint="Check that the place is free and writable.",
                ) from failure
            raise


def _is_placeholder(path: Path) -> bool:
    """Return whether `path` is the example case of `skillkit new`, with no edit."""
    placeholder = (files("skillkit.bundle") / "template/cases.yaml.in").read_text("utf-8")
    return path.is_file() and not path.is_symlink() and read_text(path) == placeholder
