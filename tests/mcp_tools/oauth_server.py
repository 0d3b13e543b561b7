"""An MCP server that is its own OAuth authorization server, built on the SDK's server side.

Its arguments are the number of a listening socket and JSON: `lifetime` (of the first access token
of a sign-in, in seconds) and `closed` (no dynamic registration). Its user approves at once.
A refresh token works once. `GET /log` lists what happened, and `POST /forget` revokes every token.
"""

import json
import secrets
import socket
import sys
import time

import anyio
import uvicorn
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    AuthorizeError,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from starlette.responses import JSONResponse

listener = socket.socket(fileno=int(sys.argv[1]))
options = json.loads(sys.argv[2])
origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
log = []


class PreRegisteredClient(OAuthClientInformationFull):
    def validate_redirect_uri(self, redirect_uri):
        """RFC 8252 lets a loopback redirect URI have any port."""
        assert (redirect_uri.host, redirect_uri.path) == ("127.0.0.1", "/back")
        return redirect_uri


class Provider:
    def __init__(self):
        self.codes, self.access, self.refresh = {}, {}, {}
        self.clients = {
            name: PreRegisteredClient(
                client_id=name,
                client_secret=secret,
                token_endpoint_auth_method="client_secret_post" if secret else "none",
                scope="read write forbidden",
            )
            for name, secret in (("public", None), ("confidential", "secret-of-the-client"))
        }

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        if "forbidden" in params.scopes:
            raise AuthorizeError("access_denied", "Ask your \x1b[2Jadmin")
        code = secrets.token_hex()
        self.codes[code] = AuthorizationCode(
            code=code,
            client_id=client.client_id,
            expires_at=time.time() + 300,
            **params.model_dump(exclude={"state"}),
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def exchange_authorization_code(self, client, authorization_code):
        log.append("sign-in")
        return self.issue(authorization_code, options.get("lifetime", 3600))

    async def load_refresh_token(self, client, refresh_token):
        log.append("refresh")
        return self.refresh.pop(refresh_token, None)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        await anyio.sleep(1)  # Long enough for another process to want a refresh too.
        return self.issue(refresh_token, 3600)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, token):
        log.append("revoke")

    def issue(self, grant, lifetime):
        access, refresh = (f"secret-{secrets.token_hex()}" for _ in range(2))
        about = grant.model_dump(include={"client_id", "scopes", "resource"})
        expiry = int(time.time() + lifetime)
        self.access[access] = AccessToken(token=access, expires_at=expiry, **about)
        self.refresh[refresh] = RefreshToken(token=refresh, **about)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=lifetime)


provider = Provider()
server = MCPServer(
    "guarded",
    auth_server_provider=provider,
    log_level="CRITICAL",
    auth=AuthSettings(
        issuer_url=origin,
        resource_server_url=f"{origin}/mcp",
        validate_token_resource=True,
        required_scopes=["read"],
        client_registration_options=ClientRegistrationOptions(enabled=not options.get("closed")),
        revocation_options=RevocationOptions(enabled=True),
    ),
)


@server.tool()
def whoami() -> str:
    token = get_access_token()
    return f"{token.token} may {' and '.join(sorted(token.scopes))}"


@server.custom_route("/log", ["GET"])
async def show_log(request):
    return JSONResponse(log)


@server.custom_route("/forget", ["POST"])
async def forget(request):
    provider.access.clear()
    provider.refresh.clear()
    return JSONResponse({})


@server.custom_route("/other", ["POST"])
async def other_server(request):
    log.append(f"other got {request.headers.get('authorization')}")
    return JSONResponse({}, status_code=401)


uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="critical")).run([listener])
