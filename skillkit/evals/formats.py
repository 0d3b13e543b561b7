"""Parses the formats of a cases file, and finds the line of each fault in one."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

import yaml
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)

from skillkit.errors import SkillkitError
from skillkit.evals.checks import Check, Expectation, RelativePath, SkillUsed, StrictModel, Text

MAX_BYTES = 256 << 10
MAX_VALUES = 100_000
DRAFT_MARK = "written_by_model"
"""The key that names the model which drafted a file. Its author deletes it after checking."""
Place = tuple[str | int, ...]
Parsed = TypeVar("Parsed", bound=BaseModel)
_PLAIN_WORDS = {
    "missing": "it is missing",
    "extra_forbidden": "there is no such key",
    "model_type": "write it as keys and values",
    "dict_type": "write it as keys and values",
    "list_type": "write it as a list",
    "too_short": "the list is empty",
    "string_type": "write it as text, in quotes if it starts with [ or {",
    "string_pattern_mismatch": "use letters, digits and _ in a variable's name",
    "bool_parsing": "write true or false",
}


class CasesError(SkillkitError):
    """A skill's cases cannot be found or understood."""


class FormatError(CasesError):
    """A cases file has `faults`, each of which is a line's number and a message."""

    def __init__(self, path: Path, faults: Sequence[tuple[int, str]]) -> None:
        lines = (f"{path}:{line}: {message}" for line, message in faults)
        super().__init__("\n".join(lines), hint="The format is in docs/evals.md.")
        self.faults = faults


def _listed(value: object) -> object:
    """Take one value as a list of one, and a key with nothing after it as an empty list."""
    if not value:
        return []
    return value if isinstance(value, list) else [value]


class Input(StrictModel):
    source: RelativePath = Field(alias="from")
    to: RelativePath | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_bare_path(cls, value: object) -> object:
        return {"from": value} if isinstance(value, str) else value


Inputs = Annotated[list[Input], BeforeValidator(_listed)]
Texts = Annotated[list[Text], BeforeValidator(_listed)]
VariableName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_]\w*$")]


class CaseEntry(StrictModel):
    """A case in cases.yaml."""

    name: Text
    prompt: Text
    files: Inputs = Field(default_factory=list)
    env: dict[VariableName, Text] = Field(default_factory=dict)
    setup: Text | None = None
    checks: Annotated[list[Check], Field(min_length=1), BeforeValidator(_listed)]

    @model_validator(mode="after")
    def _triggers_one_way(self) -> Self:
        if sum(isinstance(check, SkillUsed) for check in self.checks) > 1:
            raise ValueError("a case can have only one skill_used check")
        return self


class TriggerEntry(CaseEntry):
    """A request that only tests the description, so that only a trigger-only run takes it."""

    @classmethod
    def of(cls, name: str, prompt: str, *, should_trigger: bool) -> Self:
        return cls(name=name, prompt=prompt, checks=[SkillUsed(skill_used=should_trigger)])


class Triggers(StrictModel):
    """The requests that should, and should not, make an agent use the skill."""

    should: Texts = Field(default_factory=list)
    should_not: Texts = Field(default_factory=list)

    def entries(self) -> Iterator[tuple[Place, TriggerEntry]]:
        for key, prompts in self:
            for index, prompt in enumerate(prompts):
                name = f"{key.replace('_', '-')}-{index + 1}"
                entry = TriggerEntry.of(name, prompt, should_trigger=key == "should")
                yield ("triggers", key, index), entry


class CreatorQuery(BaseModel):
    """A request in skill-creator's set of trigger queries, which is a bare JSON list."""

    model_config = ConfigDict(defer_build=True)

    query: Text
    should_trigger: bool


class CreatorEntry(BaseModel):
    """A case in skill-creator's evals.json. That tool owns the format, so more keys are fine."""

    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    id: Text
    prompt: Text
    expected_output: str | None = None
    files: Inputs = Field(default_factory=list)
    expectations: Texts = []
    assertions: Texts = []

    @model_validator(mode="after")
    def _can_be_graded(self) -> Self:
        if not self.as_checks():
            raise ValueError("give it expectations or an expected_output")
        return self

    def as_checks(self) -> list[Check]:
        sentences = self.expectations + self.assertions
        if not sentences and (expected := (self.expected_output or "").strip()):
            sentences = [f"The outcome fits this description: {expected}"]
        return [Expectation(expect=sentence) for sentence in sentences]

    def as_entry(self) -> CaseEntry:
        name = f"eval-{self.id}"
        return CaseEntry(name=name, prompt=self.prompt, files=self.files, checks=self.as_checks())


class CasesFile:
    """Collects every fault, so that an author can fix them in one go."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.model_written = False
        """Whether the file has the mark of a draft. `entries` finds that out."""
        self._is_json = path.suffix.lower() == ".json"
        self._faults: list[tuple[int, str]] = []
        self._root: yaml.Node | None = None

    def entries(self) -> Iterator[tuple[Place, CaseEntry]]:
        """Yield the well-formed cases, and record a fault for each of the others."""
        document = self._load()
        if not self._is_json:
            return self._yaml_entries(document if isinstance(document, dict) else {})
        if document and isinstance(document, list):
            return self._creator_queries(document)
        return self._creator_entries(document)

    def _yaml_entries(self, document: dict[str, Any]) -> Iterator[tuple[Place, CaseEntry]]:
        self.model_written = DRAFT_MARK in document
        triggers = self._validate(Triggers, document.get("triggers") or {}, ("triggers",))
        has_only_triggers = triggers != Triggers() and not document.get("cases")
        cases = [] if has_only_triggers else self._list_under("cases", document)
        for unknown in document.keys() - {"cases", "triggers", DRAFT_MARK}:
            self.note((unknown,), f"{unknown}: there is no such key; is it indented enough?")
        for index, case in enumerate(cases):
            if entry := self._validate(CaseEntry, case, ("cases", index)):
                yield ("cases", index), entry
        if triggers:
            yield from triggers.entries()

    def _creator_entries(self, document: object) -> Iterator[tuple[Place, CaseEntry]]:
        for index, case in enumerate(self._list_under("evals", document)):
            if written := self._validate(CreatorEntry, case, ("evals", index)):
                yield ("evals", index), written.as_entry()

    def _creator_queries(self, queries: list[object]) -> Iterator[tuple[Place, CaseEntry]]:
        for index, query in enumerate(queries):
            if asked := self._validate(CreatorQuery, query, (index,)):
                name, wanted = f"query-{index + 1}", asked.should_trigger
                yield (index,), TriggerEntry.of(name, asked.query, should_trigger=wanted)

    def _list_under(self, key: str, document: object) -> list[object]:
        cases = document.get(key) if isinstance(document, dict) else None
        if not cases or not isinstance(cases, list):
            raise self._give_up(1, f'the file needs a list of one or more cases under "{key}"')
        return cases

    def note(self, place: Place, message: str) -> None:
        self._faults.append((self._line_of(place), message))

    def raise_faults(self) -> None:
        if self._faults:
            raise self._error()

    def _validate(self, model: type[Parsed], value: object, place: Place) -> Parsed | None:
        try:
            return model.model_validate(value)
        except ValidationError as failure:
            for fault in failure.errors():
                at = (*place, *fault["loc"])
                key = next((part for part in reversed(at) if isinstance(part, str)), "query")
                cause = _PLAIN_WORDS.get(fault["type"], fault["msg"].removeprefix("Value error, "))
                self.note(at, f"{key}: {cause}")
            return None

    def _load(self) -> Any:
        text = self._read()
        try:
            return self._load_json(text) if self._is_json else self._load_yaml(text)
        except json.JSONDecodeError as failure:
            raise self._give_up(failure.lineno, f"this is not JSON: {failure.msg}") from failure
        except yaml.MarkedYAMLError as failure:
            line = failure.problem_mark.line + 1 if failure.problem_mark else 1
            advice = "Indent with spaces, and put patterns and text with ': ' in single quotes."
            if (space := text.find("\xa0")) >= 0:
                first = text.count("\n", 0, space) + 1
                advice += f" Line {first} has a no-break space, which YAML reads as a letter."
            message = f"this is not YAML: {failure.problem}. {advice}"
            raise self._give_up(line, message) from failure
        except yaml.reader.ReaderError as failure:
            line = text.count("\n", 0, failure.position) + 1
            message = f"remove the control character U+{failure.character:04X}"
            raise self._give_up(line, message) from failure
        except RecursionError as failure:
            raise self._give_up(1, "the values are nested too deeply") from failure
        except ValueError as failure:
            raise self._give_up(1, f"a value cannot be read: {failure}") from failure

    def _read(self) -> str:
        try:
            with self.path.open("rb") as file:
                data = file.read(MAX_BYTES + 1)
        except OSError as failure:
            message = f"cannot read {self.path}: {failure.strerror}"
            raise CasesError(message, hint="Give the path of a cases file.") from failure
        if len(data) > MAX_BYTES:
            raise self._give_up(1, f"the file is over {MAX_BYTES >> 10} KiB; move data to inputs")
        try:
            return data.decode("utf-8-sig")
        except UnicodeDecodeError as failure:
            line = data.count(b"\n", 0, failure.start) + 1
            raise self._give_up(line, "this is not UTF-8; save the file as UTF-8") from failure

    def _load_json(self, text: str) -> Any:
        document = json.loads(text)
        # The json module keeps no lines. YAML reads nearly all JSON, and does.
        with suppress(yaml.YAMLError):
            self._root = yaml.compose(text.replace("\t", " "), yaml.BaseLoader)
        return document

    def _load_yaml(self, text: str) -> Any:
        # BaseLoader leaves every value as text, so a pattern such as 1.10 or no stays as typed.
        loader = yaml.BaseLoader(text)
        self._root = loader.get_single_node()
        if self._root is None:
            return None
        self._inspect(self._root)
        return loader.construct_document(self._root)

    def _inspect(self, root: yaml.Node) -> None:
        """Note repeated keys, of which YAML would keep the last, and bound what aliases add."""
        nodes = [root]
        for node in nodes:
            if len(nodes) > MAX_VALUES:
                raise self._give_up(1, f"the file expands to over {MAX_VALUES:,} values")
            if isinstance(node, yaml.SequenceNode):
                nodes += node.value
            elif isinstance(node, yaml.MappingNode):
                seen = set()
                for key, value in node.value:
                    nodes.append(value)
                    if not isinstance(key, yaml.ScalarNode):
                        continue
                    if key.value in seen:
                        message = f"{key.value}: it is given twice; is a '- ' missing?"
                        self._faults.append((key.start_mark.line + 1, message))
                    seen.add(key.value)

    def _line_of(self, place: Sequence[str | int]) -> int:
        """Return the line of the deepest part of `place` that the file has."""
        node, line = self._root, 0
        for part in place:
            if isinstance(node, yaml.SequenceNode) and isinstance(part, int) and node.value:
                node = node.value[min(part, len(node.value) - 1)]
                line = node.start_mark.line
            elif isinstance(node, yaml.MappingNode):
                for key, value in reversed(node.value):
                    if key.value == part:
                        line = key.start_mark.line
                        node = node if isinstance(value, yaml.ScalarNode) else value
                        break
        return line + 1

    def _give_up(self, line: int, message: str) -> CasesError:
        self._faults.append((line, message))
        return self._error()

    def _error(self) -> CasesError:
        return FormatError(self.path, sorted(set(self._faults)))
