"""Lays out the four panes, and carries news between them."""

import os
import tempfile
from pathlib import Path
from typing import ClassVar

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Grid
from textual.widgets import Footer, Tree

from tyke.core import paths
from tyke.core.text import listed
from tyke.frontends.chat.controller import ChatController
from tyke.frontends.chat.signals import hung_up
from tyke.frontends.ide.choice import ChoiceDialog
from tyke.frontends.ide.colours import palette, theme
from tyke.frontends.ide.editor import Editor
from tyke.frontends.ide.files import FileTree
from tyke.frontends.ide.panes import ChatPane, MessageLine, ShellPane

FRAME = 0.04  # seconds


class Ide(App[None]):
    CSS_PATH = "ide.tcss"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = "#chat InputBox"
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (110, "wide")]  # noqa: RUF012 (Textual's own type)
    BINDINGS: ClassVar[list[BindingType]] = [
        *(
            Binding(f"f{number}", f"pane('{name}')", show=False, priority=True)
            for number, name in enumerate(("files", "editor", "shell", "chat"), 1)
        ),
        Binding("escape", "escape", show=False),
        Binding("ctrl+p", "open", "Open", priority=True),
        Binding("ctrl+s", "save", "Save"),
        Binding("ctrl+f", "find", "Find", priority=True),
        Binding("ctrl+c", "stop", "Stop"),
        Binding("f5", "zoom", "Zoom"),
        Binding("ctrl+t", "shade", "Light/dark"),
        Binding("ctrl+q", "quit", "Quit"),
    ]

    def __init__(self, controller: ChatController) -> None:
        super().__init__()
        workspace = controller.session.workspace
        self.controller, self.facts = controller, MessageLine(id="facts")
        self.files, self.editor = FileTree(workspace), Editor(workspace)
        self.chat, self.shell = ChatPane(controller), ShellPane(controller)
        self.failure: Exception | None = None
        self._was_busy = self._discard = False
        self.ansi_theme_dark, self.ansi_theme_light = palette("dark"), palette("light")
        self.register_theme(theme("dark"))
        self.register_theme(theme("light"))
        # Some terminals say what their background is: 7 and 15 are white.
        self.theme = "light" if os.environ.get("COLORFGBG", "").endswith((";7", ";15")) else "dark"

    def compose(self) -> ComposeResult:
        yield Grid(self.files, self.editor, self.chat, self.shell)
        yield self.facts
        yield Footer()

    def on_mount(self) -> None:
        self.controller.open()
        self._catch_up()
        self.set_interval(FRAME, self._catch_up)
        self.set_interval(0.5, self._look_at_disk)

    def shut(self) -> list[Path]:
        """End all jobs. After a signal or a crash, returns copies of what was unsaved."""
        self.shell.worker.close()
        self.controller.close()
        copies = []
        for buffer in () if self._discard else self.editor.unsaved:
            folder = paths.private(paths.data_dir() / "unsaved")
            copies.append(Path(tempfile.mkdtemp(dir=folder), buffer.path.name))
            copies[-1].write_bytes(buffer.base.encode(buffer.text))
        return copies

    def _fatal_error(self) -> None:
        """In place of Textual's report, which prints every local variable: keys, perhaps."""
        self.failure = self._exception
        self.exit(return_code=1)

    def on_tree_node_selected(self, event: Tree.NodeSelected[Path]) -> None:
        if event.node.data and not event.node.allow_expand:
            self.editor.open(event.node.data)
            if self.editor.current:
                self.action_pane("editor")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Keys that move the focus have priority, or what is typed next could overtake them."""
        return not (isinstance(self.screen, ChoiceDialog) and action in ("pane", "open", "find"))

    def action_pane(self, name: str) -> None:
        pane = getattr(self, name)
        if self.screen.maximized not in (None, pane):
            self.screen.maximize(pane, container=False)
        self.screen.set_focus(pane) if pane is self.files else pane.enter()

    def action_escape(self) -> None:
        """Go to the chat. From there, or from a busy shell, stop what is running."""
        if self.shell.has_focus_within and self.shell.worker.busy:
            self.shell.worker.interrupt()
        elif self.chat.has_focus_within:
            self.action_stop()
        else:
            self.action_pane("chat")

    def action_zoom(self) -> None:
        if self.screen.maximized:
            self.screen.minimize()
        elif pane := next((p for p in self.query(".pane") if p.has_focus_within), None):
            self.screen.maximize(pane, container=False)

    def action_open(self) -> None:
        self.action_pane("editor")
        self.editor.prompt(self.editor.opener)

    def action_find(self) -> None:
        if self.editor.current:
            self.action_pane("editor")
            self.editor.prompt(self.editor.finder)

    def action_save(self) -> None:
        self.editor.save(self.editor.current)
        self.files.wake.set()

    def action_stop(self) -> None:
        self.controller.worker.interrupt()

    def action_shade(self) -> None:
        self.theme = "light" if self.current_theme.dark else "dark"

    def action_answer(self, choice: str) -> None:
        if choice in self.controller.choices:
            self.chat.answer(choice)

    async def action_quit(self) -> None:
        def settle(choice: str | None) -> None:
            self._discard = choice == "discard"
            if self._discard or (choice == "save" and all(map(self.editor.save, unsaved))):
                self.exit()

        if not (unsaved := self.editor.unsaved):
            self.exit()
        elif not isinstance(self.screen, ChoiceDialog):
            names = listed([buffer.path.name for buffer in unsaved])
            self.push_screen(ChoiceDialog(f"Unsaved: {names}", "save and quit", "discard"), settle)

    def _catch_up(self) -> None:
        controller = self.controller
        self.chat.catch_up()
        self.shell.catch_up()
        self.facts.show(controller.footer(self.size.width - 2))
        busy = controller.worker.busy or self.shell.worker.busy
        if controller.changed or self._was_busy > busy:
            self._look_at_disk()
            self.files.wake.set()
        self._was_busy = busy
        # Under nohup no signal comes, and Textual would read the dead terminal for ever.
        if controller.killed or (not self.is_headless and hung_up()):
            self.exit()
        elif controller.over:
            controller.over = False
            self.call_later(self.action_quit)

    def _look_at_disk(self) -> None:
        if self.controller.changed:
            name, row = self.controller.changed.pop()
            if os.path.isfile(path := self.controller.session.workspace.root / name):
                self.editor.show_change(path, row)
        self.editor.follow()
        self.files.unsaved = {buffer.path for buffer in self.editor.unsaved}
