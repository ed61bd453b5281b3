"""Reads the addresses of model servers as people write them."""

import re
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from tyke.core.errors import UsageError
from tyke.net.loopback import is_loopback

WILDCARDS = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}
PRIVATE_NAMES = (".local", ".lan", ".internal", ".home.arpa")


def base_url(value: str, source: str, port: int | None = None) -> str:
    """`value` as a URL with no slash at its end. `port` is for a host given with no scheme."""
    text = value.strip().strip("\"'")
    bare, plain_by_custom = "://" not in text, port is not None  # as Ollama's own address is
    with suppress(ValueError):
        text = f"[{text}]" if ip_address(text).version == 6 else text
    with suppress(ValueError):
        url = urlsplit(f"http://{text}" if bare else text)
        host = WILDCARDS.get(url.hostname or "", url.hostname or "")
        port = url.port or (port if bare else None)
        place = (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")
        # A key must not travel in the clear just because the scheme was left out.
        public = not plain_by_custom and _is_public(host)
        secure = bare and (port in (None, 443) or public) and not is_loopback(host)
        if url.username:
            raise UsageError(f"{source} holds a user name. Take it out, and give a key instead.")
        if url.scheme in ("http", "https") and (bare or url.netloc) and not re.search(r"\s", text):
            scheme = "https" if secure else url.scheme
            return url._replace(scheme=scheme, netloc=place, path=url.path.rstrip("/")).geturl()
    raise UsageError(f'{source} is "{value}", which is not a URL such as http://localhost:8000.')


def _is_public(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_global
    return "." in host and not host.endswith(PRIVATE_NAMES)


@lru_cache
def route(base: str, version: str, path: str) -> str:
    """The URL of `path`, with `version` before it unless `base` names one, or `path` itself."""
    root, _, query = base.partition("?")
    if not root.endswith(path):
        versioned = re.search(r"/v\d+(?:(?:alpha|beta)\d*)?(?:/|$)", urlsplit(root).path)
        root += path if versioned else f"/{version}{path}"
    return f"{root}?{query}" if query else root


def shown(url: str) -> str:
    """`url` without its query, where some gateways take a key."""
    return url.partition("?")[0]
