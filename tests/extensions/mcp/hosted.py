"""A server with OAuth, made with the SDK: `python hosted.py FD`. It lets everybody in.

With a redirect address after FD, it knows one client and lets no other register.
"""

import secrets
import socket
import sys
import time
from pathlib import Path

import uvicorn
from mcp.server import MCPServer
from mcp.server.auth import provider, settings
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.mcpserver import Context
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken

listener = socket.socket(fileno=int(sys.argv[1]))
url = f"http://127.0.0.1:{listener.getsockname()[1]}"
redirects = sys.argv[2:]


class Provider:
    def __init__(self):
        self.known = {}
        if redirects:
            self.known["desk"] = OAuthClientInformationFull(
                client_id="desk",
                client_secret="the-secret-of-the-desk",
                token_endpoint_auth_method="client_secret_post",
                redirect_uris=redirects,
                scope="read write",
            )

    async def get_client(self, client_id):
        return self.known.get(client_id)

    async def register_client(self, client):
        self.known[client.client_id] = client

    async def authorize(self, client, params):
        code = secrets.token_hex(16)
        Path("scopes").write_text(" ".join(params.scopes or ()))
        given = params.model_dump(exclude={"state", "scopes"})
        self.known[code] = provider.AuthorizationCode(
            code=code, client_id=client.client_id, scopes=[], expires_at=time.time() + 99, **given
        )
        return provider.construct_redirect_uri(
            str(params.redirect_uri), code=code, state=params.state
        )

    async def load_authorization_code(self, client, code):
        return self.known.get(code)

    load_refresh_token = load_authorization_code

    async def exchange_authorization_code(self, client, *_):
        access, refresh = (f"{kind}-{secrets.token_hex(16)}" for kind in ("access", "refresh"))
        own = {"client_id": client.client_id, "scopes": []}
        self.known[access] = provider.AccessToken(token=access, resource=f"{url}/mcp", **own)
        self.known[refresh] = provider.RefreshToken(token=refresh, **own)
        with open("issued", "a") as issued:
            print(access, file=issued)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    exchange_refresh_token = exchange_authorization_code

    async def load_access_token(self, token):
        expired = Path("expired").read_text() if Path("expired").exists() else ""
        return None if token in expired else self.known.get(token)

    async def revoke_token(self, token):
        self.known.pop(token.token, None)


auth = settings.AuthSettings(
    issuer_url=url,
    resource_server_url=f"{url}/mcp",
    client_registration_options=settings.ClientRegistrationOptions(enabled=not redirects),
    revocation_options=settings.RevocationOptions(enabled=True),
)
server = MCPServer("hosted", auth_server_provider=Provider(), auth=auth, log_level="ERROR")


@server.tool()
async def whoami(context: Context) -> str:
    server.add_tool(lambda: "new", name="added")
    await context.notify_tools_changed()
    return get_access_token().token


uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])
