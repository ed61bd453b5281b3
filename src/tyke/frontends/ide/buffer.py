"""One open file: its text and undo history, and what the disk held when the two last agreed."""

import os
import re
from codecs import BOM_UTF8
from collections import Counter
from difflib import SequenceMatcher
from functools import partial
from itertools import chain, count
from pathlib import Path

from textual import events
from textual.binding import Binding
from textual.widgets import TextArea

from tyke.core.atomic import write_atomic
from tyke.core.errors import UsageError
from tyke.core.text import UNSEEN, escape_controls
from tyke.documents.write import require_text_name
from tyke.frontends.ide.colours import code_theme

LANGUAGES = {
    **{name: name for name in "css go html java json toml xml yaml".split()},
    **dict.fromkeys(("py", "pyi"), "python"),
    **dict.fromkeys(("sh", "bash"), "bash"),
    **dict.fromkeys(("js", "mjs", "cjs", "jsx", "ts", "tsx"), "javascript"),
    **dict.fromkeys(("md", "agent"), "markdown"),
    "rs": "rust",
    "yml": "yaml",
}
MOST_HIGHLIGHTED = 300_000  # characters; the parser runs at every key
PAGE = 80  # rows
LARGEST = 1_000_000
LONGEST_LINE = 20_000
PICTURES, PRIVATE = 0x2400, 0xF0000  # Unicode's pictures of controls, and its private plane


class Buffer(TextArea):
    BINDINGS = [Binding("ctrl+z", "undo", "Undo")]  # noqa: RUF012 (Textual's own type)

    def __init__(self, path: Path) -> None:
        self.path, self.seen = path, stamp(path)
        self.base = EditedText(read(path))
        self.stale = False  # the disk has moved on, and unsaved work kept the text from following
        text = self.base.text
        super().__init__(
            text,
            language=LANGUAGES.get(path.suffix[1:].lower())
            if len(text) < MOST_HIGHLIGHTED
            else None,
            soft_wrap=False,
            tab_behavior="indent",
            show_line_numbers=True,
            max_checkpoints=1_000,
            compact=True,
        )
        self.register_theme(code_theme())
        self.theme = "tyke"
        if re.search(r"(?m)^\t", text) or path.name == "Makefile":
            self.indent_type = "tabs"

    @property
    def unsaved(self) -> bool:
        return self.text != self.base.text

    @property
    def remark(self) -> str:
        if self.stale:
            return "changed on disk too" if self.unsaved else "changed on disk"
        return "not on disk" if self.base.data is None else "unsaved" * self.unsaved

    def follow(self) -> None:
        """Show what is on disk, unless that would cost unsaved work."""
        now = stamp(self.path)
        if now != self.seen or (self.stale and not self.unsaved):
            self.seen, self.stale = now, self.overtaken()
            if self.stale and not self.unsaved:
                try:
                    self.reload()
                except UsageError:  # it has become binary or huge
                    return

    def overtaken(self) -> bool:
        """Whether saving would overwrite something that this text has never held."""
        try:
            return read(self.path) != self.base.data
        except UsageError:
            return True

    def reload(self) -> None:
        """As one edit, which Ctrl-Z takes back. The cursor goes to what changed."""
        self.base, self.stale = EditedText(read(self.path)), False
        old, new = self.text, self.base.text
        if old != new:
            start = len(shared_start(old, new))
            same = len(shared_start(old[start:][::-1], new[start:][::-1]))
            self.history.checkpoint()
            self.replace(new[start : len(new) - same], self.at(start), self.at(len(old) - same))
            self.history.checkpoint()
            if not self.has_focus:
                self.move_cursor((self.at(start)[0], 0), center=True)

    def save(self) -> None:
        data, target = self.base.encode(self.text), self.path.resolve()  # a link stays a link
        require_text_name(target.name, self.base.data, data)
        try:
            if target.exists() and not os.access(target, os.W_OK):
                raise UsageError(f"{self.path.name} is read-only, so it was not saved.")
            write_atomic(target, data)
        except OSError as error:
            raise UsageError(f"{self.path.name} was not saved: {error.strerror}.") from error
        self.base, self.stale = EditedText(data), False

    def find(self, words: str, *, onward: bool) -> str:
        """Select the match at the cursor, or the next. Case counts if `words` has a capital."""
        flags = re.IGNORECASE if words == words.lower() else 0
        spans = [found.span() for found in re.finditer(re.escape(words), self.text, flags)]
        if not words or not spans:
            return "no match" if words else ""
        row, column = max(self.selection) if onward else min(self.selection)
        here = sum(len(line) + 1 for line in self.document.lines[:row]) + column
        index = next((i for i, span in enumerate(spans) if span[0] >= here), 0)
        self.move_cursor(self.at(spans[index][0]))
        self.move_cursor(self.at(spans[index][1]), select=True, center=True)
        return f"{index + 1} of {len(spans)}"

    def at(self, offset: int) -> tuple[int, int]:
        before = self.text[:offset]
        return before.count("\n"), offset - before.rfind("\n") - 1

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if old_value // PAGE != new_value // PAGE:
            self._build_highlight_map()

    def _build_highlight_map(self) -> None:
        """Textual colours the whole file at every key. The rows around the view are enough."""
        top, document = int(self.scroll_y) // PAGE * PAGE, self.document
        document.query_syntax_tree = partial(  # type: ignore[method-assign]
            type(document).query_syntax_tree,
            document,
            start_point=(top, 0),
            end_point=(top + 3 * PAGE, 0),
        )
        super()._build_highlight_map()

    def on_paste(self, event: events.Paste) -> None:
        event.text = pasted(event.text)

    def on_key(self, event: events.Key) -> None:
        if event.key == "escape":  # a TextArea would go to whichever pane is next
            event.prevent_default()
        elif event.key == "enter":
            event.prevent_default()
            event.stop()
            row, column = min(self.selection)
            before = self.document[row][:column]
            indent = before[: len(before) - len(before.lstrip())]
            self.replace("\n" + indent, *self.selection, maintain_selection_offset=False)


def pasted(text: str) -> str:
    """Terminals send a pasted newline as CR."""
    return escape_controls(re.sub("\r\n?", "\n", text))


def shared_start(*texts: str) -> str:
    return os.path.commonprefix(texts)  # noqa: RUF071 (characters are meant, not folders)


class EditedText:
    """`text` has LF endings, and a harmless stand-in for each control and undecodable byte."""

    def __init__(self, data: bytes | None) -> None:
        self.data = data  # None for a file that is not there
        body = (data or b"").removeprefix(BOM_UTF8).decode(errors="surrogateescape")
        pieces = re.split(r"(\r\n|\n|\r)", body)
        self._endings, text = pieces[1::2], "\n".join(pieces[::2])
        self._originals: dict[int, int] = {}
        taken = set(map(ord, set(text)))
        for odd in sorted(map(ord, set(re.findall(UNSEEN, text)))):
            codes = chain([PICTURES + odd] * (odd < 32), count(PRIVATE + odd % 0x10000))
            taken.add(stand_in := next(code for code in codes if code not in taken))
            self._originals[stand_in] = odd
        self.text = text.translate({odd: code for code, odd in self._originals.items()})

    def encode(self, text: str) -> bytes:
        lines, kinds = text.split("\n"), Counter(self._endings)
        endings = [kinds.most_common(1)[0][0] if kinds else "\n"] * (len(lines) - 1)
        if len(kinds) > 1:
            matcher = SequenceMatcher(None, self.text.split("\n")[:-1], lines[:-1])
            for _, old, old_end, new, new_end in matcher.get_opcodes():
                both = min(old_end - old, new_end - new)
                endings[new : new + both] = self._endings[old : old + both]
        body = "".join(map(str.__add__, lines, [*endings, ""])).translate(self._originals)
        mark = BOM_UTF8 if (self.data or b"").startswith(BOM_UTF8) else b""
        return mark + body.encode(errors="surrogateescape")


def read(path: Path) -> bytes | None:
    """None if there is no such file; a UsageError if it is nothing for an editor."""
    if not os.path.lexists(path):
        return None
    try:
        if not path.is_file():
            raise UsageError(f"{path.name} is not an ordinary file.")
        with path.open("rb") as file:
            data = file.read(LARGEST + 1)
    except OSError as error:
        raise UsageError(f"Cannot open {path.name}: {error.strerror}.") from error
    if b"\0" in data:
        raise UsageError(f"{path.name} is binary (or UTF-16), and this editor is for text.")
    if len(data) > LARGEST or max(map(len, data.splitlines()), default=0) > LONGEST_LINE:
        raise UsageError(
            f"{path.name} is too large to edit here: over {LARGEST // 10**6} MB, or "
            f"{LONGEST_LINE:,} bytes in a line. Try head or grep in the shell."
        )
    return data


def stamp(path: Path) -> tuple[int, ...]:
    """Differs once the file has been written."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
