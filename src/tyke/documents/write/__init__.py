"""Makes and changes documents, and keeps a format's name from a file that is not of that format."""

import re
from pathlib import Path, PurePath

from tyke.core.errors import ToolError

CAN_BE_MADE = (
    "write_file makes Word (.docx) from Markdown, Excel (.xlsx) from CSV, and text such as .md or "
    ".html. query_table's save_as draws charts."
)
# How the files of each format begin.
SIGNATURES = {
    ending: signature
    for endings, signature in {
        ".docx .docm .dotx .dotm .xlsx .xlsm .xlsb .xltx .xltm .pptx .pptm .ppsx .potx": rb"PK",
        ".odt .ods .odp .odg .epub .pages .numbers .zip .jar .whl .apk": rb"PK",
        ".doc .xls .ppt .pps": rb"\xd0\xcf\x11\xe0",
        ".pdf": rb".*%PDF-",
        ".rtf": rb"\{\\rtf",
        ".png": rb"\x89PNG",
        ".jpg .jpeg": rb"\xff\xd8\xff",
        ".gif": rb"GIF8",
        ".bmp": rb"BM",
        ".ico": rb"\0\0\1\0|\x89PNG",
        ".tif .tiff": rb"II[*+]\0|MM\0[*+]",
        ".psd": rb"8BPS",
        ".webp .wav .avi": rb"RIFF|RF64",
        ".heic .avif .mp4 .m4a .mov": rb"\0...(ftyp|moov|mdat|wide|free)",
        ".mkv .webm": rb"\x1a\x45\xdf\xa3",
        ".mp3": rb"ID3|\xff[\xe0-\xff]",
        ".ogg": rb"OggS",
        ".flac": rb"fLaC",
        ".gz .tgz": rb"\x1f\x8b",
        ".bz2": rb"BZh",
        ".xz": rb"\xfd7zXZ",
        ".7z": rb"7z\xbc\xaf",
        ".rar": rb"Rar!",
        ".tar": rb"[^\0]+\0",
        ".sqlite .sqlite3": rb"SQLite format",
        ".parquet": rb"PAR1",
        ".exe .dll": rb"MZ",
        ".ttf .otf .woff .woff2": rb"\0\1\0\0|true|OTTO|wOF[F2]",
    }.items()
    for ending in endings.split()
}
# What tells apart the formats that are ZIP files, by how their endings begin.
MEMBERS = {
    (".doc", ".dot"): "word/",
    (".xl",): "xl/",
    (".pp", ".pot"): "ppt/",
    (".od", ".epub"): "mimetype",
}


def ending(name: str | PurePath) -> str:
    return PurePath(name).suffix.lower()


def require_text_name(name: str, old: bytes | None, text: bytes) -> None:
    """Refuse to save `text` under a binary format's name, unless the file was text already.

    Banks export HTML as `.xls`, and Git LFS leaves text under any name.
    """
    kind = ending(name)
    if kind not in SIGNATURES or (old and not _begins_as(kind, old)):
        return
    if kind != ".rtf" or not _begins_as(kind, text):
        raise ToolError(f"{name} was not saved: text would not open as {kind}. {CAN_BE_MADE}")


def require_fitting_name(source: Path, target: Path) -> None:
    """Refuse to give a file the ending of a binary format that it is not in."""
    import zipfile

    kind = ending(target)
    if kind not in SIGNATURES or kind == ending(source) or not source.is_file():
        return
    member = next((each for stems, each in MEMBERS.items() if kind.startswith(stems)), None)
    if not member and SIGNATURES[kind] == SIGNATURES.get(ending(source)):  # as .jpeg and .jpg
        return
    with source.open("rb") as file:
        fits = _begins_as(kind, file.read(1024))
    if fits and member and zipfile.is_zipfile(source):
        with zipfile.ZipFile(source) as archive:
            fits = any(name.startswith(member) for name in archive.namelist())
    if not fits:
        raise ToolError(
            f"A new name does not convert {source.name}, so it would not open as {kind}. "
            + CAN_BE_MADE
        )


def _begins_as(kind: str, data: bytes) -> bool:
    return bool(re.match(SIGNATURES[kind], data[:1024], re.DOTALL))
