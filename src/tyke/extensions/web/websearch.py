"""Searches the web: the user's SearXNG if there is one, else DuckDuckGo."""

import html
import os
import re
from base64 import b64encode
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import unquote, urlencode

from tyke.core import bounded_json
from tyke.core.errors import ToolError, prefixed
from tyke.safety.plan import TIMEOUT, Plan
from tyke.tools.base import ToolContext
from tyke.tools.http import hosts, request
from tyke.tools.http.request import HttpRequest

DUCKDUCKGO = "https://html.duckduckgo.com/html/"
REDIRECT = re.compile(r"^(?:https:)?//duckduckgo\.com/l/\?uddg=(.*?)(?:&rut=\w*)?$")
NOTHING = (
    "The search failed or found nothing: DuckDuckGo refused it or has no results, and does not "
    "say which. Try other words, or later. The user can set SEARXNG_URL to search elsewhere."
)
SNIPPET = 300


class Hit(NamedTuple):
    title: str
    url: str
    snippet: str


def plan(context: ToolContext, query: str, most: int) -> Plan:
    if base := context.setting("SEARXNG_URL"):
        wanted = _searxng_request(base, query)
        # The user chose this server, so it may be private. That approves nothing.
        opened = (*context.network.opened, hosts.host_of(wanted.url))
        network = context.network._replace(opened=opened)
        trusting = replace(context, network=network)
        hosts.scope(network, wanted.url)
        scope = hosts.listed(wanted.url, context.network.opened) or hosts.host_of(wanted.url)
        title = f"Search {hosts.host_of(wanted.url)}"

        def run() -> str:
            return _listing(_searxng(trusting, wanted)[:most]) or f"No results for {query!r}."

        return Plan("web", run, title, query, scope=scope, url=wanted.url, timeout=None)

    def ask_duckduckgo() -> str:
        if not (hits := _direct(_duckduckgo(context, query))):
            raise ToolError(NOTHING)
        return _listing(hits[:most])

    scope = hosts.scope(context.network, DUCKDUCKGO)
    return Plan("web", ask_duckduckgo, "Search DuckDuckGo", query, scope=scope, url=DUCKDUCKGO)


def _listing(hits: list[Hit]) -> str:
    return "\n".join(
        f"{number}. {' '.join(title.split())}\n   {url}\n   {' '.join(snippet.split())[:SNIPPET]}"
        for number, (title, url, snippet) in enumerate(hits, 1)
    ).rstrip()


def _searxng_request(base: str, query: str) -> HttpRequest:
    scheme, _, rest = base.strip().rpartition("://")
    login, _, rest = rest.rpartition("@")
    root = rest.partition("?")[0].rstrip("/").removesuffix("/search")
    url = f"{scheme or 'http'}://{root}/search?" + urlencode({"q": query, "format": "json"})
    basic = {"Authorization": "Basic " + b64encode(unquote(login).encode()).decode()}
    try:
        return request.build(url, headers=basic if login else None)
    except ToolError as error:
        raise ToolError(f"SEARXNG_URL is wrong. {error}") from None


def _searxng(context: ToolContext, wanted: HttpRequest) -> list[Hit]:
    try:
        page = request.fetch(context, wanted, request.MOST_BYTES)
    except ToolError as error:
        raise ToolError(prefixed("The search failed. ", error.args[0])) from error
    if not page.ok:
        hint = " Its settings.yml must list json under search.formats." * (page.status == 403)
        raise ToolError(f"The search failed: SearXNG answered HTTP {page.status}.{hint}")
    try:
        reply = bounded_json.loads(page.body)
        hits = [
            Hit(r.get("title") or "", r["url"], r.get("content") or "") for r in reply["results"]
        ]
    except (ValueError, KeyError, TypeError, AttributeError):
        raise ToolError("The search failed: SEARXNG_URL did not answer as SearXNG does.") from None
    if not hits and (down := reply.get("unresponsive_engines")):
        raise ToolError(f"The search failed: SearXNG's engines did not answer: {down}")
    return hits


def _duckduckgo(context: ToolContext, query: str) -> list[Hit]:
    try:
        # Its front door, DDGS, sends the query to several companies by default.
        from ddgs.engines.duckduckgo import Duckduckgo
        from ddgs.exceptions import DDGSException
    except ImportError:
        return _duckduckgo_plainly(context, query)

    class Engine(Duckduckgo):
        def post_extract_results(self, results: list[Any]) -> list[Any]:
            return results  # its own cuts a redirect's address at the first "&"

    try:
        found = Engine(os.environ.get("DDGS_PROXY"), int(TIMEOUT) // 2).search(query) or []
    except DDGSException as error:
        raise ToolError(f"The search failed: {str(error)[:200]}") from error
    return [Hit(each.title, each.href, each.body) for each in found if each.href]


def _direct(hits: list[Hit]) -> list[Hit]:
    """Without advertisements, and with the addresses that DuckDuckGo's redirects lead to."""
    hits = [hit for hit in hits if "duckduckgo.com/y.js" not in hit.url]
    return [hit._replace(url=REDIRECT.sub(r"\1", hit.url)) for hit in hits]


def _duckduckgo_plainly(context: ToolContext, query: str) -> list[Hit]:
    """For an exported agent, which has no ddgs. DuckDuckGo refuses this client more often."""
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    page = request.fetch(context, request.build(DUCKDUCKGO, "POST", form, urlencode({"q": query})))
    if page.status != 200:
        raise ToolError(f"The search failed: DuckDuckGo answered HTTP {page.status}.")
    hits: list[Hit] = []
    for attributes, inner in re.findall(r"(?s)<a\s([^>]*result__[^>]*)>(.*?)</a>", page.text):
        text = html.unescape(re.sub(r"<[^>]*>", "", inner))
        if 'result__a"' in attributes and (href := re.search(r'href="([^"]*)"', attributes)):
            link = html.unescape(href[1])
            hits.append(Hit(text, unquote(link) if REDIRECT.match(link) else link, ""))
        elif "result__snippet" in attributes and hits:
            hits[-1] = hits[-1]._replace(snippet=text)
    return hits
