"""The editor pane. A file with unsaved work stays open, out of sight, while another is shown."""

import os
from pathlib import Path
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.suggester import Suggester
from textual.widgets import Input, Static, TextArea

from tyke.core.errors import TykeError, UsageError
from tyke.core.text import escape_controls
from tyke.frontends.chat.mentions import paths
from tyke.frontends.ide.buffer import Buffer
from tyke.frontends.ide.choice import ChoiceDialog
from tyke.safety.workspace import Workspace

WELCOME = "Choose a file in the tree, or press Ctrl-P.\nWhat the agent edits opens here."


class Editor(Vertical):
    ALLOW_MAXIMIZE = True
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "escape", show=False)]

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(id="editor", classes="pane")
        self.workspace = workspace
        self.buffers: dict[Path, Buffer] = {}
        self.current: Buffer | None = None
        self._heading = ""
        self.note = Static(WELCOME, markup=False, id="note")
        self.note.can_focus = True
        self.finder = Input(placeholder="Find: Enter for the next, Esc to close", compact=True)
        self.opener = Input(placeholder="Open or create: a path, or a part of one", compact=True)
        self.opener.suggester = _Paths(workspace)

    def compose(self) -> ComposeResult:
        self.finder.display = self.opener.display = False
        yield from (self.note, self.finder, self.opener)

    @property
    def unsaved(self) -> list[Buffer]:
        return [buffer for buffer in self.buffers.values() if buffer.unsaved]

    def enter(self) -> None:
        self.screen.set_focus(self.current or self.note)

    def open(self, path: Path) -> None:
        path, focused = Path(os.path.realpath(path)), self.has_focus_within
        try:
            if path not in self.buffers:
                self.buffers[path] = Buffer(path)
                self.mount(self.buffers[path], before=self.note)
        except UsageError as refusal:
            self.note.update(escape_controls(str(refusal)))
        self.current = self.buffers.get(path)
        self.note.display = not self.current
        for buffer in list(self.buffers.values()):
            buffer.display = buffer is self.current
            if not buffer.display and not buffer.unsaved:
                self.buffers.pop(buffer.path).remove()
        if focused:
            self.enter()
        self.follow()

    def show_change(self, path: Path, row: int) -> None:
        """Turn to a file that the agent changed, unless the person is at work here."""
        if not self.has_focus_within and not (self.current and self.current.unsaved):
            known = path in self.buffers
            self.open(path)
            if self.current and not known:
                self.call_after_refresh(self.current.move_cursor, (row, 0), center=True)

    @on(TextArea.Changed)
    def follow(self) -> None:
        title = "F2 Editor"
        if buffer := self.current:
            buffer.follow()
            remark = f" ({buffer.remark})" if buffer.remark else ""
            title = f"F2 {'● ' * buffer.unsaved}{self.workspace.show(buffer.path)}{remark}"
        if title != self._heading:
            self._heading, self.border_title = title, Content(escape_controls(title))

    def save(self, buffer: Buffer | None) -> bool:
        """True if it was saved at once."""
        if buffer is None:
            return False

        def settle(choice: str | None) -> None:
            try:
                if choice == "overwrite":
                    buffer.save()
                elif choice == "reload":
                    buffer.reload()
            except TykeError as error:
                self.notify(escape_controls(str(error)), severity="error", markup=False)
            self.follow()

        buffer.follow()
        if buffer.overtaken():
            title = f"{buffer.path.name} has changed on disk since you began to edit it."
            choices = "overwrite it with yours", "reload it (Ctrl-Z brings yours back)"
            self.app.push_screen(ChoiceDialog(title, *choices), settle)
        elif buffer.unsaved or buffer.base.data is None:
            settle("overwrite")
        return not buffer.unsaved

    def prompt(self, line: Input) -> None:
        self.finder.display, self.opener.display = line is self.finder, line is self.opener
        self.screen.set_focus(line)

    def action_escape(self) -> None:
        if self.finder.display or self.opener.display:
            self.finder.display = self.opener.display = False
            self.border_subtitle = ""
            self.enter()
        else:
            self.app.call_later(self.app.run_action, "pane('chat')")

    @on(Input.Changed)
    @on(Input.Submitted)
    def _typed(self, event: Input.Changed | Input.Submitted) -> None:
        entered = isinstance(event, Input.Submitted)
        if event.input is self.finder and self.current:
            self.border_subtitle = self.current.find(event.value, onward=entered)
        elif event.input is self.opener:
            name = event.value.strip()
            exact = not name or os.path.lexists(self.workspace.root / os.path.expanduser(name))
            if not exact and "/" not in name:
                # A bare word may be any part of a path; one with a dot is a file's whole name.
                ending = f"/{name}" if "." in name else ""
                found = (p for p in paths(name, self.workspace) if p[-1] != "/")
                name = next((path for path in found if path.endswith(ending)), name)
            self.border_subtitle = Content(escape_controls(name))
            if entered and name:
                self.opener.value = ""
                self.open(self.workspace.root / os.path.expanduser(name))
                self.action_escape()


class _Paths(Suggester):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(use_cache=False, case_sensitive=True)
        self.workspace = workspace

    async def get_suggestion(self, value: str) -> str | None:
        return next((p for p in paths(value, self.workspace) if p.startswith(value)), None)
