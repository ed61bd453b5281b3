"""How models and tools reach the network: the interface, and its default implementation."""

import math
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from http.client import HTTPResponse
from typing import NamedTuple, Protocol
from urllib.parse import urlsplit

from tyke.core.cancel import CancelToken
from tyke.core.errors import ModelError
from tyke.models.address import shown
from tyke.net.connection import FAILURES, Connection, cause_of
from tyke.net.proxy import UnusableProxy

DRAIN_SECONDS = 0.1  # how long to wait for a body's last bytes, to keep its connection
# How OpenSSL's versions report plain text in place of a handshake.
NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE", "PACKET_LENGTH_TOO_LONG")


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]  # with names in lower case
    chunks: Iterator[bytes]
    url: str = ""  # where it came from, if a browser followed redirects itself


class WebCall(NamedTuple):
    """What a tool's request has beyond a model's, as its server may be anyone's."""

    method: str
    vet: Callable[[str], None]  # must be given each address before use, where it can be known
    secret: bool  # the request holds one, so a browser must follow no redirect
    warn: Callable[[str], None]  # tells the person of a failure that only they can mend


class Transport(Protocol):
    def open(
        self,
        url: str,
        body: bytes | None,
        headers: Mapping[str, str],
        *,
        cancel: CancelToken,
        stall: float,
        web: WebCall | None = None,
    ) -> AbstractContextManager[Response]:
        """POST `body`, or GET if it is None. Redirects are not followed.

        A failure, or `stall` seconds of silence, raises ModelError of the kind "outage".

        Only tools pass `web`. Then `stall` bounds the whole exchange, the body comes decompressed,
        each Set-Cookie is a line of its own, and a failure raises ToolError.
        """


class HttpClientTransport:
    """Keeps connections to models alive between requests. Threads may share one."""

    def __init__(self) -> None:
        self._idle: dict[tuple[str, str], list[Connection]] = {}
        weakref.finalize(self, _close_all, self._idle)

    @contextmanager
    def open(
        self,
        url: str,
        body: bytes | None,
        headers: Mapping[str, str],
        *,
        cancel: CancelToken,
        stall: float,
        web: WebCall | None = None,
    ) -> Iterator[Response]:
        if web:
            from tyke.net.web import exchange

            with exchange(web.method, url, body, headers, web.vet, cancel, stall) as reply:
                yield Response(*reply)
            return
        parts = urlsplit(url)
        idle = self._idle.setdefault((parts.scheme, parts.netloc), [])
        try:
            link = idle.pop()
        except IndexError:
            with _failures(url, cancel, stall, "Cannot reach {}"):
                link = Connection(parts)

        def chunks() -> Iterator[bytes]:
            with _failures(url, cancel, stall, "The reply from {} broke off"):
                while chunk := response.read1(1 << 16):
                    yield chunk
            cancel.check()  # a socket that we shut looks like the end of the body

        keep = False
        try:
            with cancel.hook(link.shut):
                with _failures(url, cancel, stall, "Cannot reach {}"):
                    method = "GET" if body is None else "POST"
                    response = link.exchange(method, parts, body, headers, cancel, stall)
                with response:
                    found = {name.lower(): value for name, value in response.getheaders()}
                    yield Response(response.status, found, chunks())
                    keep = _drained(link, response)
        finally:
            if keep and not cancel.cancelled:
                idle.append(link)
            else:
                link.close()


def _drained(link: Connection, response: HTTPResponse) -> bool:
    """Whether the connection can take another request."""
    if not response.will_close:
        with suppress(*FAILURES):
            link.sock.settimeout(DRAIN_SECONDS)
            response.read(1 << 12)
            return response.isclosed()
    return False


@contextmanager
def _failures(url: str, cancel: CancelToken, stall: float, what: str) -> Iterator[None]:
    try:
        yield
    except FAILURES as error:
        cancel.check()
        if isinstance(error, TimeoutError):
            raise ModelError(f"{shown(url)} sent nothing for {stall:g} s.", "outage") from error
        from ssl import SSLCertVerificationError, SSLError

        if isinstance(error, SSLError) and getattr(error, "reason", "") in NOT_TLS:
            cause = f"{what.format(shown(url))}: it answers without TLS."
            plain = f"http://{urlsplit(url).netloc}"
            advice = f"If it is a plain HTTP server, start its address with {plain}."
            raise ModelError(f"{cause} {advice}", "outage", math.inf) from error
        final: dict[type, str] = {  # what no retry will mend
            ConnectionRefusedError: " Start the server, or correct its address.",
            SSLCertVerificationError: " If you trust its issuer, name it in SSL_CERT_FILE.",
            UnusableProxy: "",
        }
        message = f"{what.format(shown(url))}: {cause_of(error)}.{final.get(type(error), '')}"
        raise ModelError(message, "outage", math.inf if type(error) in final else None) from error


def _close_all(idle: dict[tuple[str, str], list[Connection]]) -> None:
    for links in idle.values():
        for link in links:
            link.close()
