"""A question that takes one key or one click."""

from collections.abc import Mapping

from textual import events
from textual.app import ComposeResult
from textual.content import Content
from textual.screen import ModalScreen
from textual.style import Style
from textual.widgets import Static

from tyke.core.text import escape_controls


def question(title: str, choices: Mapping[str, str], action: str) -> Content:
    """`choices` are labels by their keys. A click on one calls `action` with the key."""
    links = (
        Content(label).stylize(Style.from_meta({"@click": f"{action}('{key}')"}))
        for key, label in choices.items()
    )
    heading = Content.styled(escape_controls(title).replace("\n", "\\n"), "bold $text-warning")
    return Content("\n").join([heading, Content("  ").join(links)]) if choices else heading


class ChoiceDialog(ModalScreen[str]):
    """Ends with the key of a choice; Escape is `c`, for cancel."""

    def __init__(self, title: str, *words: str) -> None:
        super().__init__()
        self.heading, self.choices = (
            title,
            {word[0]: f"[{word[0]}]{word[1:]}" for word in (*words, "cancel")},
        )

    def compose(self) -> ComposeResult:
        yield Static(question(self.heading, self.choices, "screen.dismiss"))

    def on_key(self, event: events.Key) -> None:
        key = "c" if event.key == "escape" else event.key.lower()
        if key in self.choices and self.is_current:
            event.stop()
            self.dismiss(key)
