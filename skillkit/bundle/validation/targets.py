"""What particular consumers of skills accept, beyond the specification."""

from collections.abc import Iterator
from dataclasses import dataclass

from skillkit.bundle.files.bundle import Bundle
from skillkit.bundle.files.paths import is_skill_file
from skillkit.bundle.findings import Finding
from skillkit.bundle.frontmatter.document import Document
from skillkit.bundle.frontmatter.skill import description_of, usable_name
from skillkit.bundle.names import ascii_name
from skillkit.bundle.validation import rules


@dataclass(frozen=True)
class Target:
    """A product that consumes skills. A limit of None means that it states none."""

    title: str
    keys: tuple[str, ...] = rules.SPEC_KEYS
    max_description: int | None = None
    max_files: int | None = None
    one_skill_file: bool = False
    catalog_tokens: int | None = None


TARGETS = {
    "openai": Target(
        "OpenAI's Skills API",
        max_description=rules.MAX_DESCRIPTION_LENGTH,
        max_files=500,
        one_skill_file=True,
    ),
    "claude": Target("Claude Code", keys=(*rules.SPEC_KEYS, *rules.VENDOR_KEYS["claude"])),
    # 2% of a window of 272,000 tokens, the smaller of the two that its models mostly have.
    "codex": Target("Codex", catalog_tokens=5_440),
}


def check_target_keys(document: Document, target: Target) -> Iterator[Finding]:
    """Report the keys of other agents. A key that no agent has is left to `unknown-key`."""
    foreign = rules.KNOWN_KEYS.difference(target.keys)
    keys = [(key.value, key) for key, _ in document.header.entries() if key.value in foreign]
    for key, _ in document.header.entries("metadata"):
        if key.value in rules.NESTED_VENDOR_METADATA:
            keys.append((f"metadata.{key.value}", key))
    for name, key in keys:
        message = f'{target.title} does not take the key "{name}"'
        remedy = "Remove it, or make sure that the skill works without it."
        yield document.finding("target-key", key, message, remedy)


def check_target_limits(bundle: Bundle, document: Document, target: Target) -> Iterator[Finding]:
    files, length = bundle.files, len(description_of(document))
    if not (name := usable_name(document, bundle.folder_name)).isascii():
        message = f"the name is not in a-z and 0-9, so {target.title} may refuse or change it"
        remedy = f"If it does, use a name such as {ascii_name(name)}."
        yield document.finding("target-name", document.key("name"), message, remedy)
    if (limit := target.max_description) and length > limit:
        message = f"the description has {length} characters; {target.title} takes {limit}"
        yield document.finding("target-limit", document.key("description"), message, "Shorten it.")
    if (limit := target.max_files) and len(files) > limit:
        message = f"the skill has {len(files):,} files; {target.title} takes {limit}"
        remedy = "Merge some, or leave them out with .skillignore."
        yield Finding.of("target-limit", document.path, None, message, remedy)
    if target.one_skill_file:
        for file in files:
            if file.path != document.path and is_skill_file(file.path.rpartition("/")[2]):
                message = f"{target.title} takes only one SKILL.md in a skill"
                yield Finding.of("target-limit", file.path, None, message, "Rename this one.")
