"""Lets a request in only if it has the key, and no web page or other host is behind it."""

from collections.abc import Collection
from hmac import compare_digest

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from tyke.frontends.serve.errors import ApiError
from tyke.net.loopback import is_loopback


class KeyGuard:
    def __init__(self, app: ASGIApp, key: str, origins: Collection[str]) -> None:
        self._app, self._key, self._origins = app, key.encode(), origins
        # A browser's preflight has no key, so it is answered between the two checks.
        self._cors = CORSMiddleware(
            self._with_key,
            allow_origins=list(origins),
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            expose_headers=["x-should-retry"],
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin")
        app: ASGIApp = self._cors
        if not _is_local(host):  # any site can make its own name resolve to 127.0.0.1
            problem = f'The Host "{host}" is not this machine. Use 127.0.0.1 or localhost.'
            app = ApiError(403, "host_not_allowed", problem).response()
        elif origin is not None and origin not in self._origins:
            problem = f'The page at "{origin}" may not call this server. --allow-origin lets it.'
            app = ApiError(403, "origin_not_allowed", problem).response()
        await app(scope, receive, send)

    async def _with_key(self, scope: Scope, receive: Receive, send: Send) -> None:
        scheme, _, key = Headers(scope=scope).get("authorization", "").partition(" ")
        app = self._app
        if scheme.lower() != "bearer" or not compare_digest(key.strip().encode(), self._key):
            problem = (
                f"The key is {'wrong' if key else 'missing'}. Send `Authorization: Bearer KEY` "
                "with the value of TYKE_SERVE_KEY, or the key that tyke serve printed."
            )
            app = ApiError(401, "invalid_api_key", problem).response()
        await app(scope, receive, send)


def _is_local(host: str) -> bool:
    try:
        return is_loopback(f"//{host}")
    except ValueError:
        return False
