"""The rules for a SKILL.md's name and frontmatter, which every reader of a skill applies."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

import yaml

from skillkit.bundle.files.paths import SKILL_FILE, normalise
from skillkit.bundle.findings import Finding
from skillkit.bundle.frontmatter.access import REQUIRES_KEY, read_access
from skillkit.bundle.frontmatter.document import Document
from skillkit.bundle.frontmatter.quoting import COMMENT
from skillkit.bundle.frontmatter.skill import (
    CONTROL_CHARACTER,
    description_of,
    has_valid_name,
    metadata_of,
    usable_name,
)
from skillkit.bundle.frontmatter.values import cut_at_hash
from skillkit.bundle.frontmatter.version import VERSION_KEYS
from skillkit.bundle.names import NAME_RULE, ascii_name, imitated_name
from skillkit.bundle.reference import DEFAULT_NAMESPACE
from skillkit.bundle.version import normalise_label

MAX_DESCRIPTION_LENGTH = 1_024
MAX_COMPATIBILITY_LENGTH = 500

SPEC_KEYS = ("name", "description", "license", "compatibility", "metadata", "allowed-tools")
VENDOR_KEYS = {
    "claude": (
        "when_to_use", "argument-hint", "arguments", "disable-model-invocation", "user-invocable",
        "disallowed-tools", "model", "effort", "context", "agent", "background", "hooks", "paths",
        "shell",
    ),
    "openclaw": (
        "homepage", "user-invocable", "disable-model-invocation", "command-dispatch",
        "command-tool", "command-arg-mode",
    ),
}  # fmt: skip
KNOWN_KEYS = {*SPEC_KEYS, "version", *(key for keys in VENDOR_KEYS.values() for key in keys)}
NESTED_VENDOR_METADATA = ("openclaw",)
_KEYS_SPELLCHECKED = 20  # Comparing spellings is slow, and a header can hold thousands of keys.
_IN_A_NAMESPACE = re.compile(r"(?<!\S)[^\s/]*/\S*")


def check_frontmatter(document: Document, folder_name: str | None) -> Iterator[Finding]:
    yield from _check_file_name(document.path)
    yield from _check_repeated_keys(document)
    yield from _check_hashes(document)
    yield from _check_name(document, folder_name)
    yield from _check_description(document)
    yield from _check_optional_fields(document)
    yield from _check_version(document)
    yield from _check_unknown_keys(document)
    yield from _check_access(document)


def _check_file_name(path: str) -> Iterator[Finding]:
    if path != SKILL_FILE:
        message = f"the file is named {path}, and some agents look only for {SKILL_FILE}"
        yield Finding.of("skill-file-case", path, None, message, f"Rename it to {SKILL_FILE}.")


def _check_repeated_keys(document: Document) -> Iterator[Finding]:
    for mapping in _mappings(document.header.root):
        firsts: dict[str, yaml.Node] = {}
        repeats = {
            (key.value, document.line_of(key)): key
            for key, _ in mapping.value
            if firsts.setdefault(key.value, key) is not key
        }
        for (name, line), key in repeats.items():
            lines = f"lines {document.line_of(firsts[name])} and {line}"
            message = f'the key "{name}" is set twice, on {lines}'
            yield document.finding("duplicate-key", key, message, "Remove one of them.")


def _check_hashes(document: Document) -> Iterator[Finding]:
    if "#" not in document.header.text:
        return
    for mapping in _mappings(document.header.root):
        for key, value in mapping.value:
            if not isinstance(value, yaml.ScalarNode) or value.style:
                continue
            comment = COMMENT.match(document.header.text, value.end_mark.index)
            # Outside the description, "# note" is a comment on purpose and "#12" is not.
            if comment and (key.value == "description" or comment["text"][1:2].strip()):
                fault = cut_at_hash(key.value, comment["text"])
                yield document.finding(fault.rule, key, fault.message, fault.remedy)


def _check_name(document: Document, folder: str | None) -> Iterator[Finding]:
    name, key = document.fields.get("name"), document.key("name")
    usable = usable_name(document, folder)
    if not name:
        yield _missing(document, "name", f"Add: name: {usable}")
    elif not has_valid_name(document.header):
        message = f"the name must be {NAME_RULE}"
        if not str(name).isascii():
            message += ", one script to a word and nothing invisible"
        yield document.finding("invalid-name", key, message, f"Change it to: {usable}")
    elif folder and normalise(folder) not in (usable, ascii_name(usable)):
        message = f'the skill is named "{name}" but its folder is "{folder}"'
        yield document.finding("folder-mismatch", key, message, "Rename one to match the other.")
    if imitated := imitated_name(usable):
        letter = next(each for each in usable if not each.isascii())
        message = (
            f'the name looks like "{imitated}" but is another:'
            f" it has U+{ord(letter):04X} {unicodedata.name(letter)}"
        )
        remedy = f"Change it to {imitated}, or add a word that tells the two apart."
        yield document.finding("lookalike-name", key, message, remedy)


def _check_description(document: Document) -> Iterator[Finding]:
    written, key = document.fields.get("description"), document.key("description")
    length = len(description_of(document))
    if not length:
        remedy = "Add a description that says what the skill does and when to use it."
        yield _missing(document, "description", remedy)
    elif not isinstance(written, str):
        message = "YAML reads the description as a list or a map, not as text"
        yield document.finding("invalid-description", key, message, "Quote the whole value.")
    elif control := CONTROL_CHARACTER.search(written):
        message = f"the description contains the control character U+{ord(control[0]):04X}"
        remedy = "Remove it. Inside double quotes, write a backslash twice."
        yield document.finding("invalid-description", key, message, remedy)
    if length > MAX_DESCRIPTION_LENGTH:
        message = f"the description has {length} characters; the limit is {MAX_DESCRIPTION_LENGTH}"
        remedy = "Shorten it: some agents cut it or refuse the skill."
        yield document.finding("long-description", key, message, remedy)


def _check_optional_fields(document: Document) -> Iterator[Finding]:

    def invalid(key: str, expected: str) -> Finding:
        message = f"{key} should be {expected}"
        return document.finding("invalid-field", document.key(key), message, "Change or remove it.")

    if not isinstance(document.fields.get("license", ""), str):
        yield invalid("license", "text")
    if isinstance(document.fields.get("allowed-tools"), dict):
        yield invalid("allowed-tools", "tool names separated by spaces")
    needs = document.fields.get("compatibility")
    if needs is not None and not (
        isinstance(needs, str) and 0 < len(needs) <= MAX_COMPATIBILITY_LENGTH
    ):
        yield invalid("compatibility", f"text of 1 to {MAX_COMPATIBILITY_LENGTH} characters")
    if not isinstance(document.fields.get("metadata") or {}, dict):
        yield invalid("metadata", "a map of keys to text")
    for key, value in document.header.entries("metadata"):
        if not isinstance(value, yaml.ScalarNode) and key.value not in NESTED_VENDOR_METADATA:
            message = f"metadata.{key.value} is a list or a map, but metadata holds only text"
            yield document.finding("invalid-field", key, message, "Write it as one quoted string.")


def _check_version(document: Document) -> Iterator[Finding]:
    labels = []
    for keys in VERSION_KEYS:
        if entry := document.header.entry(*keys):
            key, node = entry
            if isinstance(node.value, str) and (label := normalise_label(node.value)):
                labels.append(label)
            else:
                message = f"{'.'.join(keys)} is not a semantic version, so it cannot be a label"
                yield document.finding("invalid-version", key, message, 'Write it like "1.2.0".')
    if len(set(labels)) > 1:
        message = f"version is {labels[1]} but metadata.version, which counts, is {labels[0]}"
        remedy = "Remove the top-level version."
        yield document.finding("version-mismatch", document.key("version"), message, remedy)


def _check_unknown_keys(document: Document) -> Iterator[Finding]:
    keys = {key.value: key for key, _ in document.header.entries()}
    unknown = [key for name, key in keys.items() if name not in KNOWN_KEYS]
    for position, key in enumerate(unknown):
        meant = position < _KEYS_SPELLCHECKED and _closest_match(
            key.value, KNOWN_KEYS.difference(document.fields)
        )
        message = f'"{key.value}" is not a key of the specification or of a known agent'
        remedy = f'Did you mean "{meant}"?' if meant else "Move it under metadata."
        if " " in key.value and not meant:
            remedy = "If this line goes on from the one above, indent it and quote the whole value."
        yield document.finding("unknown-key", key, message, remedy)


def _check_access(document: Document) -> Iterator[Finding]:
    metadata = metadata_of(document.fields)
    for key, error in read_access(metadata).problems:
        node, message = document.key("metadata", key), f"metadata.{key}: {error.message}"
        yield document.finding("invalid-access", node, message, error.hint or "")
    if not (words := metadata.get(REQUIRES_KEY, "").replace(",", " ")):
        return
    for bare in read_access({REQUIRES_KEY: _IN_A_NAMESPACE.sub("", words)}).requires:
        if bare.name:
            full = f"{DEFAULT_NAMESPACE}/{bare}"
            message = f'the required "{bare}" means {full}, whatever namespace this skill is in'
            remedy = f"Write NAMESPACE/{bare}, or {full} if that is the one."
            node = document.key("metadata", REQUIRES_KEY)
            yield document.finding("bare-requirement", node, message, remedy)


def _missing(document: Document, field: str, remedy: str) -> Finding:
    key, message = document.key(field), f"the skill has no {field}"
    unknown = [name for name in document.fields if name not in KNOWN_KEYS]
    if key is None and (typo := _closest_match(field, unknown[:_KEYS_SPELLCHECKED])):
        key = document.key(typo)
        message += f'; "{typo}" looks like a misspelling of "{field}"'
        remedy = f'Rename "{typo}" to "{field}".'
    return document.finding(f"missing-{field}", key, message, remedy)


def _closest_match(word: str, candidates: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    spellings = {candidate.lower(): candidate for candidate in sorted(candidates)}
    matches = get_close_matches(word.lower(), spellings, n=1, cutoff=0.75)
    return spellings[matches[0]] if matches else None


def _mappings(node: yaml.Node | None) -> Iterator[yaml.MappingNode]:
    if isinstance(node, yaml.MappingNode):
        yield node
        for _, value in node.value:
            yield from _mappings(value)
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _mappings(item)
