"""Reads RTF, EPUB, `.doc` and `.ppt` as Markdown with anydoc, and hands on workbooks."""

import re

from tyke.core import parts
from tyke.documents.read.document import BINARY, DocumentError
from tyke.documents.read.legacy import doc_warning, marked_rtf
from tyke.documents.read.sheets import workbook_text
from tyke.documents.workbook import is_workbook

MARKUP = re.compile(
    r"""^(?P<fence>`{3,}).*\n(?:.*\n)*?(?P=fence)$ | `[^`\n]+`  # code, which is as it was typed
    | \\(?P<escaped>[\\`*_\[\]<>#~$&!.()+-])
    | (?P<stars>\*{1,3})(?!\s)(?P<stressed>(?:\\.|[^\\*|\n])++)(?<!\s)(?P=stars)""",
    re.MULTILINE | re.VERBOSE,
)


def office_text(data: bytes, name: str) -> str:
    if is_workbook(data, name):
        return workbook_text(data, name)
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
