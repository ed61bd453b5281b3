"""Reads an Outlook `.msg`, whose properties [MS-OXMSG] stores as streams of an OLE file."""

import io
import struct
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from typing import Any

from tyke.core import parts
from tyke.documents.read.containers.mail import Mail, decoded, mail_text
from tyke.documents.read.visible_text import VisibleText

SUBJECT, SENT, RECEIVED, BODY, RICH_BODY, HTML = 0x0037, 0x0039, 0x0E06, 0x1000, 0x1009, 0x1013
SENDER = 0x0C1A, 0x5D01, 0x0C1F  # a name, an Internet address, and an address of any kind
RECIPIENT, ROLE = (0x3001, 0x39FE, 0x3003), 0x0C15
ROLES = {1: "To", 2: "Cc", 3: "Bcc"}
FILE_NAMES, CONTENT = (0x3707, 0x3704, 0x3001), 0x3701
CODE_PAGE, HTML_CODE_PAGE = 0x3FFD, 0x3FDE
# Bytes before the numbers of a file's own mail, of an attached mail, and of a recipient.
TOP, EMBEDDED, OTHER = 32, 24, 8


class MessageProperties:
    def __init__(self, file: Any, folder: str, skip: int, charset: str | None = None) -> None:
        self.file, self.folder = file, folder
        fixed = self._stream("__properties_version1.0")[skip:]
        entries = struct.iter_unpack("<HHIQ", fixed[: len(fixed) // 16 * 16])
        self._numbers = {id: n & 0xFFFFFFFF if kind == 3 else n for kind, id, _, n in entries}
        self._charset = self.charset(CODE_PAGE) or charset

    def number(self, id: int) -> int:
        return int(self._numbers.get(id, 0))

    def charset(self, id: int) -> str | None:
        return f"cp{self.number(id)}" if self.number(id) else None

    def data(self, id: int, kind: str = "0102") -> bytes:
        return self._stream(f"__substg1.0_{id:04X}{kind}")

    def text(self, id: int) -> str:
        wide = self.data(id, "001F").decode("utf-16-le", "replace")
        return (wide or decoded(self.data(id, "001E").rstrip(b"\0"), self._charset)).rstrip("\0")

    def person(self, name: int, *addresses: int) -> str:
        address = next((text for text in map(self.text, addresses) if "@" in text), "")
        if not address or self.text(name) in ("", address):
            return address or self.text(name)
        return f"{self.text(name)} <{address}>"

    def within(self, prefix: str) -> list["MessageProperties"]:
        folders = ("/".join(path) for path in self.file.listdir(streams=False, storages=True))
        own = [each for each in folders if each[:-8] == f"{self.folder}{prefix}_version1.0_#"]
        return [MessageProperties(self.file, f"{each}/", OTHER, self._charset) for each in own]

    def _stream(self, name: str) -> bytes:
        name = self.folder + name
        return bytes(self.file.openstream(name).read()) if self.file.exists(name) else b""


def read_outlook(data: bytes) -> Mail:
    try:
        import olefile
    except ImportError:
        raise ValueError(parts.advice("olefile")) from None
    with olefile.OleFileIO(io.BytesIO(data)) as file:
        if not file.exists("__properties_version1.0"):
            raise ValueError("it is no Outlook message")
        return _mail(MessageProperties(file, "", TOP))


def _mail(message: MessageProperties) -> Mail:
    headers, people = {"From": message.person(*SENDER)}, message.within("__recip")
    for role, label in ROLES.items():
        chosen = [each.person(*RECIPIENT) for each in people if each.number(ROLE) & 0xF == role]
        headers[label] = ", ".join(chosen)
    if ticks := message.number(SENT) or message.number(RECEIVED):
        start = datetime(1601, 1, 1, tzinfo=UTC)
        headers["Date"] = format_datetime(start + timedelta(microseconds=ticks // 10))
    headers["Subject"] = message.text(SUBJECT)
    body = message.text(BODY)
    if not body.strip():
        html = message.text(HTML) or decoded(message.data(HTML), message.charset(HTML_CODE_PAGE))
        body = VisibleText(html, "").text
    if not body and message.data(RICH_BODY):
        body = "[The text is kept only in Outlook's own format. Save the mail as .eml to read it.]"
    attachments = []
    for each in message.within("__attach"):
        name = next(filter(None, map(each.text, FILE_NAMES)), "attachment")
        folder = f"{each.folder}__substg1.0_{CONTENT:04X}000D/"
        if message.file.exists(f"{folder}__properties_version1.0"):  # a forwarded mail
            inner = _mail(MessageProperties(message.file, folder, EMBEDDED))
            body += f"\n\n[Attached mail]\n{inner.text}"
            attachments += inner.attachments
        else:
            attachments.append((name, each.data(CONTENT)))
    return Mail(mail_text(headers, body), attachments)
