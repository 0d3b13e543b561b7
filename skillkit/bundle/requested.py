"""Lists all the access that a skill requests. Consent, diffs and the registry's pages share it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, get_args

from skillkit.bundle.files.bundle import Bundle
from skillkit.bundle.frontmatter import directives
from skillkit.bundle.frontmatter.access import read_access
from skillkit.bundle.frontmatter.document import with_line_feeds
from skillkit.bundle.frontmatter.skill import metadata_of
from skillkit.bundle.needs.finder import requested_packages

AccessKind = Literal[
    "network", "secrets", "requires", "hooks", "allowed-tools", "commands", "packages"
]

_EXTRAS = re.compile(r"[\w-]+\[([^\]]*)\]")


class AccessItem(NamedTuple):
    """One thing that a skill requests. `value` is the skill's own text, and may have many lines."""

    kind: AccessKind
    value: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.value}"


def requested_access(bundle: Bundle) -> tuple[AccessItem, ...]:
    """Return what a skill requests, by kind and then by value. The skill need not be valid."""
    document, file = bundle.document(), bundle.skill_file
    fields = document.fields if document else {}
    # The whole file is searched, since agents differ on where the frontmatter ends.
    text = document.text if document else file.read().decode(errors="replace") if file else ""
    declared = read_access(metadata_of(fields))
    values: dict[AccessKind, Iterable[object]] = {
        "network": declared.network,
        "secrets": declared.secrets,
        "requires": declared.requires,
        "hooks": directives.hooks(fields),
        "allowed-tools": directives.allowed_tools(fields),
        "commands": directives.inline_commands(with_line_feeds(text)),
        "packages": _packages(bundle),
    }
    return tuple(
        AccessItem(kind, value)
        for kind in get_args(AccessKind)
        for value in sorted(set(map(str, values[kind])))
    )


def uncovered(items: Sequence[AccessItem], *, by: Sequence[AccessItem]) -> list[AccessItem]:
    """Return the `items` that go beyond the access in `by`. A narrower tool pattern does not."""
    known = set(by)
    tools = {_spelling(each.value) for each in by if each.kind == "allowed-tools"}
    return [
        each
        for each in items
        if each not in known
        and (each.kind != "allowed-tools" or tools.isdisjoint(_covering_patterns(each.value)))
    ]


def _spelling(pattern: str) -> str:
    """Write `Bash(git:*)` as `Bash(git *)`, which means the same."""
    return re.sub(r"^(Bash\(.*):\*\)$", r"\1 *)", pattern)


def _covering_patterns(written: str) -> Iterator[str]:
    """Yield patterns that allow all that this one does: for `Bash(git log)`, `Bash(git *)`."""
    yield (pattern := _spelling(written))
    # Anything more, such as a second command or parenthesis, could reach past the prefix.
    if match := re.fullmatch(r"(\w+)\(([^()\n;&|`]{1,500})\)", pattern):
        tool, words = match[1], match[2].split(" ")
        yield tool
        for count in range(1, len(words) + 1) if tool == "Bash" else ():
            yield f"Bash({' '.join(words[:count])} *)"


def _packages(bundle: Bundle) -> Iterator[str]:
    """Yield packages without their versions, as grants do. An extra brings others, so it counts."""
    needs, refused = requested_packages(bundle)
    yield from refused
    for need in needs:
        yield f"npm:{need.name}" if need.kind == "npm" else need.name
        if extras := _EXTRAS.match(need.requirement):
            yield from (f"{need.name}[{extra}]" for extra in extras[1].split(","))
