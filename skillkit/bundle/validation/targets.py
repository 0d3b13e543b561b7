"""What particular consumers of skills accept, beyond the specification."""

from collections.abc import Iterator
from dataclasses import dataclass

from skillkit.bundle.files.paths import is_skill_file
from skillkit.bundle.findings import Finding
from skillkit.bundle.frontmatter.skill import description_of
from skillkit.bundle.validation.rules import (
    KNOWN_KEYS,
    MAX_DESCRIPTION_LENGTH,
    NESTED_VENDOR_METADATA,
    SPEC_KEYS,
    VENDOR_KEYS,
    Subject,
)


@dataclass(frozen=True)
class Target:
    """A limit of None means that the consumer states none."""

    title: str
    keys: tuple[str, ...] = SPEC_KEYS
    max_description: int | None = None
    max_files: int | None = None
    one_skill_file: bool = False
    catalog_tokens: int | None = None


TARGETS = {
    "openai": Target(
        "OpenAI's Skills API",
        max_description=MAX_DESCRIPTION_LENGTH,
        max_files=500,
        one_skill_file=True,
    ),
    "claude": Target("Claude Code", keys=(*SPEC_KEYS, *VENDOR_KEYS["claude"])),
    # 2% of a window of 272,000 tokens, the smaller of the two that its models mostly have.
    "codex": Target("Codex", catalog_tokens=5_440),
}


def check_target(subject: Subject, target: Target) -> Iterator[Finding]:
    yield from _check_keys(subject, target)
    yield from _check_limits(subject, target)


def _check_keys(subject: Subject, target: Target) -> Iterator[Finding]:
    """Keys that no agent has are left to `unknown-key`."""
    document = subject.document
    foreign = KNOWN_KEYS.difference(target.keys)
    keys = [(key.value, key) for key, _ in document.header.entries() if key.value in foreign]
    inner = (key for key, _ in document.header.entries("metadata"))
    keys += [(f"metadata.{key.value}", key) for key in inner if key.value in NESTED_VENDOR_METADATA]
    for name, key in keys:
        message = f'{target.title} does not take the key "{name}"'
        remedy = "Remove it, or make sure that the skill works without it."
        yield document.finding("target-key", key, message, remedy)


def _check_limits(subject: Subject, target: Target) -> Iterator[Finding]:
    document, files = subject.document, subject.bundle.files
    length = len(description_of(document))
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
