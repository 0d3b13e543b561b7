"""Sign in to an MCP server through a browser, and sign out again."""

from collections.abc import AsyncIterator, Sequence
from functools import partial
from typing import Protocol

import httpx2
from mcp.client.oauth import Challenge, OAuthError, authorize_in_browser

from skillkit import http
from skillkit.config import McpServer
from skillkit.errors import ConfigError
from skillkit.tools.mcp.oauth import auth_for, signed_in_urls, translate

WAIT_SECONDS = 600


class SignInPrompt(Protocol):
    def show(self, url: str) -> None:
        """Send the user to the authorization page."""

    def pasted_addresses(self) -> AsyncIterator[str]:
        """Yield what the user pastes. Asking for another means that the last one was wrong."""


async def sign_in(
    name: str, server: McpServer, prompt: SignInPrompt, *, scopes: Sequence[str] = ()
) -> None:
    """Run the authorization code flow and save its tokens. `scopes` add to the usual ones."""
    url = server.url or ""
    http.parse_url(url)
    # The SDK's browser flow takes further scopes only in the form of a server's challenge.
    params = {"error": "insufficient_scope", "scope": " ".join(scopes)}
    challenge = Challenge(server_url=url, params=params) if scopes else None
    try:
        auth = auth_for(name, server)
        if server.oauth and server.oauth.client_id and not server.oauth.issuer:
            issuer = (await auth.discover()).authorization_server.issuer
            auth = auth_for(name, server, issuer=issuer)
        await authorize_in_browser(
            auth, challenge, open_url=partial(_guide, prompt), timeout=WAIT_SECONDS
        )
    except OAuthError as error:
        raise translate(name, error) from error


async def sign_out(name: str, server: McpServer | None) -> bool:
    """Delete the tokens saved under `name`, and return whether their issuers revoked them all."""
    revoked = True
    for url in signed_in_urls(name):
        try:
            auth = auth_for(name, McpServer(url=url, oauth=server.oauth if server else None))
        except ConfigError:  # Deleting must work without the client's secret.
            auth = auth_for(name, McpServer(url=url))
        try:
            revoked &= await auth.delete_tokens()
        except OAuthError as error:
            raise translate(name, error) from error
    return revoked


async def _guide(prompt: SignInPrompt, start_url: str) -> None:
    """Show the authorization page, and hand pasted addresses to the SDK's loopback listener.

    `start_url` is on that listener and redirects to the page, whose own address is shown because
    it works on other machines too. The SDK cancels this once the listener has its callback.
    """
    async with httpx2.AsyncClient(trust_env=False) as client:
        prompt.show((await client.get(start_url)).headers["Location"])
        async for address in prompt.pasted_addresses():
            if target := _callback_target(address):
                reply = await client.get(httpx2.URL(start_url).copy_with(raw_path=target))
                if reply.is_success:
                    return


def _callback_target(address: str) -> bytes | None:
    """Return the path and query of `address`, if it has the form of an authorization response."""
    address = address.strip().strip("\"'")
    try:
        # Some browsers leave the scheme out of the address bar.
        url = httpx2.URL(address if address.startswith("http") else f"http://{address}")
    except (httpx2.InvalidURL, ValueError):
        return None
    return url.raw_path if {"code", "error"} & url.params.keys() else None
