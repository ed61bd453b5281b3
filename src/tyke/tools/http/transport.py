"""Makes one HTTP exchange for a tool, within a deadline, and decompresses the reply."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from urllib.parse import urlsplit

import urllib3
from urllib3.exceptions import DecodeError, HTTPError

from tyke.core.cancel import Cancelled, CancelToken
from tyke.core.errors import ToolError
from tyke.net.connection import FAILURES, Connection, cause_of
from tyke.tools.http.exchange import HttpRequest, HttpResponse

DEFAULTS = {"User-Agent": "tyke", "Accept": "*/*", "Accept-Encoding": "gzip, deflate"}


@contextmanager
def exchange(
    request: HttpRequest, vet: Callable[[str], None], cancel: CancelToken
) -> Iterator[HttpResponse]:
    url, stop = urlsplit(request.url), CancelToken()
    sent = urllib3.HTTPHeaderDict(DEFAULTS)
    sent.update(request.headers)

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
            raise ToolError(f"{url.hostname} timed out: no whole reply in {request.seconds:.0f} s.")
        if cause:
            raise ToolError(f"The request to {url.hostname} failed: {cause}.")

    def chunks() -> Iterator[bytes]:
        with explained():
            while not stop.cancelled and (chunk := body.read1(1 << 16)):
                yield chunk

    with ExitStack() as stack:
        timer = threading.Timer(request.seconds, stop.cancel)
        timer.daemon = True
        timer.start()
        stack.callback(timer.cancel)
        stack.enter_context(cancel.hook(stop.cancel))
        with explained():
            link = stack.enter_context(closing(Connection(url, vet)))
            stack.enter_context(stop.hook(link.shut))
            fields = {name: value.encode(errors="replace") for name, value in sent.items()}
            raw = link.exchange(
                request.method, url, request.body, fields, stop, request.seconds + 1
            )
            body = urllib3.HTTPResponse(
                stack.enter_context(raw),
                urllib3.HTTPHeaderDict(raw.getheaders()),
                raw.status,
                preload_content=False,
                request_method=request.method,
            )
        headers = {name.lower(): value for name, value in body.headers.itermerged()}
        if cookies := body.headers.getlist("set-cookie"):
            headers["set-cookie"] = "\n".join(cookies)
        yield HttpResponse(request.url, raw.status, headers, chunks())
