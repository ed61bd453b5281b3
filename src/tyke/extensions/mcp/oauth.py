"""Logs in to a hosted MCP server, and keeps its tokens with the secrets."""

import asyncio
import json
import threading
import webbrowser
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import httpx2
from mcp.client import oauth

from tyke.core import paths
from tyke.core.errors import TykeError
from tyke.core.messages import Json
from tyke.net.loopback import is_loopback
from tyke.safety.secrets import SHORTEST_KEY

SECRET_FIELDS = {"access_token", "refresh_token", "id_token", "client_secret"}

Learn = Callable[[str, str], None]  # is told the name and value of each secret, to redact it


class _TokenStore(oauth.FileOAuthStore):
    """Sees each token before the SDK sends it anywhere."""

    def __init__(self, learn: Learn) -> None:
        super().__init__(_folder(), encryption_key=None)
        self._learn = learn

    async def get(self, key: oauth.StoreKey) -> str | None:
        return self._seen(await super().get(key))

    async def compare_and_set(
        self, key: oauth.StoreKey, expected: str | None, value: str | None, ttl: int | None
    ) -> bool:
        return await super().compare_and_set(key, expected, self._seen(value), ttl)

    def _seen(self, value: str | None) -> str | None:
        def note(record: Json) -> None:
            for field in SECRET_FIELDS.intersection(record):
                if isinstance(record[field], str) and len(record[field]) >= SHORTEST_KEY:
                    self._learn(f"MCP_{field.upper()}", record[field])

        with suppress(ValueError):
            json.loads(value or "", object_hook=note)
        return value


class _OwnClient(oauth.OAuthSteps):
    """Logs in as an entry's `oauth` says. The SDK keeps the client with the tokens, to renew them.

    `ServerSettings.client` would need the issuer, which an entry does not name.
    """

    def __init__(self, given: Mapping[str, str]) -> None:
        self._given = given

    async def select_scopes(
        self, context: oauth.StepContext, discovery: oauth.Discovery, /
    ) -> list[str]:
        scopes = self._given.get("scopes", "").split()
        return scopes or await super().select_scopes(context, discovery)

    async def get_client(
        self, context: oauth.StepContext, discovery: oauth.Discovery, scopes: Sequence[str], /
    ) -> oauth.RegisteredClient:
        if not self._given.get("clientId"):
            return await super().get_client(context, discovery, scopes)
        return oauth.RegisteredClient(
            issuer=discovery.authorization_server.issuer,
            client_id=self._given["clientId"],
            client_secret=self._given.get("clientSecret") or None,
        )


async def stored_login(url: str, learn: Learn) -> oauth.UserAuth | None:
    """What signs the requests to `url` and renews its token, if the user has logged in there."""
    if not _folder().is_dir():
        return None
    auth = _auth(url, learn)
    return auth if await auth.get_tokens() else None


def log_in(url: str, given: Mapping[str, str], show: Callable[[str], None]) -> None:
    """Opens the browser, and waits up to five minutes. `show` gets the address that is opened."""

    async def open_url(address: str) -> None:
        show(address)
        # Some browsers block until they are closed.
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    paths.private(_folder().parent)
    settings = oauth.ServerSettings()
    if given.keys() & {"clientId", "callbackPort"}:
        # The address that Claude Code uses, so that one registration serves both.
        address = f"http://localhost:{given.get('callbackPort', 0)}/callback"
        settings = oauth.ServerSettings(redirect_uri=address, allow_fixed_redirect_uri=True)
    auth = _auth(url, server_settings={url: settings}, steps=_OwnClient(given))
    try:
        asyncio.run(oauth.authorize_in_browser(auth, open_url=open_url))
    except oauth.PreRegistrationRequiredError:
        raise TykeError(
            f"{url} lets no new client register. Register one with its owner, and give the "
            "server's entry `oauth.clientId` and `oauth.callbackPort`, or else a key in `headers`."
        ) from None
    except (oauth.OAuthError, oauth.OAuthUnavailableError) as error:
        raise TykeError(f"Could not log in to {url}: {error}") from error


def log_out(url: str) -> bool:
    """Revoke and delete the tokens. False if there were none."""

    async def forget() -> bool:
        auth = await stored_login(url, lambda name, value: None)
        if auth:
            await auth.delete_tokens()
        return bool(auth)

    return asyncio.run(forget())


def _auth(url: str, learn: Learn = lambda name, value: None, **login: Any) -> oauth.UserAuth:
    client = partial(httpx2.AsyncClient, trust_env=not is_loopback(url))
    app = oauth.OAuthApp("tyke", store=_TokenStore(learn), http_client_factory=client, **login)
    return app.auth(url, user_id="local")


def _folder() -> Path:
    return paths.config_dir() / "secrets" / "mcp-v1"
