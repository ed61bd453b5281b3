"""A file as the editor shows it, and back: the bytes that were not edited stay as they were."""

import os
import re
from codecs import BOM_UTF8
from collections import Counter
from difflib import SequenceMatcher
from itertools import chain, count
from pathlib import Path

from tyke.core.errors import UsageError
from tyke.core.text import UNSEEN

LARGEST = 1_000_000
LONGEST_LINE = 20_000
PICTURES, PRIVATE = 0x2400, 0xF0000  # Unicode's pictures of controls, and its private plane


class EditedText:
    """`text` has LF endings, and a harmless stand-in for each control and undecodable byte."""

    def __init__(self, data: bytes | None) -> None:
        self.data = data  # None for a file that is not there
        body = (data or b"").removeprefix(BOM_UTF8).decode(errors="surrogateescape")
        pieces = re.split(r"(\r\n|\n|\r)", body)
        self._endings, text = pieces[1::2], "\n".join(pieces[::2])
        self._originals: dict[int, int] = {}
        taken = set(map(ord, set(text)))
        for odd in sorted(map(ord, set(re.findall(UNSEEN, text)))):
            codes = chain([PICTURES + odd] * (odd < 32), count(PRIVATE + odd % 0x10000))
            taken.add(stand_in := next(code for code in codes if code not in taken))
            self._originals[stand_in] = odd
        self.text = text.translate({odd: code for code, odd in self._originals.items()})

    def encode(self, text: str) -> bytes:
        lines, kinds = text.split("\n"), Counter(self._endings)
        endings = [kinds.most_common(1)[0][0] if kinds else "\n"] * (len(lines) - 1)
        if len(kinds) > 1:
            matcher = SequenceMatcher(None, self.text.split("\n")[:-1], lines[:-1])
            for _, old, old_end, new, new_end in matcher.get_opcodes():
                both = min(old_end - old, new_end - new)
                endings[new : new + both] = self._endings[old : old + both]
        body = "".join(map(str.__add__, lines, [*endings, ""])).translate(self._originals)
        mark = BOM_UTF8 if (self.data or b"").startswith(BOM_UTF8) else b""
        return mark + body.encode(errors="surrogateescape")


def read(path: Path) -> bytes | None:
    """None if there is no such file; a UsageError if it is nothing for an editor."""
    if not os.path.lexists(path):
        return None
    try:
        if not path.is_file():
            raise UsageError(f"{path.name} is not an ordinary file.")
        with path.open("rb") as file:
            data = file.read(LARGEST + 1)
    except OSError as error:
        raise UsageError(f"Cannot open {path.name}: {error.strerror}.") from error
    if b"\0" in data:
        raise UsageError(f"{path.name} is binary (or UTF-16), and this editor is for text.")
    if len(data) > LARGEST or max(map(len, data.splitlines()), default=0) > LONGEST_LINE:
        raise UsageError(
            f"{path.name} is too large to edit here: over {LARGEST // 10**6} MB, or "
            f"{LONGEST_LINE:,} bytes in a line. Try head or grep in the shell."
        )
    return data


def stamp(path: Path) -> tuple[int, ...]:
    """Differs once the file has been written."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
