"""Read pip's settings from its files and variables, as `pip install` would."""

import configparser
import os
import sys
from pathlib import Path

from skillkit.environment.indexes import index
from skillkit.environment.indexes.index import PythonSettings, is_true, location, read_settings
from skillkit.errors import ConfigError


def pip_settings() -> PythonSettings:
    options = _options()

    def locations(name: str) -> tuple[str, ...]:
        found = (location(text, f"pip's {name}") for text in options.get(name, "").split())
        return tuple(filter(None, found))

    return PythonSettings(
        default=next(iter(locations("index-url")), None),
        extras=locations("extra-index-url"),
        find_links=locations("find-links"),
        no_index=is_true(options.get("no-index")),
        ca_file=options.get("cert") or os.environ.get("REQUESTS_CA_BUNDLE"),
        insecure_hosts=tuple(options.get("trusted-host", "").split()),
    )


def _options() -> dict[str, str]:
    """Return each option's value. [install] outranks [global], and a variable outranks both."""
    files = [_parse(path) for path in _files()]
    settings = [
        item
        for section in ("global", "install")
        for file in files
        if file.has_section(section)
        for item in file.items(section)
    ]
    settings += [(name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_")]
    return {
        name.lower().replace("_", "-").removeprefix("--"): value
        for name, value in settings
        if value
    }


def _files() -> list[Path]:
    """Return pip's files, weakest first. A venv's own file is a project's, and is left out."""
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return []
    system = [folder / "pip/pip.conf" for folder in index.system_config_folders()]
    system.append(Path("/etc/pip.conf"))
    user = [Path.home() / ".pip/pip.conf", index.user_config_folder() / "pip/pip.conf"]
    if sys.platform == "darwin":
        system.append(Path("/Library/Application Support/pip/pip.conf"))
        user.append(Path.home() / "Library/Application Support/pip/pip.conf")
    return [*system, *([Path(chosen)] if chosen and Path(chosen).exists() else user)]


def _parse(path: Path) -> configparser.RawConfigParser:
    parser = configparser.RawConfigParser()
    try:
        parser.read_string(read_settings(path))
    except configparser.Error as error:
        # The parser's own message quotes the line, which may hold a password.
        line = getattr(error, "lineno", None) or getattr(error, "errors", [(1,)])[0][0]
        raise ConfigError(
            f"{path}:{line}: cannot read pip's settings",
            hint="Correct the line. `pip config list` says what is wrong with it.",
        ) from None
    return parser
