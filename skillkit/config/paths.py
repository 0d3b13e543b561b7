"""Where the user's own files are, and the usual form of the places that they type."""

import os
from pathlib import Path

import platformdirs


def config_file() -> Path:
    return config_dir() / "config.toml"


def credentials_file() -> Path:
    return config_dir() / "credentials.toml"


def config_dir() -> Path:
    return _home() or platformdirs.user_config_path("skillkit")


def cache_dir() -> Path:
    """Return the folder for what can be fetched again."""
    return home / "cache" if (home := _home()) else platformdirs.user_cache_path("skillkit")


def data_dir() -> Path:
    """Return the folder for what cannot be fetched again, such as the local registry."""
    return home / "data" if (home := _home()) else platformdirs.user_data_path("skillkit")


def user_path(path: str | os.PathLike[str]) -> Path:
    """Expand `~` in `path` as a shell would, leaving an unknown `~user` as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path.expanduser raises instead.


def registry_url(text: str) -> str:
    """Return a registry's base URL, without the `/v1` that an SDK's settings have on the end."""
    return text.strip().rstrip("/").removesuffix("/v1")


def _home() -> Path | None:
    home = os.environ.get("SKILLKIT_HOME")
    return user_path(home).absolute() if home else None
