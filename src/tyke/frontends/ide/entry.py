"""The input of the chat and shell panes: several lines, a history, and Tab to complete."""

from collections.abc import Callable

from textual import events
from textual.widgets import TextArea

from tyke.frontends.ide.buffer import pasted

NEWLINES = ("alt+enter", "shift+enter", "ctrl+j")
PASTE_GAP = 0.005  # seconds: nobody types this fast


class InputBox(TextArea):
    def __init__(
        self, placeholder: str, earlier: list[str], keys: Callable[[events.Key], bool]
    ) -> None:
        """`keys` hears of each key first, and says whether it has dealt with it."""
        super().__init__(placeholder=placeholder, compact=True, highlight_cursor_line=False)
        self.earlier, self.keys = earlier, keys
        self._enter: events.Key | None = None  # pressed, and not yet acted on
        self._back, self._draft = 0, ""  # how far into the history, and what was there before

    @property
    def typed(self) -> str:
        return self.get_text_range((0, 0), self.cursor_location)

    @property
    def _recalled(self) -> str:
        return pasted(self.earlier[-self._back]) if self._back else self._draft

    def take(self) -> str:
        text, self._back = self.text, 0
        if text.strip() and self.earlier[-1:] != [text]:
            self.earlier.append(text)
        self.load_text("")
        return text

    def put(self, word: str, over: int) -> None:
        """In place of the `over` characters before the cursor."""
        row, column = self.cursor_location
        self.replace(word, (row, column - over), (row, column), maintain_selection_offset=False)

    def on_paste(self, event: events.Paste) -> None:
        event.text = pasted(event.text)

    def on_key(self, event: events.Key) -> None:
        if self._enter:  # a key in the same instant as Enter is a paste with no markers
            pasting = event.time - self._enter.time < PASTE_GAP and self.text[:1] not in ("/", "!")
            self._settle_enter(pasting)
        key, at = event.key, self.cursor_location
        browsing = self._back and self.cursor_at_end_of_text and self.text == self._recalled
        if key in NEWLINES or (key == "enter" and self.typed.endswith("\\")):
            self.put("\n", key == "enter")
        elif key == "enter" and self.text:
            self._enter = event
            self.set_timer(4 * PASTE_GAP, self._settle_enter)
        elif key == "up" and (browsing or self.navigator.is_first_wrapped_line(at)):
            self._recall(1)
        elif key == "down" and self.navigator.is_last_wrapped_line(at):
            self._recall(-1)
        elif not self.keys(event):
            return
        event.prevent_default()
        event.stop()

    def _settle_enter(self, pasting: bool = False) -> None:
        event, self._enter = self._enter, None
        if event and pasting:
            self.put("\n", 0)
        elif event:
            self.keys(event)

    def _recall(self, step: int) -> None:
        if 0 <= self._back + step <= len(self.earlier):
            self._draft = self._draft if self._back else self.text
            self._back += step
            self.load_text(self._recalled)
            self.move_cursor(self.document.end)
