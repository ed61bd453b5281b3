"""The chat on a terminal. What is finished scrolls away; the last few lines are redrawn."""

import asyncio
import io
import sys
from base64 import b64encode
from collections.abc import Callable, Iterable
from contextlib import redirect_stderr, redirect_stdout

from prompt_toolkit.application import Application, run_in_terminal
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, ThreadedCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, has_completions, has_focus
from prompt_toolkit.formatted_text import ANSI, AnyFormattedText
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import containers, controls, layout, menus, processors
from prompt_toolkit.output import create_output
from prompt_toolkit.styles import Style
from prompt_toolkit.widgets import SearchToolbar
from rich.console import Console, RenderableType

import tyke
from tyke.core.errors import UsageError
from tyke.frontends.chat import commands, desktop
from tyke.frontends.chat.controller import ChatController
from tyke.frontends.chat.signals import heeded
from tyke.frontends.terminal.questions import HOW_TO_ANSWER, heading

FRAME = 0.04  # seconds
STYLE = {
    "mark": "ansicyan bold",
    "question": "ansiyellow bold",
    "quiet": "dim",
    "completion-menu": "bg:default default",
    "completion-menu.meta.completion": "bg:default default dim",
    "completion-menu.meta.completion.current": "bg:default default",
    "completion-menu.completion.current": "bg:default ansicyan reverse",
}


class ChatPrompt:
    def __init__(self, controller: ChatController) -> None:
        self.controller = controller
        out = sys.__stdout__ if sys.__stdout__ and sys.__stdout__.isatty() else sys.stderr
        self.console = Console(file=out, highlight=False)
        self.draft = Buffer(
            history=InMemoryHistory(controller.history.lines),
            completer=ThreadedCompleter(_Completions(controller)),
            complete_while_typing=True,
            on_text_changed=lambda draft: controller.typing(draft.text),
        )
        self.reply = Buffer(multiline=False)  # to a question: it may be a secret, so no history
        self.tail = ""
        output = create_output(out)
        # Told its row, prompt-toolkit would take all the rows below.
        output.enable_cpr = False  # type: ignore[attr-defined]
        self.app: Application[None] = Application(
            self._layout(),
            Style.from_dict(STYLE),
            key_bindings=self._keys(),
            erase_when_done=True,
            include_default_pygments_style=False,
            output=output,
        )
        # Esc also begins Alt-Enter and the arrow keys, whose bytes come together.
        self.app.ttimeoutlen, self.app.timeoutlen = 0.05, 0.25

    def run(self) -> None:
        controller = self.controller
        self.console.print(f"tyke {tyke.__version__} · /help · Ctrl-D leaves", style="dim")
        stray = _Stray(controller.transcript.output)
        try:
            with redirect_stdout(stray), redirect_stderr(stray), heeded(controller.kill):
                self.app.run(self._start, set_exception_handler=False)
        except EOFError:  # the terminal has gone
            controller.kill()
        finally:
            controller.close()
        conversation = controller.session.conversation
        if conversation.path and conversation.messages:
            controller.transcript.say(f"tyke -r {conversation.path.stem} goes on from here.")
        for block in list(controller.transcript.waiting):
            self.console.print(block)

    def _start(self) -> None:
        self.app.create_background_task(self._follow())

    async def _follow(self) -> None:
        self.controller.open()
        try:
            moving, footer = True, ""
            while not (self.controller.over or self.controller.killed):
                # One frame more after the work has ended, to show how it ended.
                was, moving = (
                    moving,
                    self.controller.worker.busy or bool(self.controller.transcript.waiting),
                )
                if was or moving:
                    self._frame()
                elif footer != (footer := self.controller.footer(self.console.width - 1)):
                    self.app.invalidate()  # a background job has ended
                await asyncio.sleep(0.001 if self.controller.transcript.waiting else FRAME)
        except Exception as error:
            self.app.exit(exception=error)
        else:
            self.app.exit()

    def _frame(self) -> None:
        app, transcript = self.app, self.controller.transcript
        if finished := self._ansi(transcript.finished()):
            app.renderer.erase()
            app.output.enable_bracketed_paste()  # `erase` turned it off
            app.output.write_raw(finished)
            app.output.flush()
        if self.controller.copied:
            text = b64encode(self.controller.copied.popleft().encode(errors="replace")).decode()
            app.output.write_raw(f"\x1b]52;c;{text}\a")
            app.output.flush()
        if self.controller.taken_back:
            prompt = self.controller.taken_back.popleft()
            self.draft.document = Document("\n".join(filter(None, [prompt, self.draft.text])))
        lines = self._ansi(filter(None, [transcript.tail()])).splitlines()
        self.tail = "\n".join(lines[-max(self.console.height - 8, 1) :])
        if not self.controller.wants_text:
            self.reply.reset()
        if not app.layout.is_searching:
            app.layout.focus(self.reply if self.controller.wants_text else self.draft)
        app.invalidate()

    def _edit(self) -> None:
        """It holds up the event loop, so no frame is drawn over the editor."""
        try:
            text = desktop.edit(self.draft.text)
        except (UsageError, OSError) as error:
            self.controller.transcript.say(str(error), "red")
        else:
            self.draft.document = Document(text)

    def _ansi(self, blocks: Iterable[RenderableType]) -> str:
        with self.console.capture() as captured:
            for block in blocks:
                self.console.print(block)
        return captured.get()

    def _state(self) -> AnyFormattedText:
        controller = self.controller
        if not (question := controller.question):
            return [("class:quiet", controller.worker.activity)]
        title = ("class:question", heading(question))
        if question.wants_text:
            return [title]
        offered = ", ".join(controller.choices.values())
        return [title, ("", f" {offered}\n"), ("class:quiet", HOW_TO_ANSWER)]

    def _layout(self) -> layout.Layout:
        def text(get: Callable[[], AnyFormattedText], wrap: bool = False) -> containers.Window:
            control = controls.FormattedTextControl(get)
            return containers.Window(control, dont_extend_height=True, wrap_lines=wrap)

        def entry(control: controls.BufferControl) -> containers.Window:
            return containers.Window(
                control,
                dont_extend_height=True,
                wrap_lines=True,
                get_line_prefix=lambda row, wraps: [("class:mark", "  " if row or wraps else "› ")],
            )

        controller, search, when = self.controller, SearchToolbar(), containers.ConditionalContainer
        # Hidden unless known to be harmless, as a question may end between two frames.
        secret = Condition(lambda: not controller.question or controller.question.kind == "secret")
        stars = processors.ConditionalProcessor(processors.PasswordProcessor(), secret)
        draft = controls.BufferControl(
            self.draft,
            [processors.TabsProcessor(4, " ", " ")],
            search_buffer_control=search.control,
        )
        rows: list[containers.AnyContainer] = [
            when(text(lambda: ANSI(self.tail)), Condition(lambda: bool(self.tail))),
            text(self._state, wrap=True),
            when(entry(draft), ~has_focus(self.reply)),
            when(entry(controls.BufferControl(self.reply, [stars])), has_focus(self.reply)),
            search,
            menus.CompletionsMenu(max_height=8),
            text(lambda: [("class:quiet", controller.footer(self.console.width - 1))]),
        ]
        root = containers.HSplit(rows, align=containers.VerticalAlign.TOP)
        return layout.Layout(root, self.draft)

    def _keys(self) -> KeyBindings:
        keys, controller, draft = KeyBindings(), self.controller, self.draft
        drafting = has_focus(draft)

        @keys.add("enter", filter=drafting)
        def send(event: KeyPressEvent) -> None:
            if draft.document.text_before_cursor.endswith("\\"):
                draft.delete_before_cursor()
                draft.insert_text("\n")
            elif event.key_processor.input_queue and draft.text[:1] not in ("/", "!"):
                draft.insert_text("\n")  # more came in the same instant: a paste with no markers
            else:
                message = bool(draft.text.strip()) and not controller.chooses(draft.text)
                controller.submit(draft.text)
                draft.reset(append_to_history=message)
                self._frame()

        @keys.add("enter", filter=has_focus(self.reply))
        def reply(event: KeyPressEvent) -> None:
            if controller.wants_text:
                controller.answer(self.reply.text)
            self.reply.reset()
            self._frame()

        @keys.add("c-c", filter=drafting | has_focus(self.reply))
        @keys.add("<sigint>")
        def stop(event: KeyPressEvent) -> None:
            if controller.worker.busy:
                controller.worker.interrupt()
            elif draft.text:
                draft.reset()
                controller.typing("")
            else:
                controller.transcript.say("Ctrl-D leaves.")

        @keys.add("c-d", filter=Condition(lambda: not self.app.current_buffer.text))
        def leave(event: KeyPressEvent) -> None:
            controller.over = True

        keys.add("escape", "enter", filter=drafting)(lambda event: draft.insert_text("\n"))
        busy = Condition(lambda: controller.worker.busy and not draft.complete_state)
        keys.add("escape", filter=busy & (drafting | has_focus(self.reply)))(stop)
        keys.add("s-tab", filter=drafting & ~has_completions)(lambda event: controller.step_mode())
        keys.add("c-g", filter=drafting)(lambda event: run_in_terminal(self._edit))
        keys.add("c-o")(lambda event: controller.transcript.unfold())
        keys.add("c-z")(lambda event: self.app.suspend_to_background())
        return keys


class _Completions(Completer):
    def __init__(self, controller: ChatController) -> None:
        self.controller = controller

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterable[Completion]:
        length, found = commands.complete(self.controller, document.text_before_cursor)
        return [Completion(word, -length, display_meta=about) for word, about in found.items()]


class _Stray(io.StringIO):
    """Takes what a user's function prints, which would otherwise land in the input line."""

    def __init__(self, show: Callable[[str], None]) -> None:
        super().__init__()
        self.show = show

    def write(self, text: str) -> int:
        self.show(text)
        return len(text)
