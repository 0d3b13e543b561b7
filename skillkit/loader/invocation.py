"""Whether a skill's author lets the model choose it, or only the user."""

from collections.abc import Mapping
from pathlib import Path

import yaml

_POLICY_FILE = "agents/openai.yaml"
_MAX_POLICY_BYTES = 64 * 1024
_YES = ("true", "yes", "on", "1")


def allows_implicit_use(frontmatter: Mapping[str, object], folder: Path) -> bool:
    """Reads Claude Code's key and Codex's file. Raises `ValueError` if that file is unreadable."""
    if _is_yes(frontmatter.get("disable-model-invocation")):
        return False
    try:
        with (folder / _POLICY_FILE).open("rb") as file:
            data = file.read(_MAX_POLICY_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return True
    if len(data) > _MAX_POLICY_BYTES:
        raise ValueError(f"{_POLICY_FILE} is larger than {_MAX_POLICY_BYTES // 1024} KB")
    try:
        settings = yaml.load(data, yaml.BaseLoader)  # Builds only text, lists and maps.
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"{_POLICY_FILE} is not valid YAML") from error
    match settings:
        case {"policy": {"allow_implicit_invocation": allowed}}:
            return _is_yes(allowed)
    return True


def _is_yes(value: object) -> bool:
    return isinstance(value, str) and value.strip().lower() in _YES
