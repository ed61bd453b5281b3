"""Turns a web page into text with links."""

import warnings

from tyke.documents.read.visible_text import VisibleText
from tyke.tools.http.request import Page

LITTLE = 1_500  # characters: a page this short has no clutter worth the risk of cutting


def readable(page: Page) -> str:
    """The main content by trafilatura. An exported agent goes without it, and gets all the text."""
    try:
        with warnings.catch_warnings(action="ignore"):  # it probes for SOCKS support, aloud
            from trafilatura import extract
    except ImportError:
        return VisibleText(page.text, page.url).text
    html = page.text
    whole = VisibleText(html, page.url)
    if len(whole.text) < LITTLE:
        return whole.text
    main = extract(
        html, whole.base, output_format="markdown", include_links=True, favor_recall=True
    )
    if not main or ("](" in whole.text and len(main) < len(whole.text) // 10):  # an index of links
        return whole.text
    return main if whole.title in main[:300] else f"{whole.title}\n\n{main}"
