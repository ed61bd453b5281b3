"""Turns a file's bytes into text, and text back into that file's encoding."""

import codecs
import io
import json
import re
from contextlib import suppress
from itertools import islice
from typing import IO, NamedTuple

SAMPLE = 65_536
WESTERN = "cp1252"
LEAD = 2  # how many times likelier another encoding must be: a lone £ is Ł in Windows-1250
WORD = rb"(?<![0-9<-\xff])[0-9<-\x7f]*+[\x80-\xff][0-9<-\xff]*"  # with a byte past ASCII
TELLING = rb"\D{3}|[\x80-\xff]{2}"  # unlike £3, 20°C or m², which are no words of any language


class Decoded(NamedTuple):
    text: str  # without a byte order mark, and with its line endings as they were
    encoding: str  # a Python codec that reads the same bytes, mark included


def decode(data: bytes, errors: str = "replace") -> Decoded:
    """The text of `data`. That of a binary file holds a NUL character."""
    encoding: str = json.detect_encoding(data)  # the form of Unicode, by its mark or zero bytes
    unmarked = encoding.endswith(("-le", "-be"))  # a binary file may start with zeros too
    with suppress(UnicodeDecodeError):
        text = data.decode(encoding)
        if not (unmarked and re.search(r"[\0-\x06]", text)):
            return Decoded(text, encoding)
    if unmarked:
        encoding = "utf-8"
    elif encoding == "utf-8" and b"\0" not in data:
        encoding = _legacy(data)
    return Decoded(data.decode(encoding, errors), encoding)


def decode_text(data: bytes) -> str:
    """The text of `data`, with every line ending as LF."""
    return decode(data).text.replace("\r\n", "\n").replace("\r", "\n")


def open_text(file: IO[bytes], newline: str | None = None) -> IO[str]:
    """`file` as text, in bounded memory. `newline` is as for `open`. A pipe is read to its end."""
    if not file.seekable():
        import shutil
        import tempfile

        pipe, file = file, tempfile.TemporaryFile()  # noqa: SIM115
        shutil.copyfileobj(pipe, file)
        file.seek(0)
    start = file.tell()
    while sample := file.read(SAMPLE):  # as far as the first bytes that tell encodings apart
        if b"\0" in sample or not (sample := sample + file.readline(SAMPLE)).isascii():
            break
    file.seek(start)
    return io.TextIOWrapper(file, decode(sample).encoding, "replace", newline)


def encode_like(old: bytes, text: str) -> bytes:
    """`text` in the encoding of `old`. Raises UnicodeEncodeError if that cannot hold it."""
    encoding = decode(old).encoding
    if encoding in ("utf-16", "utf-32"):  # Python would write this machine's byte order
        order = "le" if old.startswith(codecs.BOM_UTF16_LE) else "be"
        return f"\ufeff{text}".encode(f"{encoding}-{order}")
    return text.encode(encoding, "surrogateescape")


def _legacy(data: bytes) -> str:
    """chardet is shown only the words past ASCII, which the rest of a table would drown."""
    words = dict.fromkeys(match[0] for match in islice(re.finditer(WORD, data), 5_000))
    sample = b"".join(word + b" " for word in words if re.search(TELLING, word))
    text = sample.decode(errors="ignore")
    letters = len(text) - len(text.encode("ascii", "ignore"))
    if letters and letters >= len(sample) - len(text.encode()):
        return "utf-8"  # more of it is UTF-8 than is not, as in a log that was cut
    import chardet

    guesses = chardet.detect_all(
        sample,
        ignore_threshold=True,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=True,
        compat_names=False,
        empty_input_encoding=WESTERN,
    )
    best = max(guesses, key=lambda g: g["confidence"] * (LEAD if g["encoding"] == WESTERN else 1))
    encoding = best["encoding"] or WESTERN
    agree = sample.decode(encoding, "replace") == sample.decode(WESTERN, "replace")
    return WESTERN if agree else encoding
