"""Reads a mail as its headers, its text and its attachments."""

import mimetypes
import re
from collections.abc import Iterator
from contextlib import suppress
from email import message_from_bytes, policy
from email.message import Message
from typing import Any, NamedTuple

from tyke.core.encoding import decode_text
from tyke.documents.read.visible_text import VisibleText

HEADERS = ("From", "To", "Cc", "Bcc", "Reply-To", "Date", "Subject")
ENCRYPTED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")


class Mail(NamedTuple):
    text: str
    attachments: list[tuple[str, bytes]]


class RawHeaders(policy.Compat32):
    """Leaves headers as text. The newer policy is several times slower, and rewrites addresses."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        return " ".join(decode_text(value.encode(errors="surrogateescape")).split())


def split_mailbox(data: bytes) -> Iterator[bytes]:
    """In a mail's text, "From " at a line's start is stored as ">From ", or no header follows."""
    for message in re.split(rb"(?m)^From .*\n(?=[!-9;-~]+:)", data)[1:]:
        yield re.sub(rb"(?m)^>(>*From )", rb"\1", message)


def read_mail(data: bytes) -> Mail:
    message = message_from_bytes(data.removeprefix(b"\xef\xbb\xbf").lstrip(), policy=RawHeaders())
    attachments: list[tuple[str, bytes]] = []
    body = _text(message, attachments)
    return Mail(mail_text({name: _header(message, name) for name in HEADERS}, body), attachments)


def mail_text(headers: dict[str, str], body: str) -> str:
    lines = [f"{name}: {' '.join(text.split())}" for name, text in headers.items() if text.strip()]
    text = "\n".join([*lines, "", body.strip()]).replace("\r\n", "\n").replace("\0", "")
    return text.rstrip().encode(errors="replace").decode() + "\n"


def _header(message: Message, name: str) -> str:
    return _unencoded(", ".join(message.get_all(name, [])))


def _unencoded(text: str) -> str:
    """Decodes words such as `=?utf-8?q?Zo=C3=AB?=`."""
    return str(policy.default.header_factory("Subject", text)) if "=?" in text else text


def _text(part: Any, attachments: list[tuple[str, bytes]]) -> str:
    """What a mail program shows of `part`. The rest is added to `attachments`."""
    kind, name = part.get_content_type(), _unencoded(part.get_filename(""))
    if kind in ENCRYPTED:
        return "[This mail is encrypted or sealed with a signature, so its text cannot be read.]"
    if kind in ("message/rfc822", "message/global") and part.is_multipart():
        data = part.get_payload(0).as_bytes(
            policy=RawHeaders(max_line_length=None, mangle_from_=False)
        )
        attachments.append((f"{(name or 'message').removesuffix('.eml')}.eml", data))
        return ""
    if kind == "message/delivery-status":
        return "".join(map(str, part.get_payload()))
    if part.is_multipart():
        texts = [_text(each, attachments) for each in part.get_payload()]
        if kind == "multipart/alternative":
            # The plainest comes first, but may only say where to see the mail.
            return next((t for t in texts if len(t) * 3 >= max(map(len, texts))), "")
        return "\n\n".join(text.strip() for text in texts if text.strip())
    data = part.get_payload(decode=True) or b""
    is_text = kind in ("text/plain", "text/html") or kind.startswith("multipart/")
    if name or not is_text or part.get_content_disposition() == "attachment":
        attachments.append((name or f"attachment{mimetypes.guess_extension(kind) or ''}", data))
        return ""
    text = decoded(data, part.get_content_charset())
    if kind == "text/html":
        return VisibleText(text, "").text
    if str(part.get_param("format")).lower() == "flowed":
        joint = "" if str(part.get_param("delsp")).lower() == "yes" else " "
        text = re.sub(r"(?<!\n--) \r?\n(?![>\r\n])", joint, text)
    return text


def decoded(data: bytes, charset: str | None) -> str:
    """Labels are read as browsers do: what says Latin-1 is Windows-1252."""
    import webencodings

    if charset and charset != "us-ascii":
        known = webencodings.lookup(charset)
        with suppress(LookupError, UnicodeError):
            return data.decode(known.codec_info.name if known else charset)
    return decode_text(data)
