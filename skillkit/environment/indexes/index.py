"""Describe a package index, and share what the readers of pip's, uv's and npm's settings need."""

import os
from base64 import b64encode
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from skillkit.errors import ConfigError


@dataclass(frozen=True)
class Index:
    """A Python index or an npm registry. Any part of its URL may be a credential."""

    url: str = field(repr=False)
    authorization: str | None = field(default=None, repr=False)
    """This header goes with requests to the index's own origin."""
    ca_file: str | None = None
    verify: bool = True
    flat: bool = False
    """A flat index is one list of files, as find-links gives, not a page for each project."""

    @property
    def local(self) -> bool:
        return self.url.startswith("file:")

    def url_of(self, path: str) -> str:
        """Return the address of `path` within the index, keeping the index's query."""
        parts = urlsplit(self.url)
        return parts._replace(path=f"{parts.path.rstrip('/')}/{path}").geturl()


@dataclass(frozen=True, kw_only=True)
class PythonSettings:
    """The settings of pip or uv. Each location is a URL, which may hold a login."""

    default: str | None = field(default=None, repr=False)
    extras: tuple[str, ...] = field(default=(), repr=False)
    find_links: tuple[str, ...] = field(default=(), repr=False)
    no_index: bool = False
    ca_file: str | None = None
    insecure_hosts: tuple[str, ...] = ()


def location(text: str, source: str, *, base: Path | None = None) -> str | None:
    """Convert an index's URL or folder to a checked URL.

    A relative path with no `base` gives None, because it would name a folder of the project.
    """
    text = text.strip()
    if "://" not in text and not text.startswith("file:"):
        path = Path(os.path.expanduser(text))  # noqa: PTH111  Path's raises for an unknown user.
        path = base / path if base else path
        return path.as_uri() if path.is_absolute() else None
    try:
        parts = urlsplit(text)
        remote = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        pass
    else:
        if parts.scheme == "file":
            return location(unquote(parts.path), source, base=base)
        if remote and text.isprintable():
            return parts.geturl()
    # The value is not quoted, as it may hold a password.
    raise ConfigError(
        f"{source} names a package index whose address is not valid",
        hint="Give an http://, https:// or file:// URL, and percent-encode a password in it.",
    )


def split_login(url: str) -> tuple[str, str | None]:
    """Return `url` without its login, and the header that the login makes."""
    parts = urlsplit(url)
    if parts.username is None:
        return url, None
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    return bare, basic(unquote(parts.username), unquote(parts.password or ""))


def basic(username: str, password: str) -> str:
    return "Basic " + b64encode(os.fsencode(f"{username}:{password}")).decode()


def read_settings(path: Path) -> str:
    """Return the text of a settings file, which is empty if there is no such file."""
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except OSError as error:
        raise ConfigError(
            f"cannot read {path}: {error.strerror}", hint="Make it readable, or remove it."
        ) from error


def is_true(text: str | None) -> bool:
    return (text or "").lower() in ("1", "true", "yes", "on", "y", "t")


def user_config_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def system_config_folders() -> list[Path]:
    folders = os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg"
    return [Path(folder) for folder in folders.split(os.pathsep) if folder]
