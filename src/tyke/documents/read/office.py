"""Reads workbooks, RTF, EPUB, `.doc` and `.ppt` as Markdown, with anydoc."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress

from tyke.core import parts
from tyke.documents.read.document import BINARY, DocumentError
from tyke.documents.read.legacy import doc_warning, marked_rtf

PART_BYTES = 20_000_000  # of one XML part, looked through for what anydoc leaves out
HIDDEN = rb'<(?:sheet|row|col) [^<>]*(?:state="(?:hidden|veryHidden)"|hidden="(?:1|true)")'
UNCALCULATED = rb"</f>(?:<v ?/>|<v></v>)?</c>"
MARKUP = re.compile(
    r"""^(?P<fence>`{3,}).*\n(?:.*\n)*?(?P=fence)$ | `[^`\n]+`  # code, which is as it was typed
    | \\(?P<escaped>[\\`*_\[\]<>#~$&!.()+-])
    | (?P<stars>\*{1,3})(?!\s)(?P<stressed>(?:\\.|[^\\*|\n])++)(?<!\s)(?P=stars)""",
    re.MULTILINE | re.VERBOSE,
)


def office_text(data: bytes, name: str) -> str:
    try:
        import anydoc
    except ImportError:
        raise DocumentError(name, f"cannot be read. {parts.advice('anydoc')}") from None
    kind = anydoc.format_from_bytes(data)
    if kind == "rtf":
        data = marked_rtf(data)
    try:
        text = anydoc.to_markdown_bytes(data, ocr="reject")  # "hosted" would upload the file
    except anydoc.EncryptedError:
        raise DocumentError(name, "needs a password. Save a copy without one.") from None
    except anydoc.UnsupportedError:
        damaged = "cannot be read: it is damaged or incomplete."
        raise DocumentError(name, damaged if anydoc.format_from_path(name) else BINARY) from None
    except anydoc.ConvertError as error:
        raise DocumentError(name, f"cannot be read: {error}.") from None
    text = MARKUP.sub(_plain, text.replace("\0", ""))
    text += "".join(f"\n[{note}]\n" for note in dict.fromkeys(_left_out(data)))
    if not text.strip():
        raise DocumentError(name, "has no text. If it holds only pictures, they need OCR.")
    if kind == "doc":
        text += f"\n[{doc_warning(data, name)}]\n"
    return text


def _plain(match: re.Match[str]) -> str:
    """No one renders this Markdown, and escapes or bold type would hide a phrase from a search."""
    if match["stressed"]:
        return MARKUP.sub(_plain, match["stressed"])
    return match["escaped"] or match[0]


def _left_out(data: bytes) -> Iterator[str]:
    """What anydoc passes over in silence."""
    with suppress(Exception), zipfile.ZipFile(io.BytesIO(data)) as archive:  # it may be no ZIP
        for part in archive.namelist():
            if not re.fullmatch(r"xl/(workbook|worksheets/[^/]+)\.xml", part):
                continue
            with archive.open(part) as file:
                xml = file.read(PART_BYTES)
            if b"idden" in xml and re.search(HIDDEN, xml):
                yield "Hidden sheets, rows or columns are left out."
            if re.search(UNCALCULATED, xml):
                yield "A formula with no saved value shows as an empty cell."
