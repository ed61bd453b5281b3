"""A question that takes a typed answer or a click."""

from collections.abc import Mapping
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.style import Style
from textual.widgets import Input, Static

from tyke.core.events import Word, chosen
from tyke.core.text import escape_controls
from tyke.frontends.terminal.questions import labels


def question(title: str, choices: Mapping[Word, str], action: str) -> Content:
    """`choices` are labels by their words. A click on one calls `action` with the word."""
    links = (
        Content(label).stylize(Style.from_meta({"@click": f"{action}('{word}')"}))
        for word, label in choices.items()
    )
    heading = Content.styled(escape_controls(title).replace("\n", "\\n"), "bold $text-warning")
    return Content("\n").join([heading, Content("  ").join(links)]) if choices else heading


class ChoiceDialog(ModalScreen[str]):
    """Ends with the first word of the phrase that was chosen. All else is `cancel`."""

    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [("escape", "dismiss('cancel')")]

    def __init__(self, title: str, *phrases: str) -> None:
        super().__init__()
        self.heading = title
        self.offered = {phrase.split()[0]: phrase for phrase in (*phrases, "cancel")}

    def compose(self) -> ComposeResult:
        yield Vertical(
            Static(question(self.heading, labels(self.offered), "screen.dismiss")),
            Input(placeholder="Type an answer, then Enter", compact=True),
        )

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        if self.is_current:
            self.dismiss(chosen(event.value, self.offered) or "cancel")
