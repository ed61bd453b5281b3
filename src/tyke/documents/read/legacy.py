"""Keeps anydoc from misreading RTF and `.doc`, in which it joins deleted text to the new."""

import io
import re
import struct
from collections.abc import Iterator

from tyke.documents.errors import DocumentError

TOKEN = re.compile(rb"\\([a-z]+)(-?\d+)? ?|\\'..|\\.|[{}]|[\r\n]+|[^\\{}\r\n]+", re.S)
CHANGES = {b"revised": b"[inserted: ", b"deleted": b"[deleted: "}
POSITIONS = {b"super": b"^", b"sub": b"_", b"nosupersub": b""}
NOT_TEXT = b"fonttbl colortbl stylesheet info pict listtext pntext fldinst".split()
# Codes of the character properties of a .doc, from [MS-DOC] 2.6.1.
DELETED, POSITION = 0x0800, 0x2A48
RESAVE = "Save it as .docx to read"


def marked_rtf(data: bytes) -> bytes:
    """The same RTF with marks typed in for tracked changes, comments and raised text."""
    out: list[bytes] = []
    groups = [(b"", b"", True)]  # each one's change and position, and whether it holds text
    marked = b"", b""
    data = re.sub(rb"\{\\\*\\annotation\b ?", rb"{ [comment: }{\\tykecomment ", data)
    data = re.sub(rb"\{\\(header|footer)[lrf]?\b ?", lambda m: b"{%b: " % m[1].title(), data)
    comments: list[int] = []  # the depths at which they end
    for token in TOKEN.finditer(data):
        text, word, off = token[0], token[1], token[2] == b"0"
        change, position, is_text = groups[-1]
        if text == b"{":
            groups.append(groups[-1])
        elif text == b"}":
            if comments[-1:] == [len(groups)]:
                comments.pop()
                text = b"]}"
            groups = groups[:-1] or groups
        elif word == b"tykecomment":
            comments.append(len(groups))
        elif text == b"\\*" or word in NOT_TEXT:
            groups[-1] = change, position, False
        elif word in CHANGES:
            groups[-1] = b"" if off else CHANGES[word], position, is_text
        elif word in POSITIONS:
            groups[-1] = change, b"" if off else POSITIONS[word], is_text
        elif word == b"plain":
            groups[-1] = b"", b"", is_text
        elif is_text and word in (None, b"u", b"par", b"cell") and text.strip(b"\r\n"):
            now = (b"", b"") if word in (b"par", b"cell") else (change, position)
            marks = b""
            if now[0] != marked[0]:
                marks = b"]" + now[0] if marked[0] else now[0]
            if now[1] != marked[1] and text.strip():
                marks += now[1]
            if marks:
                out.append(b"{%b}" % marks)
            marked = now
        out.append(text)
    return b"".join(out)


def doc_warning(data: bytes, name: str) -> str:
    """What a reader of this `.doc` must know. It is refused if it holds deleted text."""
    import olefile

    with olefile.OleFileIO(io.BytesIO(data)) as file:
        text = file.openstream("WordDocument").read()
        table = file.openstream("1Table" if text[11] & 2 else "0Table").read()
    used = set(_character_properties(text, table))
    if DELETED in used:
        raise DocumentError(name, f"has tracked changes, in Word's old format. {RESAVE} them.")
    missed = "comments, text boxes, headers and footers"
    if POSITION in used:
        missed += ", and to tell raised or lowered text from the rest: here 10^3 shows as 103"
    return f"This is Word's old format. {RESAVE} its {missed}."


def _character_properties(text: bytes, table: bytes) -> Iterator[int]:
    """The code of each that is on anywhere. A table lists the pages of 512 bytes that hold them."""
    start, size = struct.unpack_from("<II", text, 0xFA)
    pages = (size - 4) // 8
    for number in struct.unpack_from(f"<{pages}I", table, start + 4 * (pages + 1)):
        page = text[number * 512 : number * 512 + 512]
        runs = page[511]
        for half in set(page[4 * (runs + 1) :][:runs]) - {0}:
            codes = page[2 * half + 1 :][: page[2 * half]]
            while len(codes) > 2:
                code = int.from_bytes(codes[:2], "little")
                if codes[2]:
                    yield code
                codes = codes[2 + (1, 1, 2, 4, 2, 2, codes[2] + 1, 3)[code >> 13] :]
