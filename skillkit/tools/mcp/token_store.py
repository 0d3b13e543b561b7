"""The store through which the SDK's OAuth client keeps tokens in `credentials.toml`."""

import anyio.to_thread
from mcp.client.oauth import AuthContext, InMemoryOAuthStore, StoreKey

from skillkit.config import editing_credentials, read_credentials


class TokenStore:
    """An `OAuthStore` whose user IDs are the names of servers.

    Only tokens go to the file. The SDK's other records last for one sign-in, so they stay in
    memory. The SDK locks a record through `compare_and_set`, so that only one process at a time
    uses a refresh token.
    """

    def __init__(self) -> None:
        self._memory = InMemoryOAuthStore()

    async def get(self, key: StoreKey, /) -> str | None:
        if key.kind == "tokens" and key.context:
            return _read(key.context)
        return await self._memory.get(key)

    async def compare_and_set(
        self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        if key.kind == "tokens" and key.context:
            # In a thread, because another process may hold the file's lock.
            return await anyio.to_thread.run_sync(_replace, key.context, expected, value)
        return await self._memory.compare_and_set(key, expected, value, ttl)


def signed_in_urls(name: str) -> list[str]:
    """Return each URL for which the server `name` has saved tokens."""
    return list(read_credentials().mcp_tokens.get(name, {}))


def _read(context: AuthContext) -> str | None:
    return read_credentials().mcp_tokens.get(context.user_id, {}).get(context.server_url)


def _replace(context: AuthContext, expected: str | None, value: str | None) -> bool:
    with editing_credentials() as credentials:
        if _read(context) != expected:
            return False
        servers = read_credentials().mcp_tokens
        records = servers.setdefault(context.user_id, {})
        if value is None:
            del records[context.server_url]
        else:
            records[context.server_url] = value
        credentials["mcp_tokens"] = {name: kept for name, kept in servers.items() if kept}
        return True
