"""The user's settings, saved tokens and folders. See docs/configuration.md."""

from typing import TYPE_CHECKING

from skillkit.config.paths import cache_dir, config_dir, data_dir, registry_url, user_path
from skillkit.lazy import import_on_use

if TYPE_CHECKING:
    from skillkit.config.endpoints import Endpoint
    from skillkit.config.mcp import McpOAuth, McpServer
    from skillkit.config.settings import Settings, load_settings
else:
    # These need pydantic, which a command that only works on files should not wait for.
    __getattr__ = import_on_use(
        __name__,
        endpoints=["Endpoint"],
        mcp=["McpOAuth", "McpServer"],
        settings=["Settings", "load_settings"],
    )

__all__ = [
    "Endpoint",
    "McpOAuth",
    "McpServer",
    "Settings",
    "cache_dir",
    "config_dir",
    "data_dir",
    "load_settings",
    "registry_url",
    "user_path",
]
