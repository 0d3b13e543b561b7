"""Listens on a port, and serves an ASGI app there with uvicorn."""

import signal
import socket
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from skillkit.errors import ConfigError

# This outlasts a load balancer's usual minute, or it would send on connections as they close.
KEEP_ALIVE_SECONDS = 75


def listen(host: str, port: int) -> socket.socket:
    """Return a listening socket. A name that has addresses of both kinds gets its IPv4 one."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda each: each[0] != socket.AF_INET)
        listener = socket.create_server(address, family=family)
    except OSError as error:
        reason = str(error.strerror).partition(" (while ")[0]  # The rest repeats the address.
        cause = "unknown host" if isinstance(error, socket.gaierror) else reason
        raise ConfigError(
            f"cannot listen on {host} port {port}: {cause}",
            hint="Choose another --port (0 picks a free one) or --host.",
        ) from error
    # Connections inherit this. Without it, small events would wait for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def create_server(app: ASGIApp, **options: Any) -> uvicorn.Server:
    """Return a server that SIGINT or SIGTERM stops. `options` go to `uvicorn.Config`."""
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_config=None,
        log_level="warning",
        access_log=False,
        server_header=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        **options,
    )
    server = uvicorn.Server(config)
    # uvicorn raises the signal again once it has stopped, which would skip the caller's clean-up.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, server.handle_exit)
    return server
