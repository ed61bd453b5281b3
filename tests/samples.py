"""Makes small documents in the formats that people have."""

import io
import json
import zipfile
from base64 import b64decode

PNG = b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)


def saved(save):
    save(buffer := io.BytesIO())
    return buffer.getvalue()


def word(*paragraphs, header=""):
    import docx

    document = docx.Document()
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)
    if header:
        document.sections[0].header.paragraphs[0].text = header
    return saved(document.save)


def workbook(*rows, hidden=False):
    import openpyxl

    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    if hidden:
        book.create_sheet("Old").sheet_state = "hidden"
    return saved(book.save)


def open_document(text):
    names = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "text")
    )
    body = f"<office:body><office:text><text:p>{text}</text:p></office:text></office:body>"
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.text")
        root = "office:document-content"
        archive.writestr("content.xml", f"<{root} {names}>{body}</{root}>")
    return buffer.getvalue()


def pdf(*pages, fields=None, padding=0, password=None):
    """Each page is its lines of text. An empty one stands for a scan."""
    from pypdf import PdfWriter
    from pypdf.generic import ContentStream, DictionaryObject, NameObject, TextStringObject

    def entries(**values):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in values.items()})

    writer = PdfWriter()
    font = entries(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in pages:
        page = writer.add_blank_page(595, 842)
        page[NameObject("/Resources")] = entries(Font=entries(F=font))
        lines = "".join(f"({line}) Tj T* " for line in text.splitlines())
        content = ContentStream(None, writer)
        content.set_data(f"BT /F 10 Tf 14 TL 50 800 Td {lines}ET".encode())
        page.replace_contents(content)
    for label, value in (fields or {}).items():
        field = entries(T=TextStringObject(label), V=TextStringObject(value))
        writer.add_annotation(0, field | entries(Subtype=NameObject("/Widget")))
    if padding:
        writer.add_attachment("padding", bytes(padding))
    if password:
        writer.encrypt(password)
    return saved(writer.write)


def notebook(*sources):
    plot = {"image/png": "iVBOR" * 14_000, "text/plain": ["<Figure>"]}
    outputs = [
        {"output_type": "stream", "text": ["mean 4.2\n"]},
        {"output_type": "display_data", "data": plot},
    ]
    cells = [
        {"cell_type": "code", "source": source.splitlines(True), "outputs": outputs}
        for source in sources
    ]
    return (json.dumps({"cells": cells, "nbformat": 4}, indent=1) + "\n").encode()


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def mail(subject, body, attachments=None):
    from email.message import EmailMessage

    message = EmailMessage()
    message["From"], message["To"] = "Zoë <zoe@example.org>", "office@example.org"
    message["Date"], message["Subject"] = "Fri, 02 Jan 2026 10:00:00 +0100", subject
    message.set_content(body, cte="base64")
    for name, data in (attachments or {}).items():
        message.add_attachment(data, "application", "octet-stream", filename=name)
    return message.as_bytes()


def compound_file(tree):
    """An OLE file, from a dict of small streams (bytes) and storages (dicts). Under 60 KB."""
    from struct import pack

    none, end, entries, small, small_chain = 0xFFFFFFFF, 0xFFFFFFFE, [], bytearray(), []

    def stored(data, size, heap, chain):
        start, count = len(chain), -(-len(data) // size)
        heap += data.ljust(count * size, b"\0")
        chain += [*range(start + 1, start + count), end]
        return start

    def add(name, content, sibling):
        entries.append(entry := [name, 1, sibling, none, 0, 0])
        number = len(entries) - 1
        if isinstance(content, dict):
            for inner in content.items():
                entry[3] = add(*inner, entry[3])
        else:
            entry[1], entry[4:] = 2, (stored(content, 64, small, small_chain), len(content))
        return number

    add("Root Entry", tree, none)
    sectors, chain = bytearray(), [0xFFFFFFFD]
    entries[0][1], entries[0][4:] = 5, (stored(bytes(small), 512, sectors, chain), len(small))
    listing = b"".join(
        pack("<64sHBB", name.encode("utf-16-le"), 2 * len(name) + 2, kind, 1)
        + pack("<III36xIQ", none, sibling, child, start, size)
        for name, kind, sibling, child, start, size in entries
    )
    first = stored(listing, 512, sectors, chain)
    table = stored(pack(f"<{len(small_chain)}I", *small_chain), 512, sectors, chain)
    counts = 1, first, 0, 4096, table, len(chain) - table, end, 0, 0
    header = bytes.fromhex("d0cf11e0a1b11ae1") + pack("<16x5H10x9I", 62, 3, 65534, 9, 6, *counts)
    return (
        header.ljust(512, b"\xff") + pack(f"<{len(chain)}I", *chain).ljust(512, b"\xff") + sectors
    )
