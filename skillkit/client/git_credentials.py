"""Acts as git's credential helper for a registry, so that no URL or other helper holds a token."""

import shlex
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

from skillkit.errors import ConfigError
from skillkit.files import find_program

_DEFAULT_PORTS = {"http": 80, "https": 443}
_NOT_FOUND = {"--get-regexp": 1, "--unset-all": 5}  # The exit codes of `git config`.


def requested_registry(request: str, *, only: str | None = None) -> str | None:
    """Return the URL whose token git asks for. With `only`, any other server gives None."""
    fields = dict(line.partition("=")[::2] for line in request.split("\n"))
    url = f"{fields.get('protocol', '')}://{fields.get('host', '')}"
    if (origin := _origin(url)) is None or urlsplit(url).netloc != fields["host"]:
        return None
    if only is None:
        return url
    return only if _origin(only) == origin else None


def reply(token: str) -> str:
    if not token.isprintable():  # A line break would start another field.
        raise ConfigError("the token has a control character", hint="Copy it again, alone.")
    return f"username=token\npassword={token}\n"


def install_helper(registry: str) -> None:
    """Name this installation of skillkit in the user's git configuration, for `registry` alone."""
    # Git runs a helper in a clone, and -P keeps Python from importing that folder's files.
    python = [Path(sys.executable).as_posix(), "-P", "-m", "skillkit"]
    command = shlex.join([*python, "git-credential", "--registry", registry])
    # The empty entry drops the helpers listed before it, so both go to the end of the file.
    helpers = {_key(registry): ["", f"!{command}"]}
    # This key also matches the registries under its sub-paths, so their helpers must follow it.
    helpers |= sorted(_helpers_under(registry).items(), key=lambda entry: len(entry[0]))
    for key, values in helpers.items():
        _git_config("--unset-all", key)
        for value in values:
            _git_config("--add", key, value)


def remove_helper(registry: str) -> None:
    _git_config("--unset-all", _key(registry))


def _helpers_under(registry: str) -> dict[str, list[str]]:
    """Return the helpers, by key, that the user has for the URLs under `registry`."""
    helpers: dict[str, list[str]] = {}
    for entry in _git_config("--get-regexp", "--null", r"^credential\..*\.helper$").split("\0"):
        key, _, value = entry.partition("\n")
        if key.startswith(f"credential.{registry}/"):
            helpers.setdefault(key, []).append(value)
    return helpers


def _key(registry: str) -> str:
    if _origin(registry) is None or "*" in registry:  # Git would take that for a wildcard.
        raise ConfigError(
            "that is not the URL of a registry", hint="Write it as https://HOST, with no password."
        )
    return f"credential.{registry}.helper"


def _origin(url: str) -> tuple[str, str, int] | None:
    """Return a URL's scheme, host and port, or None unless it is plain HTTP or HTTPS."""
    try:
        parts = urlsplit(url)
        if parts.hostname and parts.username is None and parts.scheme in _DEFAULT_PORTS:
            port = _DEFAULT_PORTS[parts.scheme] if parts.port is None else parts.port
            return parts.scheme, parts.hostname, port
    except ValueError:
        pass
    return None


def _git_config(*arguments: str) -> str:
    try:
        command = [find_program("git"), "config", "--global", *arguments]
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", check=False
        )
    except OSError as error:
        raise ConfigError(f"cannot run git: {error.strerror}", hint="Install git.") from error
    if done.returncode not in (0, _NOT_FOUND.get(arguments[0])):
        raise ConfigError(
            f"cannot change git's configuration: {done.stderr.strip()}",
            hint="Check that this works: git config --global --edit",
        )
    return done.stdout
