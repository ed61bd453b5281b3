"""Archives and mail, which hold other files. A member has a path, as in `docs.zip/a/b.xlsx`.

This module is cheap to import: it only tells such files and paths from others.
"""

import os
import re
from pathlib import Path
from typing import Literal

ContainerKind = Literal["zip", "mbox", "eml", "msg"]
ENDINGS = (".zip", ".mbox", ".mbx", ".eml", ".msg")
HEADER = rb"(?:\xef\xbb\xbf)?\s*[!-9;-~]+:"
SEPARATOR = rb"From (?![0-9a-f]{40} ).*\n" + HEADER  # a patch from git starts much as a mailbox
SURELY_MAIL = rb"(?im)^(?:Received|Return-Path|Delivered-To|Message-ID|MIME-Version):"


def container_kind(head: bytes, name: str) -> ContainerKind | None:
    """Word files, wheels and much else are ZIPs too, so the name must agree with the first bytes.

    Mail programs also keep mail under names with no ending.
    """
    ending = "".join(re.findall(r"\.[a-z]\w{0,5}$", name.lower()))
    if ending == ".zip":
        return "zip" if head.startswith((b"PK\3\4", b"PK\5\6")) else None
    if ending == ".msg" and head.startswith(b"\xd0\xcf\x11\xe0"):
        return "msg"
    if ending in ENDINGS or (name and not ending and re.search(SURELY_MAIL, head)):
        if re.match(SEPARATOR, head):
            return "eml" if ending == ".eml" else "mbox"
        if re.match(HEADER, head) and (ending == ".eml" or re.search(SURELY_MAIL, head)):
            return "eml"
    return None


def holder(path: Path) -> Path | None:
    """The file on disk that `path` lies within, if it does."""
    if os.path.lexists(path):
        return None
    return next(filter(os.path.isfile, path.parents), None)


def is_packed(path: Path) -> bool:
    """Whether `path` is named as a file that holds others, or lies within one."""
    return (path.name.lower().endswith(ENDINGS) and path.is_file()) or bool(holder(path))
