"""The user's settings, saved tokens and folders. See docs/configuration.md."""

from skillkit.config.credentials import editing_credentials, read_credentials
from skillkit.config.endpoints import OPENAI_URL, Endpoint
from skillkit.config.mcp import McpOAuth, McpServer
from skillkit.config.paths import (
    cache_dir,
    config_dir,
    config_file,
    credentials_file,
    data_dir,
    user_path,
)
from skillkit.config.settings import (
    DEFAULT_PORT,
    DEFAULT_REGISTRY,
    ENVIRONMENT,
    Settings,
    load_settings,
    registry_url,
    save_login,
)
from skillkit.config.table import Table, read_table

__all__ = [
    "DEFAULT_PORT",
    "DEFAULT_REGISTRY",
    "ENVIRONMENT",
    "OPENAI_URL",
    "Endpoint",
    "McpOAuth",
    "McpServer",
    "Settings",
    "Table",
    "cache_dir",
    "config_dir",
    "config_file",
    "credentials_file",
    "data_dir",
    "editing_credentials",
    "load_settings",
    "read_credentials",
    "read_table",
    "registry_url",
    "save_login",
    "user_path",
]
