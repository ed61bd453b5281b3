"""The chat and shell panes: each a worker's transcript, above a line to type in."""

from collections.abc import Callable
from dataclasses import replace

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import Input, Static, TextArea

from tyke.core.errors import UsageError
from tyke.core.text import escape_controls
from tyke.frontends.chat import commands, desktop, mentions
from tyke.frontends.chat.controller import ChatController
from tyke.frontends.chat.shell import UserShell
from tyke.frontends.chat.transcript import Transcript
from tyke.frontends.chat.worker import Worker
from tyke.frontends.ide.buffer import pasted, shared_start
from tyke.frontends.ide.choice import question
from tyke.frontends.ide.feed import Feed
from tyke.frontends.terminal.lines import shorten
from tyke.frontends.terminal.questions import HOW_TO_ANSWER, heading

INVITATION = "Ask for something, or /help"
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

    def fill(self, text: str) -> None:
        self.load_text(pasted(text))
        self.move_cursor(self.document.end)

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
            self.fill(self._recalled)


class MessageLine(Static):
    """Takes room only while it has something to say."""

    def show(self, text: Content | str) -> None:
        content = Content(text) if isinstance(text, str) else text
        self.display = bool(content.plain)
        if content != self.content:
            self.update(content)


class Pane(Vertical):
    ALLOW_MAXIMIZE = True

    def __init__(self, id: str, worker: Worker, hint: str, earlier: list[str]) -> None:
        super().__init__(id=id, classes="pane")
        self.worker, self.feed = worker, Feed(worker.transcript)
        self.entry = InputBox(hint, earlier, self.press)
        self.state, self.offers = MessageLine(classes="state"), MessageLine(classes="offers")

    def enter(self) -> None:
        self.screen.set_focus(self.entry)

    def on_click(self) -> None:
        self.enter()

    def submit(self, line: str) -> None:
        raise NotImplementedError

    def completions(self, typed: str) -> tuple[int, list[str]]:
        raise NotImplementedError

    def press(self, event: events.Key) -> bool:
        key = event.key
        if key == "enter":
            self.submit(self.entry.take())
            self.feed.following = True
        elif key == "tab" and self.entry.text:
            over, words = self.completions(self.entry.typed)
            shared = shared_start(*words)
            if words:
                self.entry.put(shared if len(shared) > over else words[0], over)
        elif key == "ctrl+c" and (selected := self.screen.get_selected_text()):
            self.app.copy_to_clipboard(selected)
            self.screen.clear_selection()  # so that the next one stops
        elif key == "ctrl+c" and not self.entry.selected_text:
            self.worker.interrupt() if self.worker.busy else self.entry.load_text("")
        elif key == "pageup":
            self.feed.scroll_page_up(animate=False)
        elif key == "pagedown":
            self.feed.scroll_page_down(animate=False)
        elif key == "ctrl+l":
            self.feed.clear()
        else:
            return False
        return True


class ShellPane(Pane):
    def __init__(self, controller: ChatController) -> None:
        own = [line[2:] for line in controller.history.lines if line.startswith("!!")]
        super().__init__("shell", Worker(Transcript()), "Your own commands", own)
        self.controller, self.shell = controller, UserShell(controller.session.workspace.root)
        self._folder = ""

    def compose(self) -> ComposeResult:
        yield from (self.feed, self.state)
        yield Horizontal(Static("$", classes="mark"), self.entry, classes="entry")

    def catch_up(self) -> None:
        self.feed.catch_up()
        self.state.show(self.worker.activity)
        if (folder := self.controller.session.workspace.show(self.shell.cwd)) != self._folder:
            self._folder, where = folder, "" if folder == "." else f": {escape_controls(folder)}"
            self.border_title = Content(f"F3 Shell{where}")

    def submit(self, line: str) -> None:
        def run() -> None:
            self.worker.transcript.said(line, "$ ")
            self.shell.env["COLUMNS"] = str(width)
            self.shell.run(line, self.worker)

        width = self.feed.scrollable_content_region.width
        if line.strip() == "clear":
            self.feed.clear()
        elif line.strip():
            self.controller.history.add(f"!!{line}", self.controller.session.redact)
            self.worker.start(run)

    def completions(self, typed: str) -> tuple[int, list[str]]:
        from shlex import quote

        word = typed.replace("\n", " ").rpartition(" ")[2]
        found = mentions.paths(
            word, replace(self.controller.session.workspace, root=self.shell.cwd)
        )
        home = "~/" if word.startswith("~/") else ""  # which quotes would keep from expanding
        return len(word), [home + quote(p[len(home) :]) for p in found if p.startswith(word)]


class ChatPane(Pane):
    def __init__(self, controller: ChatController) -> None:
        super().__init__("chat", controller.worker, INVITATION, controller.history.lines[:])
        self.controller, self.todos = controller, MessageLine(id="todos")
        self.reply = Input(compact=True, select_on_focus=False)  # apart: it may hold a secret
        self.row = Horizontal(Static("›", classes="mark"), self.entry, classes="entry")
        self.border_title = "F4 Chat"

    def compose(self) -> ComposeResult:
        self.reply.display = self.offers.display = False
        yield from (self.feed, self.todos, self.state, self.offers, self.row, self.reply)

    def enter(self) -> None:
        self.screen.set_focus(self.reply if self.reply.display else self.entry)

    def catch_up(self) -> None:
        self.feed.catch_up()
        controller, asked = self.controller, self.controller.question
        if controller.copied:
            self.app.copy_to_clipboard(controller.copied.popleft())
        if controller.taken_back:
            prompt = controller.taken_back.popleft()
            self.entry.fill("\n".join(filter(None, [prompt, self.entry.text])))
        if asked:
            self.state.show(question(heading(asked), controller.choices, "app.answer"))
        else:
            self.state.show(self.worker.activity)
        self.entry.placeholder = HOW_TO_ANSWER if asked else INVITATION
        self.todos.show("" if asked else self._todos())  # a diff needs the room
        if self.has_class("asking") != bool(asked):
            self.set_class(bool(asked), "asking")
            self.border_title = "F4 Chat: a question" if asked else "F4 Chat"
            self.feed.following = True
            if asked and not self.has_focus_within:
                self.notify("The chat has a question: F4", severity="warning")
        if controller.wants_text != self.reply.display:
            focused, self.reply.value = self.has_focus_within, ""
            self.reply.display, self.row.display = controller.wants_text, not controller.wants_text
            if focused:  # never taken from another pane, where a `y` may be on its way
                self.enter()
        self.reply.password = not asked or asked.kind == "secret"

    def answer(self, text: str) -> None:
        self.controller.answer(text)
        self.reply.value = ""
        self.catch_up()

    def submit(self, line: str) -> None:
        self.controller.submit(line)
        self.catch_up()

    def completions(self, typed: str) -> tuple[int, list[str]]:
        over, found = commands.complete(self.controller, typed)
        return over, list(found)

    def press(self, event: events.Key) -> bool:
        key = event.key
        if self.controller.wants_text:  # typed before the focus could move
            if key == "enter":
                self.answer(self.reply.value)
            elif event.is_printable:
                self.reply.insert_text_at_cursor(event.character or "")
        elif key == "enter" and self.controller.chooses(self.entry.text):
            self.submit(self.entry.text)
            self.entry.load_text("")  # and not `take`, which would keep it to be recalled
        elif key == "shift+tab":
            self.controller.step_mode()
        elif key == "ctrl+g":
            self._edit()
        elif key == "ctrl+o":
            self.controller.transcript.unfold()
        elif key == "ctrl+d" and not self.entry.text:
            self.controller.over = True
        else:
            return super().press(event)
        return True

    def on_text_area_changed(self) -> None:
        self.controller.typing(self.entry.text)
        words = self.completions(self.entry.typed)[1]
        self.offers.show("  ".join(w for w in words[:13] if not self.entry.typed.endswith(w)))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if self.controller.wants_text:
            self.answer(event.value)

    def _edit(self) -> None:
        text = self.entry.text
        with self.app.suspend():
            try:
                text = desktop.edit(text)
            except (UsageError, OSError) as error:
                self.controller.transcript.say(str(error), "red")
        self.entry.fill(text)

    def _todos(self) -> Content:
        items = self.controller.session.conversation.state.get("todos", [])
        left = [item for item in items if item["status"] != "completed"]
        lines = [Content.styled(f"To do: {len(left)} of {len(items)} left", "$text-accent")]
        for item in left:
            box, style = ("▸", "bold") if item["status"] == "in_progress" else ("○", "")
            lines.append(Content.styled(f"{box} {shorten(item['content'], 200)}", style))
        return Content("\n").join(lines if left else [])
