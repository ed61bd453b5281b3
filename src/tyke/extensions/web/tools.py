"""The web tools. Every run declares them, so what they need is imported when they are called."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tyke.core import bounded_json
from tyke.core.atomic import atomic_writer
from tyke.core.errors import ToolError
from tyke.core.events import Progress
from tyke.safety.deadline import within
from tyke.safety.plan import TIMEOUT, Plan, ToolOutput
from tyke.tools.base import ToolContext

if TYPE_CHECKING:
    from tyke.models.http import Response
    from tyke.tools.http.request import Page

MAX_BYTES = 200_000
HTML_BYTES = 2_000_000  # many pages spend their first 200 KB on scripts and styles
DOWNLOAD_BYTES = 1_000_000_000
DOWNLOAD_SECONDS = 600
MOST_RESULTS = 20
REST = " For all of it, use download_file and then read_file or grep."


def fetch_url(
    context: ToolContext,
    url: str,
    method: str = "GET",
    headers: dict[str, str] | None = None,
    body: str | None = None,
    max_bytes: int = MAX_BYTES,
) -> Plan:
    """Make an HTTP request; get the raw reply."""
    from tyke.tools.http import request

    request.check_cap(max_bytes)
    headers = dict(headers or {})
    if body and "content-type" not in map(str.lower, headers):
        with suppress(ValueError):
            if isinstance(bounded_json.loads(body), dict | list):
                headers["Content-Type"] = "application/json"
    wanted = request.build(url, method, headers, body)

    def run() -> ToolOutput:
        page = request.fetch(context, wanted, max_bytes)
        head = f"HTTP {page.status} {page.media_type}".rstrip()
        if page.url != wanted.url:
            head += f", from {page.url}"
        if wanted.method in ("HEAD", "OPTIONS"):
            head += "".join(f"\n{name}: {value}" for name, value in page.headers.items())
        text = _not_text(page) or page.text + _cut(max_bytes) * page.truncated
        return ToolOutput(f"{head}\n\n{text}".rstrip(), failed=page.status >= 400)

    return replace(request.plan(context, wanted, run), advice=REST)


def scrape_page(context: ToolContext, url: str, max_bytes: int = MAX_BYTES) -> Plan:
    """Read a web page or PDF as text with links."""
    from tyke.tools.http import request

    request.check_cap(max_bytes)
    wanted = request.build(url)

    def run() -> str:
        page = request.fetch(context, wanted, request.MOST_BYTES)
        if not page.ok:
            raise ToolError(f"{page.url} answered HTTP {page.status}.")
        text = within(TIMEOUT, context.run.cancel, lambda: _page_text(page, max_bytes))
        data = context.run.redact(text).encode(errors="replace")
        if not data.strip():
            raise ToolError("The page has no text. It may need JavaScript; fetch_url shows it raw.")
        return data[:max_bytes].decode(errors="ignore") + _cut(max_bytes) * (len(data) > max_bytes)

    return replace(request.plan(context, wanted, run), advice=REST)


def search_web(context: ToolContext, query: str, max_results: int = 5) -> Plan:
    """Search the web."""
    from tyke.extensions.web import websearch

    if not query.strip():
        raise ToolError("The query is empty. Give some words to search for.")
    if max_results < 1:
        raise ToolError("max_results must be 1 or more.")
    return websearch.plan(context, query.strip(), min(max_results, MOST_RESULTS))


def download_file(context: ToolContext, url: str, path: str) -> Plan:
    """Save a URL to a file."""
    from tyke.tools.http import request

    wanted = replace(request.build(url), seconds=DOWNLOAD_SECONDS)
    target = context.workspace.resolve(path)
    name = context.workspace.show(target)
    if target.is_dir() or path.endswith("/"):
        raise ToolError(f"{path} is a folder. Give the path of the file to make.")

    def run() -> str:
        with request.opened(context, wanted) as response:
            if not 200 <= response.status < 300:
                raise ToolError(f"{response.url} answered HTTP {response.status}. Nothing saved.")
            return f"Saved {_save(context, response, target):,} bytes to {name}."

    title = f"Download {'over' if target.exists() else 'to'} {name}"
    return replace(request.plan(context, wanted, run, title), writes=(target,))


def _save(context: ToolContext, response: Response, target: Path) -> int:
    """A download that fails leaves the old file as it was."""
    length = response.headers.get("content-length", "")
    plain = length.isdecimal() and "content-encoding" not in response.headers
    total = int(length) if plain else None
    too_large = ToolError(f"The file is over {DOWNLOAD_BYTES:,} bytes. Nothing saved.")
    if (total or 0) > DOWNLOAD_BYTES:
        raise too_large
    label, done, shown = f"Downloading {target.name}", 0, 0
    context.run.emit(Progress(label, 0, total))
    try:
        with atomic_writer(target) as file:
            for chunk in response.chunks:
                if (done := done + len(chunk)) > DOWNLOAD_BYTES:
                    raise too_large
                file.write(chunk)
                if done - shown > max((total or done) // 100, 250_000) and done != total:
                    context.run.emit(Progress(label, shown := done, total))
    finally:
        context.run.emit(Progress(label, done, done))
    return done


def _page_text(page: Page, enough: int) -> str:
    from tyke.documents.read import is_document, parse
    from tyke.extensions.web.readable import readable

    if is_document(page.body, ""):
        if page.truncated:
            raise ToolError(f"The document is over {len(page.body):,} bytes. Use download_file.")
        text = ""
        for part in parse(page.body, page.url).marked():
            if len(text := text + part) > enough:
                break
        return text
    if problem := _not_text(page):
        raise ToolError(problem)
    if "html" in page.media_type or (not page.media_type and page.is_markup):
        return readable(replace(page, body=page.body[: max(HTML_BYTES, enough)]))
    return page.text


def _not_text(page: Page) -> str:
    from tyke.documents.read import is_document

    if page.body.startswith(b"%PDF-") and is_document(page.body, ""):
        return "This is a PDF: scrape_page reads it."
    if "\0" in replace(page, body=page.body[:8192]).text:
        return f"This is not text ({page.media_type or 'unknown type'}): download_file saves it."
    return ""


def _cut(max_bytes: int) -> str:
    return f"\n[Cut at {max_bytes:,} bytes. A larger max_bytes takes in more.]"
