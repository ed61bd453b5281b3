"""Which URLs and addresses the web tools and skills may reach."""

import ipaddress
import re
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import quote, urlsplit

from tyke.core.errors import Problem, ToolError
from tyke.net.loopback import is_loopback
from tyke.tools.base import NetworkPolicy

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

PORTS = {"http": 80, "https": 443}
IN_URLS = "%/?:@!$&'()*+,;=[]~"
# IPv6 ranges whose last 32 bits are the IPv4 address that is really reached.
WRAPPERS = ("::ffff:0:0/96", "64:ff9b::/96")


def clean_url(text: str) -> str:
    """`text` as an ASCII http(s) URL, in a form that every parser reads alike."""
    text = text.strip()
    if not re.match(r"[A-Za-z][A-Za-z0-9+.-]*:(?!\d+(/|\?|$))", text):
        text = "https://" + text
    try:
        parts = urlsplit(text)
        if parts.scheme not in PORTS:
            raise ToolError(f"Only http and https URLs can be reached, not {parts.scheme}:.")
        host = (parts.hostname or "").rstrip(".").encode("idna").decode()
        if not re.fullmatch(r"[a-z0-9_.-]+|[0-9a-f:.]+", host) or "\\" in parts.netloc:
            raise ValueError("it has no valid host")
        if "@" in parts.netloc:
            raise ValueError("a user name and password belong in an Authorization header")
        port = "" if parts.port in (None, PORTS[parts.scheme]) else f":{parts.port}"
        target = quote((parts.path or "/") + "?" * bool(parts.query) + parts.query, IN_URLS)
    except ValueError as error:
        raise ToolError(f"{text[:200]!r} is not a URL: {error}.") from None
    return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}{port}{target}"


def host_of(url: str) -> str:
    return urlsplit(url).hostname or ""


def listed(url: str, entries: Iterable[str]) -> str | None:
    """The first entry that covers `url`: a host, `host:port` or `*.domain`, or a URL for one."""
    parts = urlsplit(url)
    host, port = host_of(url), parts.port or PORTS[parts.scheme]
    for entry in entries:
        with suppress(ValueError):
            bare = entry.strip().split("://")[-1]
            wanted = urlsplit(f"//[{bare}]" if _address(bare) and ":" in bare else f"//{bare}")
            name = (wanted.hostname or "").rstrip(".").encode("idna").decode()
            same = host.endswith(name[1:]) if name.startswith("*.") else host == name
            if same and wanted.port in (None, port):
                return entry
    return None


def scope(network: NetworkPolicy, url: str) -> str:
    """What one approval of `url` covers, once all is checked that needs no look-up."""
    host = host_of(url)
    if network.only is not None and not listed(url, network.only):
        allowed = ", ".join(network.only) or "none"
        raise ToolError(f"{host} is not among this agent's allow_hosts ({allowed}).")
    if network.offline and not is_loopback(host):
        raise ToolError(f"{host} cannot be reached with --offline. Go on without the web.")
    if _address(host) or is_loopback(host):
        vet(network, url, host if _address(host) else "127.0.0.1")
    return listed(url, network.opened) or host


def vet(network: NetworkPolicy, url: str, address: str) -> None:
    """Refuse an address that the host of `url` turned out to have."""
    host, found = host_of(url), _address(address)
    if network.offline and not is_loopback(address):
        raise ToolError(f"{host} cannot be reached with --offline. Go on without the web.")
    if not (found and _is_public(found)) and not listed(url, network.opened):
        where = host if host == address else f"{host} ({address})"
        cause = f"{where} is a local or private address. The user can "
        advice = f"allow it by starting tyke with --allow-host {host}."
        raise ToolError(Problem(cause, advice, "allow_hosts", host))


def _is_public(address: Address) -> bool:
    retired = getattr(address, "is_site_local", False) or getattr(address, "sixtofour", None)
    return address.is_global and not (address.is_multicast or address.is_reserved or retired)


def _address(text: str) -> Address | None:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return None
    if any(address in ipaddress.ip_network(wrapper) for wrapper in WRAPPERS):
        return ipaddress.IPv4Address(address.packed[-4:])
    return address
