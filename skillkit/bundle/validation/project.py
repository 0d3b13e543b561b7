"""The rules that a project has switched off, in `[validate]` of its `skillkit.toml`."""

import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from skillkit.bundle.findings import RULES
from skillkit.errors import ConfigError

PROJECT_FILE = "skillkit.toml"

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

    @cache
    def ignored_in(folder: str) -> frozenset[str]:
        if os.path.lexists(file := f"{folder}/{PROJECT_FILE}"):
            return _read(Path(file))
        parent = os.path.split(folder)[0]
        is_top = parent == folder or os.path.lexists(f"{folder}/.git")
        return frozenset() if is_top else ignored_in(parent)

    # Not `resolve`, which would follow links.
    return [ignored_in(os.path.abspath(skill)) for skill in skills]  # noqa: PTH100


def _read(file: Path) -> frozenset[str]:
    # pydantic is slow to import, and most skills have no project file.
    from pydantic import Field

    from skillkit.config.table import Table, read_table

    class Validate(Table):
        ignore: list[str] = Field(default_factory=list)

    class Project(Table):
        settings: Validate = Field(default_factory=Validate, alias="validate")

    try:
        project = read_table(file, Project)
    except ConfigError as failure:
        hint = 'Write a line [validate], then a line such as: ignore = ["long-body"]'
        raise ConfigError(failure.message, hint=hint) from failure
    return require_ignorable(project.settings.ignore, str(file))
