"""Changes text in a file's bytes, leaving every other byte as it was."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import chain, islice, repeat
from unicodedata import normalize

from tyke.core import bounded_json
from tyke.core.encoding import decode, encode_like
from tyke.core.errors import ToolError
from tyke.safety.secrets import MASK

NEWLINE = r"(?:\r\n|\r(?!\n)|(?<!\r)\n)"
ACCENT = r"[\u0300-\u036f\u3099\u309a]"  # stored after its letter
# What a model is shown in place of a secret, and of a byte that is no character.
STAND_IN = rf"{MASK}|\ufffd"
LINE_NUMBER = r"(?m)^\d+\t"  # as read_file puts before each line of a long file


class NotFound(ToolError):
    """The text to replace is not there."""


def edited(data: bytes, change: Callable[[str], str]) -> bytes:
    """`data` with its text changed, in the encoding that it had."""
    try:
        text, encoding = decode(data, "surrogateescape")
        lossless = encode_like(data, text) == data
    except UnicodeError:
        text, lossless = "", False
    if "\0" in text:
        raise ToolError("The file is binary.")
    if not lossless:
        raise ToolError("The file's encoding is damaged, and an edit would change other text.")
    try:
        return encode_like(data, change(text))
    except UnicodeEncodeError as error:
        raise ToolError(
            f"The file is in {encoding}, which has no {error.object[error.start]!r}. "
            "Leave that out, or convert the file to UTF-8 first."
        ) from None


def replace_text(text: str, old: str, new: str, every: bool = False, line: int = 0) -> str:
    """Put `new` for `old`: everywhere, or at its one place. `line` chooses among several."""
    require_change(old, new)
    pattern = _pattern(old)
    if not (first := pattern.search(text)):
        raise NotFound(_miss(text, old))
    if every:
        return pattern.sub(lambda match: _fitted(text, match.start(), match.end(), new), text)
    spans = [first.span()]
    while later := pattern.search(text, spans[-1][0] + 1):  # two places may overlap
        spans.append(later.span())
    if line and len(spans) > 1:
        start, end = _line_span(text, line)
        spans = [span for span in spans if start <= span[0] < end] or spans
    if len(spans) > 1:
        lines = [len(re.findall(NEWLINE, text[:at])) + 1 for at, _ in spans[:8]]
        raise _ambiguous(len(spans), lines)
    start, end = spans[0]
    return text[:start] + _fitted(text, start, end, new) + text[end:]


def in_word(
    data: bytes, name: str, old: str, new: str, every: bool = False, line: int = 0
) -> tuple[bytes, int]:
    """As `replace_text`, for a Word file. Also returns how many places were changed."""
    from tyke.documents import worker
    from tyke.documents.write.word_edit import replace

    require_change(old, new)
    replaced = worker.call(name, replace, data, old, new, every, line)
    if replaced.data:
        return replaced.data, len(replaced.lines)
    if replaced.lines:
        raise _ambiguous(len(replaced.lines), replaced.lines[:8])
    raise NotFound(_miss(replaced.text, old))


def require_change(old: str, new: str) -> None:
    if not old:
        raise ToolError("old_text is empty. Give the exact text to replace, or a line number.")
    if old == new:
        raise ToolError("new_text is the same as old_text, so nothing would change.")


def _ambiguous(count: int, lines: list[int]) -> ToolError:
    return ToolError(
        f"old_text is there {count} times (lines {', '.join(map(str, lines))}). "
        "Include more of its context, give a line, or set replace_all."
    )


def occurrences(text: str, old: str) -> int:
    return sum(1 for _ in _pattern(old).finditer(text)) if old else 0


def replace_line(text: str, number: int, new: str) -> str:
    """An empty `new` removes the line. One line with no indent keeps the old one's."""
    start, end = _line_span(text, number)
    if not new:
        return text[:start] + text[end:]
    old, new = text[start:end].rstrip("\r\n"), new.removesuffix("\n")
    # The same words with no indent can only be meant to remove it.
    if new[:1].strip() and "\n" not in new and new != old.lstrip():
        new = old[: len(old) - len(old.lstrip())] + new
    return text[:start] + _fitted(text, start, start + len(old), new) + text[start + len(old) :]


def append_text(text: str, more: str) -> str:
    """`more` as whole lines at the end."""
    if not more:
        return text
    opening = "\n" if text[-1:] not in "\r\n" and not more.startswith("\n") else ""
    return text + _fitted(text, len(text), len(text), opening + more.removesuffix("\n") + "\n")


def in_cells(source: str, change: Callable[[str], str], only: bool = False) -> str:
    """Change a notebook's cells as read_file shows them or, failing that, its JSON.

    With `only`, text that is in no cell is not looked for in the JSON, which holds the plots too.
    """
    with suppress(ValueError, LookupError, TypeError, *[NotFound] * (not only)):
        notebook = bounded_json.loads(source)
        before = ["".join(cell["source"]) for cell in notebook["cells"]]
        after = change("\0".join(before)).split("\0")
        for cell, old, new in zip(notebook["cells"], before, after, strict=True):
            if new != old:
                cell["source"] = new.splitlines(keepends=True)
        return json.dumps(notebook, indent=1, ensure_ascii=False) + "\n"  # as Jupyter saves it
    return change(source)


def like(old: bytes, content: str) -> bytes:
    """New content with the line endings and, if it can hold it, the encoding of the old."""
    text, encoding = decode(old)
    if "\0" in text:
        return content.encode()
    if len(endings := set(re.findall(r"\r\n|\r|\n", text))) == 1 and endings != {"\n"}:
        content = re.sub(r"\r?\n", endings.pop(), content)
    try:
        return encode_like(old, content if encoding == "utf-8" else content.removeprefix("\ufeff"))
    except UnicodeEncodeError:
        return content.encode()


def check_stand_ins(old: bytes, new: bytes, redact: Callable[[str], str]) -> None:
    """Refuse to save a stand-in over the bytes that it stands for."""
    for mark in {match[0] for match in re.finditer(STAND_IN, redact(decode(old).text))}:
        if mark in decode(new, "ignore").text and mark not in decode(old, "ignore").text:
            raise ToolError(
                f"{mark} only stands for what is in the file, and writing it would lose that. "
                "Use edit_file on the text around it."
            )


def _pattern(old: str) -> re.Pattern[str]:
    """Matches `old` as a model sees it: with any line ending, and accents joined or apart."""

    def forms(character: str) -> str:
        apart = normalize("NFD", character)
        return re.escape(character) if apart == character else f"(?:{character}|{re.escape(apart)})"

    lines = (
        f"(?:{re.escape(line)}|{''.join(map(forms, normalize('NFC', line)))})"
        if not line.isascii()
        else re.escape(line)
        for line in _split(old)
    )
    return re.compile(f"{NEWLINE.join(lines)}(?!{ACCENT})")


def _split(text: str) -> list[str]:
    return re.split(NEWLINE, text.removeprefix("\ufeff"))


def _fitted(text: str, start: int, end: int, new: str) -> str:
    """`new`, with the line endings of the text that it replaces."""
    first, *rest = _split(new)
    if not rest:
        return first
    nearby = re.compile(NEWLINE).search(text, start) or re.search(NEWLINE, text)
    endings = re.findall(NEWLINE, text[start:end]) or [nearby[0] if nearby else "\n"]
    return first + "".join(chain(*zip(chain(endings, repeat(endings[-1])), rest, strict=False)))


def _line_span(text: str, number: int) -> tuple[int, int]:
    """Where a line starts, and where the next does."""
    lines = r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+"
    if number > 0 and (found := next(islice(re.finditer(lines, text), number - 1, None), None)):
        return found.span()
    raise ToolError(f"There is no line {number}: the last is {len(re.findall(lines, text))}.")


def _miss(text: str, old: str) -> str:
    from difflib import get_close_matches

    if stand_in := re.search(STAND_IN, old):
        return f"{stand_in[0]} only stands for what is there. Leave it out of old_text."
    if (bare := re.sub(LINE_NUMBER, "", old)) != old and occurrences(text, bare):
        return "The line numbers are not in the file. Leave them out of old_text and new_text."
    lines, wanted = _split(text), old.strip().splitlines() or [""]
    stripped = [line.strip()[:200] for line in lines]
    near = get_close_matches(wanted[0].strip()[:200], set(stripped[:20_000]), n=1, cutoff=0.4)
    if not near:
        return "old_text is not in the file. Read the file, and copy the text exactly."
    start = stripped.index(near[0])
    nearest = "\n".join(lines[start : start + len(wanted)])
    spacing = "".join(old.split()) in "".join(text.split())
    why = " Only the whitespace differs (tabs or spaces)." if spacing else ""
    return f"old_text is not in the file.{why} Nearest, at line {start + 1}: {nearest!r}"
