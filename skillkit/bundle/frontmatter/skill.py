"""What a SKILL.md says, in a form that the rest of skillkit can rely on, and its cost in tokens."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from skillkit.bundle.files.paths import normalise
from skillkit.bundle.frontmatter.document import Document
from skillkit.bundle.frontmatter.header import Header, Value
from skillkit.bundle.frontmatter.version import declared_version
from skillkit.bundle.names import ascii_slug, is_skill_name, slug
from skillkit.bundle.version import normalise_label
from skillkit.text import estimate_tokens

CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")

_YAML_NULLS = ("~", "null", "Null", "NULL")


@dataclass(frozen=True)
class Skill:
    """A parsed skill. `frontmatter` has every key as written, and `metadata` only text values."""

    name: str
    description: str
    version: str | None
    frontmatter: Mapping[str, Value]
    metadata: Mapping[str, str]
    body: str
    skill_file: str
    former_name: str = field(default="", compare=False)
    """The name that release 0.1.0 read in this file, or "" if it took the folder's."""

    def answers_to(self, name: str) -> bool:
        """Return whether a stored record, which may be from 0.1.0, can call this skill `name`."""
        return name == self.name or (name.isascii() and self.former_name in ("", name))


def read_skill(document: Document, folder_name: str | None) -> Skill | None:
    """Return the skill, or None if it has no description, by which an agent would choose it."""
    description = description_of(document)
    if not description:
        return None
    return Skill(
        name=usable_name(document, folder_name),
        description=description,
        version=normalise_label(declared_version(document) or ""),
        frontmatter=document.fields,
        metadata=metadata_of(document.fields),
        body=document.body,
        skill_file=document.path,
        former_name=_former_name(document),
    )


def metadata_of(fields: Mapping[str, Value]) -> dict[str, str]:
    """Return the entries of a frontmatter's `metadata` that are text, or lists joined into it."""
    metadata = fields.get("metadata")
    texts = {}
    for key, value in metadata.items() if isinstance(metadata, dict) else ():
        if isinstance(value, str):
            texts[key] = value
        elif isinstance(value, list) and all(isinstance(it, str) and "," not in it for it in value):
            texts[key] = ", ".join(map(str, value))
    return texts


def usable_name(document: Document, folder_name: str | None) -> str:
    return slug(text_of(document.header, "name")) or slug(folder_name or "") or "skill"


def has_valid_name(header: Header) -> bool:
    """Return whether the name is valid as written, with its accents composed or not."""
    name = header.fields.get("name")
    return isinstance(name, str) and is_skill_name(normalise(name))


def description_of(document: Document) -> str:
    text = CONTROL_CHARACTER.sub(" ", text_of(document.header, "description")).strip()
    return "" if text in _YAML_NULLS else text


def catalog_tokens(skill: Skill) -> int:
    """Estimate the tokens of the skill's catalog entry, which every request carries."""
    return estimate_tokens(
        f"<skill>\n<name>{skill.name}</name>\n<description>{skill.description}</description>\n"
        f"<location>/skills/{skill.name}/{skill.skill_file}</location>\n</skill>\n"
    )


def _former_name(document: Document) -> str:
    """Return the name as 0.1.0 read it, which knew only ASCII and only a key in lower case."""
    if any(fault.rule == "key-case" for _, fault in document.faults):
        return ""
    return ascii_slug(text_of(document.header, "name"))


def text_of(header: Header, key: str) -> str:
    """Return a field's text. What YAML took for a list or a map, like `[Beta]`, is as written."""
    entry = header.entry(key)
    if entry is None:
        return ""
    _, node = entry
    if isinstance(node.value, str):
        return node.value
    source = header.text[node.start_mark.index : node.end_mark.index]
    return " ".join(source.split()) if node.value else ""
