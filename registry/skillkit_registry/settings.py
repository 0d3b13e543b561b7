"""The settings that a registry's operator can tune."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    failed_logins_per_minute: int = 30
    """This limit applies to each client address."""
    uploads_per_minute: int = 3000
    """This limit applies to each user."""
    trusted_proxies: tuple[str, ...] = ("127.0.0.1", "::1")
    """The addresses and networks whose X-Forwarded-For and X-Forwarded-Proto are believed."""
    log_level: str = "info"


DEFAULTS = Settings()
