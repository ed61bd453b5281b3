"""The blocks in which an editor shows text, images and diffs."""

import re

from acp import schema

from tyke.core.codec import Redact
from tyke.core.encoding import decode
from tyke.core.messages import Image
from tyke.core.text import escape_controls, truncate
from tyke.safety.plan import Plan

CallContent = (
    schema.ContentToolCallContent
    | schema.FileEditToolCallContent
    | schema.TerminalToolCallContent
    | schema.ToolCallContentSession
)

DIFF_BYTES = 4_000_000  # of old and new text in one call. Past it, the unified diff is shown


def text(words: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=words)


def image(part: Image) -> schema.ImageContentBlock:
    return schema.ImageContentBlock(data=part.data, mime_type=part.media_type)


def verbatim(words: str, language: str = "") -> list[CallContent]:
    """Editors read text as Markdown, so it goes in a fence that it cannot close."""
    if not words.strip():
        return []
    words = escape_controls(truncate(words, DIFF_BYTES)).rstrip("\n")
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", words))])
    return [schema.ContentToolCallContent(content=text(f"{fence}{language}\n{words}\n{fence}"))]


def diffs(plan: Plan | None, redact: Redact) -> list[CallContent]:
    """The old and new text of each file; nothing if one is not text, or they are too large."""
    changes = plan.changes if plan else ()
    if sum(len(change.old or b"") + len(change.new) for change in changes) > DIFF_BYTES:
        return []
    found: list[CallContent] = []
    for change in changes:
        old, new = (redact(decode(side or b"").text) for side in (change.old, change.new))
        if "\0" in old or "\0" in new:
            return []
        before = None if change.old is None else old
        found.append(
            schema.FileEditToolCallContent(path=str(change.path), old_text=before, new_text=new)
        )
    return found
