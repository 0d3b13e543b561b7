"""Why the proxy answers a request itself. These never leave the package."""

from http import HTTPStatus


class ProxyError(Exception):
    """An allowed request failed. The container reads the message, so it quotes no server."""

    status = HTTPStatus.BAD_GATEWAY


class DeniedError(ProxyError):
    """A request is against the rules, and nothing was sent."""

    status = HTTPStatus.FORBIDDEN


class UnresolvedError(ProxyError):
    """A name has no address."""
