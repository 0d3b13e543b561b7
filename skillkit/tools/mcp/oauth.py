"""Set up the SDK's OAuth client and its token store for a server, and translate its errors."""

import os
import re
import shlex

import anyio.to_thread
import httpx2
from mcp.client import oauth as sdk
from mcp.client.oauth import OAuthError as OAuthError

from skillkit import http
from skillkit.about import __version__
from skillkit.config import McpOAuth, McpServer
from skillkit.config.credentials import editing_credentials, read_credentials
from skillkit.errors import ConfigError, NetworkError, SkillkitError

MAX_DETAIL = 300
# The SDK's messages end with advice on its own Python API, which a user cannot follow.
_API_ADVICE = re.compile(r"\. [A-Z][^.]*ServerSettings.*")
_HINTS = {
    "insecure_server_url": "Use an https address.",
    "issuer_not_listed": "Set `oauth.issuer` in the server's entry in config.toml.",
    "client_rejected": "Check `oauth.client_id` and the secret that `client_secret_env` names.",
    "port_unavailable": "Stop the program that has this port, or change `oauth.redirect_uri`.",
    "resource_mismatch": "Check the server's `url`.",
}


def auth_for(name: str, server: McpServer, *, issuer: str | None = None) -> sdk.UserAuth:
    """Return the auth that sends and refreshes a server's saved tokens. It never asks the user.

    `issuer` is a discovered issuer, for a pre-registered client whose settings name none.
    """
    url, oauth = server.url or "", server.oauth or McpOAuth()
    settings = sdk.ServerSettings(
        client=_client(oauth, issuer),
        issuer=oauth.issuer,
        scopes=oauth.scopes,
        redirect_uri=oauth.redirect_uri,
        allow_fixed_redirect_uri=oauth.redirect_uri is not None,
    )
    app = sdk.OAuthApp(
        "skillkit",
        store=TokenStore(),
        server_settings={url: settings},
        http_client_factory=_http_client,
    )
    return app.auth(url, user_id=name)


def login_command(name: str, scopes: tuple[str, ...] = ()) -> str:
    return shlex.join(["skillkit", "mcp-login", name, *(f"--scope={scope}" for scope in scopes)])


def translate(name: str, error: OAuthError) -> SkillkitError:
    """Return `error` as a skillkit error with a hint. The message calls the server "it"."""
    if isinstance(error.__cause__, SkillkitError):
        return error.__cause__
    if isinstance(error, sdk.AuthorizationRequiredError):
        return _sign_in_needed(name, error)
    if isinstance(error, sdk.PreRegistrationRequiredError):
        return ConfigError(
            f"its authorization server, {error.issuer}, does not let clients register themselves",
            hint="Register a client there. Set `oauth.client_id` and `oauth.redirect_uri` to "
            "match; see docs/tools.md.",
        )
    message = f"OAuth failed: {_API_ADVICE.sub('', str(error))}"
    # A token endpoint's description is left out, because it may quote the request's secrets.
    is_safe = error.response is None or error.reason == "registration_refused"
    if detail := (is_safe and error.description) or error.__cause__:
        message += f" ({' '.join(str(detail).split())[:MAX_DETAIL]})".removesuffix(" ()")
    if isinstance(error, sdk.OAuthUnavailableError):
        return NetworkError(message, hint="Try again later. Any saved tokens are kept.")
    return SkillkitError(
        message, hint=_HINTS.get(error.reason, f"To sign in anew, run: {login_command(name)}")
    )


def _sign_in_needed(name: str, error: sdk.AuthorizationRequiredError) -> SkillkitError:
    if error.reason == "insufficient_scope" and error.challenge:
        command = login_command(name, error.challenge.scopes)
        return SkillkitError("it needs more access than you granted", hint=f"Run: {command}")
    hint = f"Run: {login_command(name)}"
    if error.reason == "no_tokens":
        return SkillkitError(
            "it needs you to sign in",
            hint=f"{hint}\n  If it takes a fixed key instead, check `token_env` and `headers`.",
        )
    return SkillkitError("your sign-in has expired or is no longer accepted", hint=hint)


def _client(oauth: McpOAuth, discovered_issuer: str | None) -> sdk.RegisteredClient | None:
    secret = None
    if oauth.client_secret_env:
        secret = os.environ.get(oauth.client_secret_env, "").strip()
        if not secret:
            raise ConfigError("the variable that its `oauth.client_secret_env` names is not set")
    issuer = oauth.issuer or discovered_issuer
    if not (oauth.client_id and issuer):
        return None  # Saved tokens record a public client, so a refresh needs none from here.
    if secret and not oauth.issuer:
        # Otherwise the MCP server could choose who is sent the secret.
        raise ConfigError(
            "a client secret is sent only to the issuer that you name",
            hint=f"The server suggests {issuer}. If your client is registered there, set "
            "`oauth.issuer` to it.",
        )
    return sdk.RegisteredClient(issuer=issuer, client_id=oauth.client_id, client_secret=secret)


def _http_client() -> httpx2.AsyncClient:
    return httpx2.AsyncClient(
        headers={"User-Agent": f"skillkit/{__version__}"},
        # A proxy named in the environment cannot reach this machine's loopback.
        mounts={str(httpx2.URL(scheme="all", host=host)): None for host in http.LOOPBACK_HOSTS},
    )


class TokenStore:
    """This `OAuthStore` keeps tokens in `credentials.toml`, with servers' names as user IDs.

    Only tokens go to the file. The SDK's other records last for one sign-in, so they stay in
    memory. The SDK locks a record through `compare_and_set`, so that only one process at a time
    uses a refresh token.
    """

    def __init__(self) -> None:
        self._memory = sdk.InMemoryOAuthStore()

    async def get(self, key: sdk.StoreKey, /) -> str | None:
        if key.kind == "tokens" and key.context:
            return _read(key.context)
        return await self._memory.get(key)

    async def compare_and_set(
        self, key: sdk.StoreKey, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        if key.kind == "tokens" and key.context:
            # In a thread, because another process may hold the file's lock.
            return await anyio.to_thread.run_sync(_replace, key.context, expected, value)
        return await self._memory.compare_and_set(key, expected, value, ttl)


def signed_in_urls(name: str) -> list[str]:
    """Return each URL for which the server `name` has saved tokens."""
    return list(read_credentials().mcp_tokens.get(name, {}))


def _read(context: sdk.AuthContext) -> str | None:
    return read_credentials().mcp_tokens.get(context.user_id, {}).get(context.server_url)


def _replace(context: sdk.AuthContext, expected: str | None, value: str | None) -> bool:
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
