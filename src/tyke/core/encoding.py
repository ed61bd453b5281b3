"""Turns a file's bytes into text, and text back into that file's encoding."""

import codecs
import io
import json
import re
from contextlib import suppress
from typing import IO, NamedTuple

SAMPLE = 65_536
# On a short file the detector takes "São João" for Japanese and "café" for Russian. Other scripts
# are therefore candidates only where bytes past ASCII come in mixed runs, or spell Shift_JIS kana.
WESTERN = "cp1252"
CANDIDATES = (WESTERN, "cp932", "gb18030", "cp949", "cp1251")  # the earlier wins a tie
OTHER_SCRIPT = rb"([\x80-\xff])(?!\1)[\x80-\xff]{2}|[\x81-\x83].[\x81-\x83]|[\x81\x8d\x8f\x90\x9d]"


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
    sample = b"\n".join(line for line in data.splitlines() if not line.isascii())
    text = sample.decode(errors="ignore")
    if len(text) - len(text.encode("ascii", "ignore")) >= len(sample) - len(text.encode()):
        return "utf-8"  # more of it is UTF-8 than is not, as in a log that was cut
    if not re.search(OTHER_SCRIPT, sample):
        return WESTERN
    from charset_normalizer import from_bytes

    sample = sample[: sample.find(b"\n", SAMPLE) + 1 or None]
    found = from_bytes(
        sample, cp_isolation=list(CANDIDATES), threshold=1.0, preemptive_behaviour=False
    )
    ranked = [(match.chaos, -match.coherence, CANDIDATES.index(match.encoding)) for match in found]
    return CANDIDATES[min(ranked)[-1]] if ranked else WESTERN
