"""Makes a tool's web request: under the host rules at every redirect, and capped."""

from __future__ import annotations

import codecs
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from io import BytesIO
from typing import TYPE_CHECKING
from urllib.parse import urljoin, urlsplit

from tyke.core.errors import ToolError
from tyke.core.events import Notice
from tyke.safety.plan import TIMEOUT, Plan, ToolOutput
from tyke.safety.secrets import LONGEST_SECRET
from tyke.tools.base import ToolContext
from tyke.tools.http import hosts

if TYPE_CHECKING:
    from tyke.models.http import Response

MAX_BYTES = 200_000
MOST_BYTES = 10_000_000
MOST_REDIRECTS = 10
REDIRECTS = (301, 302, 303, 307, 308)
METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS")
FRAMING = ("host", "content-length", "transfer-encoding")  # these follow from the URL and body
PORTABLE = ("accept", "accept-language", "content-type", "range", "user-agent")  # no credentials
PRESCAN_BYTES = 65_536  # the standard says 1,024, but browsers also obey a later <meta>
SUPERSETS = {"gbk": "gb18030", "euc-jp": "euc_jis_2004"}  # browsers read more than the names say
COMMENT = rb"(?s)<!--.*?(?:-->|\Z)"
DECLARED = rb"""(?i)<(?:meta[\s/][^<>]*?charset|\?xml[^<>]*?encoding)\s*=\s*["']?\s*([\w:.-]+)"""


@dataclass(frozen=True)
class HttpRequest:
    url: str
    method: str = "GET"
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = None
    seconds: float = TIMEOUT  # for the whole exchange
    secret: bool = False  # it holds one, so no redirect may take it to another server


@dataclass(frozen=True)
class Page:
    """A response, read up to a cap."""

    url: str  # after redirects
    status: int
    headers: Mapping[str, str]
    body: bytes
    truncated: bool

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def media_type(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()

    @property
    def charset(self) -> str | None:
        found = re.search(r"(?i)charset=[\"']?([\w:.-]+)", self.headers.get("content-type", ""))
        return found[1] if found else None

    @property
    def text(self) -> str:
        """The body as a browser reads it: by its BOM, its header, or what the markup declares."""
        import webencodings

        labels = [self.charset or ""]
        if self.is_markup:
            declared = re.findall(DECLARED, re.sub(COMMENT, b"", self.body[:PRESCAN_BYTES]))
            # A page in which the declaration could be read is not UTF-16, whatever it says.
            labels += [re.sub("(?i)utf-16.*", "utf-8", label.decode()) for label in declared]
        if not (encoding := next(filter(None, map(webencodings.lookup, labels)), None)):
            from tyke.core.encoding import decode

            return decode(self.body).text
        if superset := SUPERSETS.get(encoding.name):
            encoding = webencodings.Encoding(encoding.name, codecs.lookup(superset))
        text: str = webencodings.decode(self.body, encoding)[0]
        return text

    @property
    def is_markup(self) -> bool:
        unnamed = not self.media_type and self.body.lstrip().startswith(b"<")
        return unnamed or self.media_type.endswith(("html", "xml"))


def build(
    url: str,
    method: str = "GET",
    headers: Mapping[str, object] | None = None,
    body: str | bytes | None = None,
) -> HttpRequest:
    """A request from untrusted parts."""
    method = method.strip().upper()
    if method not in METHODS:
        raise ToolError(f"{method!r} is not an HTTP method. Use one of {', '.join(METHODS)}.")
    fields = {name: str(value).strip() for name, value in (headers or {}).items()}
    for name, value in fields.items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
            raise ToolError(f"{name!r} cannot name a header.")
        if re.search(r"[\x00-\x08\x0a-\x1f\x7f]", value):
            raise ToolError(f"The {name} header cannot hold a line break or a control character.")
    fields = {name: value for name, value in fields.items() if name.lower() not in FRAMING}
    data = body.encode(errors="replace") if isinstance(body, str) else body
    return HttpRequest(hosts.clean_url(url), method, fields, data or None)


def plan(
    context: ToolContext, wanted: HttpRequest, run: Callable[[], str | ToolOutput], title: str = ""
) -> Plan:
    """The plan that asks for approval of `wanted`, showing all that would be sent."""
    lines = [f"{wanted.method} {wanted.url}", *(f"{k}: {v}" for k, v in wanted.headers.items())]
    if wanted.body:
        lines += ["", wanted.body.decode(errors="replace")]
    return Plan(
        "web",
        run,
        title or f"Reach {hosts.host_of(wanted.url)}",
        "\n".join(lines),
        scope=hosts.scope(context.network, wanted.url),
        url=wanted.url,
        timeout=None,  # a redirect may put a question, and the person's time is not the server's
    )


@contextmanager
def opened(context: ToolContext, wanted: HttpRequest) -> Iterator[Response]:
    """The response to a request whose first host is approved already."""
    from tyke.models.http import HttpClientTransport, WebCall  # it brings ssl, which is slow

    def warn(text: str) -> None:
        context.run.emit(Notice(text, "warn"))

    transport, cancel = context.transport or HttpClientTransport(), context.run.cancel
    approved = {(hosts.scope(context.network, wanted.url), hosts.host_of(wanted.url))}
    redirects: list[Response] = []
    for _ in range(MOST_REDIRECTS + 1):
        began, vet = time.monotonic(), partial(hosts.vet, context.network, wanted.url)
        headers = _with_cookies(wanted, redirects).headers
        web = WebCall(wanted.method, vet, wanted.secret, warn)
        with transport.open(
            wanted.url, wanted.body, headers, cancel=cancel, stall=wanted.seconds, web=web
        ) as reply:
            response = reply._replace(url=reply.url or wanted.url)
            if response.status not in REDIRECTS or "location" not in response.headers:
                yield response
                return
        redirects.append(response)
        left = max(wanted.seconds - (time.monotonic() - began), 1)
        wanted = replace(_redirected(wanted, response), seconds=left)
        step = plan(context, wanted, str, f"Follow a redirect to {hosts.host_of(wanted.url)}")
        # A scope such as *.example.com covers many hosts, and a rule may deny one of them.
        if (place := (step.scope, hosts.host_of(wanted.url))) not in approved:
            context.approve(step)
            approved.add(place)
    raise ToolError(f"Gave up after {MOST_REDIRECTS} redirects, at {hosts.host_of(wanted.url)}.")


def fetch(context: ToolContext, wanted: HttpRequest, max_bytes: int = MAX_BYTES) -> Page:
    """The first `max_bytes` of the response to a request whose first host is approved already."""
    body = bytearray()
    with opened(context, wanted) as response:
        for chunk in response.chunks:
            body += chunk
            if len(body) > max_bytes:
                break
    kept = bytes(body[:max_bytes])
    if len(body) > max_bytes:  # half of a secret would not be masked
        end = context.run.redact(kept[-LONGEST_SECRET:].decode(errors="ignore"))
        kept = kept.removesuffix(context.secrets.split_unfinished(end)[1].encode())
    return Page(response.url, response.status, response.headers, kept, len(body) > max_bytes)


def fetch_checked(
    context: ToolContext,
    url: str,
    method: str = "GET",
    headers: Mapping[str, object] | None = None,
    body: str | bytes | None = None,
    max_bytes: int = MAX_BYTES,
) -> Page:
    """Put a request to the policy in mid-call, then make it."""
    wanted = build(url, method, headers, body)
    check_cap(max_bytes)
    context.approve(plan(context, wanted, str))
    return fetch(context, wanted, max_bytes)


def check_cap(max_bytes: int) -> None:
    if not 0 < max_bytes <= MOST_BYTES:
        raise ToolError(f"max_bytes must be 1 to {MOST_BYTES:,}. download_file takes more.")


def _with_cookies(wanted: HttpRequest, redirects: list[Response]) -> HttpRequest:
    """`wanted` with the cookies that earlier redirects of the same fetch set for its URL."""
    if not any("set-cookie" in response.headers for response in redirects):
        return wanted
    from email.message import Message
    from http.cookiejar import CookieJar, DefaultCookiePolicy
    from urllib.request import Request
    from urllib.response import addinfourl

    jar = CookieJar(DefaultCookiePolicy(strict_ns_domain=DefaultCookiePolicy.DomainStrictNonDomain))
    for response in redirects:
        head = Message()
        for line in response.headers.get("set-cookie", "").split("\n"):
            head["Set-Cookie"] = _utf8(line)
        jar.extract_cookies(addinfourl(BytesIO(), head, ""), Request(response.url))  # type: ignore[arg-type]
    jar.add_cookie_header(probe := Request(wanted.url))
    if not (cookies := probe.get_header("Cookie")):
        return wanted
    name = next((name for name in wanted.headers if name.lower() == "cookie"), "Cookie")
    joined = "; ".join(filter(None, (wanted.headers.get(name), cookies)))
    return replace(wanted, headers={**wanted.headers, name: joined})


def _utf8(header: str) -> str:
    """Headers arrive as Latin-1, but what is outside ASCII is UTF-8 in practice."""
    return header.encode("latin-1").decode(errors="replace")


def _redirected(old: HttpRequest, response: Response) -> HttpRequest:
    try:
        url = hosts.clean_url(urljoin(old.url, _utf8(response.headers["location"])))
    except ValueError:
        raise ToolError(f"{hosts.host_of(old.url)} redirected to a broken URL.") from None
    new = replace(old, url=url)
    before, after = urlsplit(old.url), urlsplit(url)
    if before.netloc != after.netloc or (before.scheme, after.scheme) == ("https", "http"):
        if old.secret:
            raise ToolError(
                f"{before.netloc} redirected to {after.scheme}://{after.netloc}, "
                "where this request's secret may not go."
            )
        new = replace(new, headers={k: v for k, v in old.headers.items() if k.lower() in PORTABLE})
    see_other = response.status == 303 and old.method != "HEAD"
    if see_other or (response.status in (301, 302) and old.method == "POST"):
        headers = {k: v for k, v in new.headers.items() if k.lower() != "content-type"}
        new = replace(new, method="GET", headers=headers, body=None)
    return new
