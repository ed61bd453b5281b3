"""Collects a command's output: live for the screen, and in its final form for the model."""

import re
import time

from tyke.core.events import ToolProgress
from tyke.core.text import truncate
from tyke.safety import known_secrets
from tyke.safety.secrets import LONGEST_SECRET
from tyke.tools.base import ToolContext

SPARE = 700  # bytes of a result kept for the lines that follow the output
ADVICE = " Narrow it with grep, head or tail."

ROWS = 100  # how far up the cursor can go
WIDTH = 65_536  # a longer line can no longer be overwritten
LIVE_PER_SECOND = 20_000  # characters

# ECMA-48: a control sequence, a string such as a title or a link, and a short escape.
ESCAPE = r"\x1b(?:\[([0-?]*)[ -/]*([@-~])|[\]P_^X][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-Z\\`-~])"
UNFINISHED = re.compile(r"\x1b(?:\[[0-?]*[ -/]*|[\]P_^X][^\x07\x1b\n]*\x1b?|[ -/]*)\Z")
LONGEST_ESCAPE = 4096
CONTROL = re.compile(rf"{ESCAPE}|[\r\n\b\a]")
COLOUR = re.compile(r"\x1b\[[0-9;:]*m")


class Terminal:
    """Applies carriage returns, backspaces, erasures and cursor moves, and drops other escapes.

    Unlike an emulator it has no width, so no line is wrapped, and plain text costs almost nothing.
    """

    def __init__(self) -> None:
        self._lines, self._row, self._column, self._held = [""], 0, 0, ""

    def feed(self, text: str) -> str:
        """The text that nothing can change any more."""
        text, self._held = _whole_escapes(self._held + text)
        text = COLOUR.sub("", text).replace("\r\n", "\n")
        at_end = self._row == len(self._lines) - 1 and self._column == len(self._lines[-1])
        if at_end and not re.search(r"[\x1b\r\b\a]", text):
            self._lines[-1:] = (self._lines[-1] + text).rsplit("\n", ROWS)
            self._row, self._column = len(self._lines) - 1, len(self._lines[-1])
        else:
            start = 0
            for match in CONTROL.finditer(text):
                self._write(text[start : match.start()])
                self._control(match[2] or match[0], match[1] or "")
                start = match.end()
            self._write(text[start:])
        if len(self._lines[self._row]) > WIDTH:
            return self.flush()
        gone = min(max(len(self._lines) - ROWS, 0), self._row)
        done, self._lines, self._row = self._lines[:gone], self._lines[gone:], self._row - gone
        return "\n".join([*done, ""])

    def flush(self) -> str:
        """All the rest, which leaves the screen empty."""
        text = "\n".join(self._lines)
        self._lines, self._row, self._column = [""], 0, 0
        return text

    def _write(self, text: str) -> None:
        if text:
            line, start = self._lines[self._row].ljust(self._column), self._column
            self._column += len(text)
            self._lines[self._row] = line[:start] + text + line[self._column :]

    def _control(self, code: str, argument: str) -> None:
        number = int(argument[:3]) if argument.isdigit() else 0
        count, line = number or 1, self._lines[self._row]
        if code == "\n" and self._row == len(self._lines) - 1:
            self._lines.append("")
        if code in "\nBE":
            self._row = min(self._row + count, len(self._lines) - 1)
        elif code in "AF":
            self._row = max(self._row - count, 0)
        elif code in "\bD":
            self._column = max(self._column - count, 0)
        elif code in "CG":
            self._column = min(self._column + count, WIDTH) if code == "C" else count - 1
        elif code == "K":
            after = " " * self._column + line[self._column :] if number == 1 else ""
            self._lines[self._row] = after if number else line[: self._column]
        elif code == "J" and not number:
            self._lines[self._row :] = [line[: self._column]]
        if code in "\r\nEF":
            self._column = 0


def _whole_escapes(text: str) -> tuple[str, str]:
    """`text` split before an escape sequence whose end is still to come."""
    cut = UNFINISHED.search(text, max(len(text) - LONGEST_ESCAPE, 0))
    return (text[: cut.start()], cut[0]) if cut else (text, "")


class Capture:
    """The head and tail of any amount of output, in bounded memory."""

    def __init__(self, context: ToolContext) -> None:
        self._redact, self._room = context.run.redact, max(context.room - SPARE, SPARE)
        self._secrets, self._terminal = context.secrets, Terminal()
        self._root = context.workspace.root
        self._keep = self._room + 2 * LONGEST_SECRET
        self._head = self._tail = ""
        self._bytes, self._gap = 0, False

    def add(self, text: str) -> None:
        self._store(self._terminal.feed(text))

    def text(self) -> str:
        self._store(self._terminal.flush())
        # A dotenv file may have been saved, or a remote added, since the command began.
        known_secrets.learn_workspace(self._secrets, self._root)
        known_secrets.learn_web_logins(self._secrets, self._head + self._tail)
        if not self._gap:
            return truncate(self._redact(self._head + self._tail), self._room, ADVICE)
        # Half a secret would not be recognised, so the text on each side of the gap goes too.
        head = self._redact(self._head)[:-LONGEST_SECRET].encode()[: self._room * 3 // 5]
        tail = self._redact(self._tail)[LONGEST_SECRET:].encode()[-(self._room * 3 // 10) :]
        lost = self._bytes - len(head) - len(tail)
        gap = f"\n[… {lost:,} of {self._bytes:,} bytes left out.{ADVICE}]\n"
        return head.decode(errors="ignore") + gap + tail.decode(errors="ignore")

    def take(self, *, last: bool) -> str:
        """What came since the last take. Unless `last`, the possible start of a secret stays."""
        text = self.text()
        text, held = (text, "") if last else self._secrets.split_unfinished(text)
        self._head, self._tail, self._bytes, self._gap = held, "", len(held.encode()), False
        return text

    def _store(self, text: str) -> None:
        self._bytes += len(text.encode())
        space = self._keep - len(self._head)
        self._head += text[:space]
        tail = self._tail + text[space:]
        self._gap = self._gap or len(tail) > self._keep
        self._tail = tail[-self._keep :]


class LiveOutput:
    """Emits output as it comes, as plain text. Of a flood, each second's excess is left out."""

    def __init__(self, context: ToolContext) -> None:
        self._context, self._escape, self._held = context, "", ""
        self._second, self._left = 0, 0

    def add(self, text: str) -> None:
        run = self._context.run
        text, self._escape = _whole_escapes(self._escape + text)
        text = re.sub(ESCAPE, "", text).replace("\r\n", "\n").replace("\r", "\n")
        text, self._held = self._context.secrets.split_unfinished(run.redact(self._held + text))
        if (second := int(time.monotonic())) != self._second:
            self._second, self._left = second, LIVE_PER_SECOND
        if text and self._left:
            shown = text if len(text) < self._left else text[: self._left] + "\n[…]\n"
            self._left = max(self._left - len(text), 0)
            run.emit(ToolProgress(self._context.call_id, shown))
