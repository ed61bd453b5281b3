"""Turns HTML, such as a web page or a mail, into text with links."""

import re
from contextlib import suppress
from html.parser import HTMLParser
from urllib.parse import urljoin

UNSEEN = ("script", "style", "template", "noscript", "svg")
BLOCKS = "p div br li tr pre h1 h2 h3 h4 h5 h6 title section article blockquote dt dd".split()


class VisibleText(HTMLParser):
    """All the visible text of a page."""

    def __init__(self, html: str, url: str) -> None:
        super().__init__()
        self.base, self.title = url, ""
        self._pieces: list[str] = []
        self._open = dict.fromkeys((*UNSEEN, "pre", "title"), 0)
        self._link = ""
        with suppress(AssertionError):  # how html.parser refuses an unknown `<![section`
            self.feed(html)
            self.close()
        lines = (line.rstrip() for line in "".join(self._pieces).splitlines())
        self.text = "\n".join(filter(None, lines))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in self._open:
            self._open[tag] += 1
        if tag in BLOCKS:
            self._pieces.append("\n- " if tag == "li" else "\n")
        if (href := dict(attrs).get("href")) and not href.startswith(("#", "javascript:")):
            with suppress(ValueError):
                if tag == "base":
                    self.base = urljoin(self.base, href)
                elif tag == "a":
                    self._link, self._start = urljoin(self.base, href), len(self._pieces)

    def handle_endtag(self, tag: str) -> None:
        if self._open.get(tag):
            self._open[tag] -= 1
        if tag == "a" and self._link:
            if label := " ".join("".join(self._pieces[self._start :]).split()):
                self._pieces[self._start :] = [f"[{label}]({self._link})"]
            self._link = ""
        if tag in (*BLOCKS, "td", "th"):
            self._pieces.append("\n" if tag in BLOCKS else " | ")

    def handle_data(self, data: str) -> None:
        if any(self._open[tag] for tag in UNSEEN):
            return
        if self._open["title"]:
            self.title = " ".join(data.split())
        if not self._open["pre"]:
            data = re.sub(r"\s+", " ", data)
            data = data.lstrip() if "".join(self._pieces[-1:])[-1:] in "\n " else data
        if data:
            self._pieces.append(data)
