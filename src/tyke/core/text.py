"""Shortens text, and makes it safe to put on a screen."""

import re
from collections.abc import Sequence

# Controls but tab and newline; what reorders or hides text; lone surrogates.
UNSEEN = (
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060\u2066-\u2069"
    r"\ufeff\ud800-\udfff\U000e0000-\U000e007f]"
)


def escape_controls(text: str) -> str:
    """`text` with each character that could move the cursor or deceive the eye spelt out."""
    if text.replace("\n", "").isprintable():
        return text
    return re.sub(UNSEEN, lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def listed(names: Sequence[str], most: int = 10) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def truncate(text: str, limit: int, advice: str = "") -> str:
    """The head and tail of a text that is longer than `limit` bytes."""
    data = text.encode(errors="replace")
    if len(data) <= limit:
        return text
    gap = f"\n[… {len(data) - limit:,} of {len(data):,} bytes left out.{advice}]\n"
    keep = max(limit - len(gap.encode()), 3)
    head, tail = data[: keep * 2 // 3], data[-(keep // 3) :]
    # No word is cut in two: it may be a secret, and half of one would not be masked.
    start, end = head.decode(errors="ignore"), tail.decode(errors="ignore")
    start = start[: len(start) - _word_length(start[::-1])]
    return start + gap + end[_word_length(end) :]


def _word_length(text: str) -> int:
    """Of the word that `text` begins with, or 0 if that is all of it or too long to be a key."""
    word = re.match(r"[!#-&(-+\--~]{0,200}(?=[\s\"',])", text)
    return word.end() if word else 0
