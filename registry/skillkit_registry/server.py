"""Runs the app on uvicorn."""

import os
import signal
import socket
from collections.abc import Callable
from contextlib import suppress

import uvicorn

from skillkit.errors import ConfigError
from skillkit_registry.app import serving_app
from skillkit_registry.observability import logs
from skillkit_registry.registry import Registry

SHUTDOWN_SECONDS = 10
# Longer than a load balancer's usual minute, or it would send on connections as we close them.
IDLE_SECONDS = 75


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        raise ConfigError(
            f"cannot listen on {host} port {port}: {cause}",
            hint="Choose another --port (0 picks a free one) or --host.",
        ) from error


def run(registry: Registry, listener: socket.socket, *, on_ready: Callable[[], None]) -> None:
    """Serve until SIGINT or SIGTERM, then let the requests in flight finish."""

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            on_ready()

    logs.configure(registry.settings.log_level)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that both end with status 0.
    config = uvicorn.Config(
        serving_app(registry),
        log_config=None,
        lifespan="off",
        ws="none",
        log_level="warning",
        access_log=False,
        server_header=False,
        forwarded_allow_ips=list(registry.settings.trusted_proxies),
        timeout_keep_alive=IDLE_SECONDS,
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    with suppress(KeyboardInterrupt):  # uvicorn raises it again after a clean stop.
        Server(config).run([listener])
