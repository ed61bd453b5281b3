"""An HTTP connection, direct or through a proxy, that another thread can shut at any point."""

import os
import socket
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import TYPE_CHECKING
from urllib.parse import SplitResult

from tyke.core.cancel import CancelToken
from tyke.net.proxy import credentials, proxy_for

if TYPE_CHECKING:
    from ssl import SSLContext

CONNECT_SECONDS = 15  # for each of a host's addresses
PORTS = {"http": 80, "https": 443}
FAILURES = (OSError, HTTPException, ValueError)  # what `exchange` and its response can raise

Addresses = list[tuple[socket.AddressFamily, tuple[object, ...]]]


class Connection(HTTPConnection):
    def __init__(self, url: SplitResult, vet: Callable[[str], None] | None = None) -> None:
        """`vet` is given each address of the host before any is used, and raises to refuse it."""
        self._url, self._vet, self._proxy = url, vet, proxy_for(url)
        self._live: socket.socket | None = None  # outlasts `sock`, which a last response takes over
        self._cancel = CancelToken()
        self.default_port = PORTS[url.scheme]
        first = self._proxy or url
        super().__init__(first.hostname or "", first.port or PORTS[first.scheme])
        if self._proxy and url.scheme == "https":
            self.set_tunnel(url.hostname or "", url.port or 443, credentials(self._proxy))

    def exchange(
        self,
        method: str,
        url: SplitResult,
        body: bytes | None,
        headers: Mapping[str, str | bytes],
        cancel: CancelToken,
        stall: float,
    ) -> HTTPResponse:
        """Send a request and read the head of its response. `cancel` must have `shut` as a hook."""
        self._cancel, self.timeout = cancel, min(stall, CONNECT_SECONDS)
        target = url.path + "?" * bool(url.query) + url.query
        if self._proxy and url.scheme == "http":
            target, headers = url.geturl(), {**headers, **credentials(self._proxy)}
        while True:
            if not (reused := self.sock is not None):
                self.connect()
            try:
                self.sock.settimeout(stall)
                self.request(method, target, body, headers)
                return self.getresponse()
            except OSError as error:
                if not reused or isinstance(error, TimeoutError):
                    raise
                self.close()  # the server dropped it while it was idle

    def connect(self) -> None:
        *others, last = self._addresses()
        for family, address in (*others, last):
            try:
                self._hold(socket.socket(family))
                self.sock.connect(address)
                break
            except OSError as error:
                self.close()
                if address is last[1]:
                    slow = isinstance(error, TimeoutError)  # which callers take for a stall
                    raise (ConnectionError("timed out") if slow else error) from None
        self.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if (self._proxy or self._url).scheme == "https":
            self._start_tls(self.host)
        if self._proxy and self._url.scheme == "https":
            self._tunnel()  # type: ignore[attr-defined]
            self._start_tls(self._url.hostname or "")

    def shut(self) -> None:
        if self._live:
            # Not SSLSocket's own, which would pull its state from under the reading thread.
            socket.socket.shutdown(self._live, socket.SHUT_RDWR)

    def _addresses(self) -> Addresses:
        found = _resolve(self.host, self.port)
        if self._vet:
            # A proxy picks the address itself. All that can be checked is what the name means here.
            with suppress(socket.gaierror):
                for _, address in _resolve(self._url.hostname or "", 0) if self._proxy else found:
                    self._vet(str(address[0]))
        return found

    def _start_tls(self, host: str) -> None:
        context = _tls_context(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))
        if type(self.sock) is not socket.socket:  # the ssl module cannot put TLS inside TLS
            from urllib3.util.ssltransport import SSLTransport

            self.sock = SSLTransport(self.sock, context, host)
            return
        # truststore checks the certificate inside wrap_socket, so the handshake must happen there.
        # That takes the socket over, and until it returns only a duplicate can be shut.
        with self.sock.dup() as self._live:
            self._cancel.check()
            self._hold(context.wrap_socket(self.sock, server_hostname=host))

    def _hold(self, sock: socket.socket) -> None:
        self.sock = self._live = sock
        sock.settimeout(self.timeout)
        self._cancel.check()


@lru_cache(1)
def _tls_context(*certificates: str | None) -> "SSLContext":
    import ssl

    # python.org's Python for macOS comes with no root certificates, and ignores the keychain.
    if sys.platform == "darwin" and not any(certificates):
        import truststore

        return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return ssl.create_default_context()


def cause_of(error: BaseException) -> str:
    """Why an exchange failed, as the end of a sentence."""
    if isinstance(error, HTTPException):
        return "the connection closed early, or is not HTTP"
    return getattr(error, "strerror", None) or str(error).strip()[:300] or type(error).__name__


def _resolve(host: str, port: int) -> Addresses:
    # Some resolvers would ask DNS about a.localhost, which could then be anywhere.
    name = "localhost" if host.endswith(".localhost") else host
    return [(each[0], each[4]) for each in socket.getaddrinfo(name, port, type=socket.SOCK_STREAM)]
