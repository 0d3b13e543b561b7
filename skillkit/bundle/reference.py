"""References to skills: `ID`, `name` or `namespace/name`, with an optional `@version`."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

from skillkit.bundle.names import is_skill_name, is_valid_name
from skillkit.bundle.version import MAX_LABEL_LENGTH, normalise_label
from skillkit.errors import BadReferenceError

DEFAULT_NAMESPACE = "default"

_SKILL_ID = re.compile(r"skill_[A-Za-z0-9_-]{1,64}")
_NUMBER = re.compile(r"[1-9][0-9]{0,8}")
_SPACE_AFTER_OPERATOR = re.compile(r"(?<=[<>=^~]) ")


@dataclass(frozen=True)
class Default:
    """The version that the skill's publisher has made the default."""

    def __str__(self) -> str:
        return "default"


@dataclass(frozen=True)
class Latest:
    """The version uploaded last."""

    def __str__(self) -> str:
        return "latest"


@dataclass(frozen=True)
class Number:
    number: int

    def __str__(self) -> str:
        return str(self.number)


@dataclass(frozen=True)
class Label:
    label: str

    def __str__(self) -> str:
        return self.label


@dataclass(frozen=True)
class Range:
    """A range of labels as npm writes it, such as `^1.2` or `>=1.0 <3`."""

    text: str

    def best(self, labels: Iterable[str]) -> str | None:
        """Return the highest of the normalised labels that is in the range, if any is."""
        from semantic_version import NpmSpec, Version  # Slow to import.

        version = NpmSpec(self.text).select(map(Version, labels))
        return None if version is None else str(version)

    def __str__(self) -> str:
        return self.text


Selector: TypeAlias = Default | Latest | Number | Label | Range


@dataclass(frozen=True)
class Reference:
    """A published skill and a choice of version. Exactly one of `skill_id` and `name` is set."""

    skill_id: str | None = None
    namespace: str = DEFAULT_NAMESPACE
    name: str | None = None
    selector: Selector = Default()

    @property
    def pinned(self) -> bool:
        """Return whether the reference will always name the same version."""
        return isinstance(self.selector, Number | Label)

    def __str__(self) -> str:
        prefix = "" if self.namespace == DEFAULT_NAMESPACE else f"{self.namespace}/"
        suffix = "" if self.selector == Default() else f"@{self.selector}"
        return f"{self.skill_id or f'{prefix}{self.name}'}{suffix}"


def parse_reference(text: str) -> Reference:
    skill, at, version = unicodedata.normalize("NFC", text).strip().partition("@")
    namespace, slash, name = skill.rpartition("/")
    is_id = _SKILL_ID.fullmatch(skill)
    if not is_id and not (is_skill_name(name) and (not slash or is_valid_name(namespace))):
        raise BadReferenceError(
            f"{text!r} does not name a skill",
            hint="Give an ID, a name or namespace/name, in lowercase letters, digits and hyphens.",
        )
    selector = parse_selector(version) if at else Default()
    if is_id:
        return Reference(skill_id=skill, selector=selector)
    return Reference(namespace=namespace or DEFAULT_NAMESPACE, name=name, selector=selector)


def parse_selector(text: str) -> Selector:
    """Parse what follows the `@` of a reference."""
    text = _SPACE_AFTER_OPERATOR.sub("", " ".join(text.split()))
    if text == "default":
        return Default()
    if text == "latest":
        return Latest()
    if _NUMBER.fullmatch(text):
        return Number(int(text))
    if "." in text and (label := normalise_label(text)):
        return Label(label)
    # "0" and "v3" are ranges to npm, but here they are more likely mistyped numbers.
    if not text.lstrip("v").isdigit() and _is_range(text):
        return Range(text)
    raise BadReferenceError(
        f"{text!r} does not name a version",
        hint="Use a number (@3), a label (@1.2.0), a range (@^1.2) or @latest.",
    )


def _is_range(text: str) -> bool:
    if not 0 < len(text) <= MAX_LABEL_LENGTH:
        return False
    from semantic_version import NpmSpec

    try:
        NpmSpec(text)
    except (ValueError, AttributeError, TypeError):  # The last two for some broken "A - B" ranges.
        return False
    return True
