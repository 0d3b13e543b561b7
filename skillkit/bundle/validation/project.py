"""The rules that a project has switched off, in `[validate]` of its `skillkit.toml`."""

from collections.abc import Iterable
from pathlib import Path

from skillkit.bundle.findings import RULES
from skillkit.config.project import ProjectFiles
from skillkit.errors import ConfigError

_OPTIONAL_ERRORS = ("target-limit",)  # The registry knows no targets.


def require_ignorable(rules: Iterable[str], source: str) -> frozenset[str]:
    """Return the rules, or raise a `ConfigError` naming `source` if one cannot be switched off."""
    for rule in rules:
        if rule not in RULES:
            from difflib import get_close_matches

            meant = get_close_matches(rule, RULES, n=1)
            hint = f'Did you mean "{meant[0]}"?' if meant else "docs/rules.md lists the rules."
            raise ConfigError(f'{source}: there is no rule "{rule}"', hint=hint)
        if RULES[rule].severity == "error" and rule not in _OPTIONAL_ERRORS:
            raise ConfigError(
                f'{source}: "{rule}" cannot be switched off, as the registry refuses such a skill',
                hint="Take it off the list, and correct what it reports.",
            )
    return frozenset(rules)


def ignored_rules(skills: Iterable[Path]) -> list[frozenset[str]]:
    """Return the rules that each skill's nearest project file switches off."""
    files = ProjectFiles()
    nearest = (next(files.above(skill), None) for skill in skills)
    return [
        require_ignorable(file.ignored_rules, str(file.path)) if file else frozenset()
        for file in nearest
    ]
