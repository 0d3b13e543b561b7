"""Check that what is handed to an installer names a package in the registry, and nothing else."""

import re

from skillkit.bundle.needs.model import FROM_USER, Kind, Need
from skillkit.bundle.needs.requirements import MAX_SPEC_LENGTH, normalise
from skillkit.errors import BundleError, ConfigError

_NPM_PREFIX = "npm:"
_PYTHON_NAME = re.compile(r"[\w-]+")
# A range or a tag has no colon or slash, which every URL, path, alias and git address needs.
_NPM = re.compile(
    r"(?P<name>(?:@[a-z0-9][\w.-]*/)?[a-z0-9][\w.-]*)(?:@(?P<range>[\w^~<>=*][\w ^~<>=*|.+-]*))?",
    re.ASCII | re.IGNORECASE,
)
_NPM_ARCHIVES = (".tgz", ".tar", ".tar.gz")


def parse_requirement(text: str) -> Need:
    """Read the user's `SPEC` or `npm:SPEC`. Raises `ConfigError` unless it names a package."""
    spec = text.strip()
    kind: Kind = "npm" if spec.startswith(_NPM_PREFIX) else "python"
    try:
        name, requirement = parse_spec(kind, spec.removeprefix(_NPM_PREFIX))
    except BundleError as error:
        raise ConfigError(
            f"--with: {error.message}",
            hint="Write it like openpyxl, 'pandas>=2' or npm:docx@9."
            " URLs, paths and options are not followed.",
        ) from error
    return Need(
        kind=kind, name=name, requirement=requirement, evidence="declared", file=FROM_USER, line=0
    )


def parse_spec(kind: Kind, text: str) -> tuple[str, str]:
    """Return the name and the normalised requirement. Raises `BundleError` if it is refused."""
    if kind == "python":
        requirement = normalise(text)
        return _PYTHON_NAME.findall(requirement)[0], requirement
    return _parse_npm(text) if kind == "npm" else _parse_program(text)


def _parse_npm(text: str) -> tuple[str, str]:
    spec = " ".join(text.split())
    match = _NPM.fullmatch(spec) if len(spec) <= MAX_SPEC_LENGTH else None
    if not match or spec.lower().endswith(_NPM_ARCHIVES) or re.search(r" -\S", spec):
        raise BundleError(
            f"{spec[:80]!r} does not name a package in the npm registry",
            hint="Give a name and a range, like docx@^9. URLs, paths and aliases are not followed.",
        )
    return match["name"], match["name"] if match["range"] in ("*", "latest") else spec


def _parse_program(text: str) -> tuple[str, str]:
    if not re.fullmatch(r"\w[\w.+-]{0,63}", text, re.ASCII):
        raise BundleError(
            f"{text[:80]!r} is not the name of a program", hint="Give the bare command, like jq."
        )
    return text, text
