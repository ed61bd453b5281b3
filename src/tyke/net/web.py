"""One exchange with any server on the web: on a new, vetted connection, within a deadline."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from urllib.parse import urlsplit

import urllib3
from urllib3.exceptions import DecodeError, HTTPError

from tyke.core.cancel import Cancelled, CancelToken
from tyke.core.errors import ToolError
from tyke.net.connection import FAILURES, Connection, cause_of

DEFAULTS = {"User-Agent": "tyke", "Accept": "*/*", "Accept-Encoding": "gzip, deflate"}


@contextmanager
def exchange(
    method: str,
    address: str,
    body: bytes | None,
    headers: Mapping[str, str],
    vet: Callable[[str], None],
    cancel: CancelToken,
    seconds: float,
) -> Iterator[tuple[int, dict[str, str], Iterator[bytes]]]:
    """The status, the headers and the decompressed body."""
    url, stop = urlsplit(address), CancelToken()
    sent = urllib3.HTTPHeaderDict(DEFAULTS)
    sent.update(headers)

    @contextmanager
    def explained() -> Iterator[None]:
        cause = ""
        try:
            yield
        except DecodeError:
            cause = "its compressed reply is damaged"
        except HTTPError:
            cause = "its reply was cut short"
        except FAILURES as error:
            cause = cause_of(error)
        except Cancelled:
            pass  # by `stop`, whose cause is told below
        # A shut socket can look like the end of the body, so these come first.
        cancel.check()
        if stop.cancelled:
            raise ToolError(f"{url.hostname} timed out: no whole reply in {seconds:.0f} s.")
        if cause:
            raise ToolError(f"The request to {url.hostname} failed: {cause}.")

    def chunks() -> Iterator[bytes]:
        with explained():
            while not stop.cancelled and (chunk := reply.read1(1 << 16)):
                yield chunk

    with ExitStack() as stack:
        timer = threading.Timer(seconds, stop.cancel)
        timer.daemon = True
        timer.start()
        stack.callback(timer.cancel)
        stack.enter_context(cancel.hook(stop.cancel))
        with explained():
            link = stack.enter_context(closing(Connection(url, vet)))
            stack.enter_context(stop.hook(link.shut))
            fields = {name: value.encode(errors="replace") for name, value in sent.items()}
            raw = link.exchange(method, url, body, fields, stop, seconds + 1)
            reply = urllib3.HTTPResponse(
                stack.enter_context(raw),
                urllib3.HTTPHeaderDict(raw.getheaders()),
                raw.status,
                preload_content=False,
                request_method=method,
            )
        found = {name.lower(): value for name, value in reply.headers.itermerged()}
        if cookies := reply.headers.getlist("set-cookie"):
            found["set-cookie"] = "\n".join(cookies)
        yield raw.status, found, chunks()
