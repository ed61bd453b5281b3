"""A conversation as both terminal front ends hold it: lines in, blocks and questions out."""

import re
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from tyke.agent import build
from tyke.agent.session import Session
from tyke.core.cancel import Cancelled
from tyke.core.compaction import count_tokens
from tyke.core.errors import TykeError
from tyke.core.events import Answer, Event, Question, RunEnd, RunIO
from tyke.core.limits import UsageLimits
from tyke.core.messages import HARNESS, Message, Part, Text
from tyke.core.model import Request
from tyke.core.text import escape_controls, listed, truncate
from tyke.frontends.chat import mentions
from tyke.frontends.chat.history import InputHistory
from tyke.frontends.chat.jobs import jobs_of
from tyke.frontends.chat.modes import ModeChanges
from tyke.frontends.chat.questions import Questions
from tyke.frontends.chat.reports import dollars
from tyke.frontends.chat.shell import UserShell
from tyke.frontends.chat.transcript import Transcript, typed
from tyke.frontends.chat.warm_up import warm_up
from tyke.frontends.chat.worker import Worker
from tyke.frontends.terminal.lines import shorten
from tyke.frontends.terminal.questions import TOO_EARLY, rules_line
from tyke.models.prices import price
from tyke.spec import naming

T = TypeVar("T")
COMMAND = r"(?s)/([^\W_][\w:-]*)(?:\s+(.*))?"  # so that `/etc/hosts is odd` is a message
SHELL = r"!(?!\[)"  # `![` starts a picture in pasted Markdown
REPLAYED = 40  # messages
NOTE_BYTES = 4_000
UNKNOWN = "…"


class ChatController(Questions):
    """A front end calls `open`, `submit`, `answer` and `close`, and draws the rest as it changes.

    Whatever touches the session runs on the worker.
    """

    def __init__(
        self,
        session: Session,
        run_command: Callable[["ChatController", str, str], str],
        files: Sequence[Path] = (),
        *,
        verbose: bool = False,
    ) -> None:
        """`run_command` gets a slash command's name and argument, and may return a prompt."""
        self._run_command = run_command
        session = session.with_options(priced=True)
        session.settings.ask = self.ask
        self.session, self.files = session, [path.expanduser().absolute() for path in files]
        self.transcript = Transcript(verbose)
        self.worker = Worker(self.transcript, self._hear)
        super().__init__(self.worker)
        self.history = InputHistory(kept=session.options.log)
        self.shell = UserShell(session.workspace.root)
        self.notes: list[str] = []  # what the person did meanwhile, to go with the next message
        self.changed: deque[tuple[str, int]] = deque(maxlen=1)  # file and row, for an editor
        self.taken_back: deque[str] = deque()  # prompts for the front end to put on the input line
        self.copied: deque[str] = deque()  # text for it to send to the terminal's clipboard
        self.over = self.killed = False  # the person has left; a signal has come
        self.name, self.model = session.agent.name, UNKNOWN
        self.used = self.window = 0
        self.spent = UsageLimits(price=price, replies=[])  # since the conversation was opened
        self.modes = ModeChanges(session)
        self._steerable = False  # a turn is running
        self._offering = False  # a question that a typed line makes needless is open
        self._lock = threading.Lock()

    # For the front end's thread.

    def open(self) -> None:
        self.worker.start(lambda: self.begin(self.session))

    def submit(self, line: str) -> None:
        """Enter was pressed: `line` answers the open question, steers the turn or starts one."""
        line = line.strip("\n").rstrip()
        answered = self._answers(line)
        self.typing("")
        if line and not answered:
            self.history.add(line, self.session.redact)
            if line in ("/quit", "/exit"):  # without waiting for a turn to end
                self.over = True
            elif not self._steer(line):
                if self._offering:
                    self.worker.handle.cancel()
                self.worker.start(lambda: self._take(line))

    def step_mode(self) -> None:
        def step() -> None:
            self.session = self.modes.step(self.session)

        if self._offering:
            self.worker.handle.cancel()
        elif self._steerable:  # the footer would show a mode that the running turn is not in
            self.transcript.say("The mode can change once this turn is over. Esc stops it.")
            return
        self.worker.start(step)

    def kill(self) -> None:
        self.killed = True

    def close(self) -> None:
        self.worker.close()
        self.session.close()

    def footer(self, width: int) -> str:
        share = f" ({self.used / self.window:.0%})" if self.window else ""
        tokens = f"{self.used / 1000:.1f}k" if self.used >= 1000 else str(self.used)
        cost = dollars(self.spent.cost)
        mode = UNKNOWN if self.model == UNKNOWN else self.session.mode  # it hangs on the model
        facts = [shorten(self.name, 16), mode, f"{tokens} tokens{share}", cost]
        if running := sum(job.running for job in jobs_of(self.session)):
            facts.append(f"{running} job{'s' * (running > 1)}")
        room, model = max(width - len(" · ".join(facts)) - 3, 12), escape_controls(self.model)
        model = model if len(model) <= room else shorten(model.rpartition("/")[2], room)
        return " · ".join([facts[0], model, *facts[1:]])

    def _answers(self, line: str) -> bool:
        """Give `line` to the open question. False if it is a command, or a message of its own."""
        question = self.question
        if not question or question.wants_text or _is_for_tyke(line):
            return False
        if self.chooses(line):
            if self.typed_ahead:
                self.transcript.say(TOO_EARLY, "yellow")
                return True
        elif line:
            if self._offering:
                return False
            if not question.choices:  # else it steers the turn, and shows then
                self.transcript.said(self.session.redact(line))
        self._worker.handle.answer(question.read(line))
        return True

    def _steer(self, line: str) -> bool:
        """Give a message to the turn that is running. False if it must wait for its own."""
        if not self._steerable or self.worker.waiting or _is_for_tyke(line):
            return False
        try:
            parts, handle = self._compose(line, asking=False), self.worker.handle
        except (TykeError, OSError) as error:
            self.transcript.say(str(error), "red")
            return True
        with self._lock:
            if self._steerable:
                handle.steer(parts)
                if question := handle.question:  # the call that waits has not begun either
                    handle.answer(question.unanswered())
            else:
                self.worker.start(lambda: self._turn(parts, shown=False))
        return True

    # For the worker's thread.

    def begin(self, session: Session) -> None:
        """Take up a session, and show where its conversation stands."""
        self.notes, self.window, self.spent = [], 0, UsageLimits(price=price, replies=[])
        self.adopt(session)
        self.modes.settled(session)
        messages = session.conversation.messages
        while session.warnings:
            self.transcript.say(session.warnings.pop(0), "yellow")
        if len(messages) > REPLAYED:
            self.transcript.say(f"… {len(messages) - REPLAYED:,} earlier messages")
        for message in messages[-REPLAYED:]:
            if message.role != "user":
                self.transcript.emit(message)
            elif message.author != HARNESS:
                self.transcript.said(typed(message))
        session.settle_mode(self.worker.cancel)
        self._measure()
        warm_up(session)
        self.offer_task(session.task)
        self._invite()

    def offer_task(self, task: str) -> None:
        """Put an agent's own task on the input line, where Enter starts on it."""
        if task:
            self.taken_back.append(escape_controls(task))

    def adopt(self, session: Session) -> None:
        """Go on with `session`, and count what it spends."""
        if session.resources is not self.session.resources:
            self.session.close()
        session.host = replace(session.host, budget=self.spent)
        self.session = session

    def emit(self, event: Event) -> None:
        self.transcript.emit(event)
        if isinstance(event, Message):
            if event.steering:
                self.transcript.said(typed(event))
            for result in (result for result in event.results if result.diff):
                hunk = re.search(r"(?m)^@@ \S+ \+(\d+).*((?:\n .*)*)", result.display)
                row = max(int(hunk[1]) - 1, 0) + hunk[2].count("\n") if hunk else 0
                if hunk and result.changed:  # that row is in the first file of the diff
                    self.changed.append((min(result.changed, key=result.display.find), row))
            if event.usage and not self.window:  # the model has answered, so this is cheap
                self.window = self.session.model.connect(RunIO(cancel=self.worker.cancel)).window
            self._measure()
        self.worker.keep_pace()

    def ask(self, question: Question) -> Answer:
        ask = self.worker.handle.io.ask
        assert ask
        return ask(question)

    def _hear(self, item: Event | Question) -> None:
        if not isinstance(item, Question):
            self.emit(item)
            return
        if item.detail:
            self.transcript.end()
            self.transcript.add("")
            self.transcript.detail(item.detail, item.kind == "diff")
        self.transcript.say(rules_line(item))
        self._introduced = item

    def _offer(self, ask: Callable[[], T]) -> T | None:
        """Ask between turns. None if the person types a line instead, or interrupts."""
        self._offering = True
        try:
            with suppress(Cancelled):
                return None if self.worker.waiting else ask()
            return None
        finally:
            self._offering = False

    def _invite(self) -> None:
        session = self.session
        if invite := build.invitation(session.agent):
            self._offer(lambda: invite(session.conversation, self.worker.handle.io))

    def _take(self, line: str) -> None:
        self.transcript.said(self.session.redact(line))
        self.modes.settled(self.session)
        try:
            if command := re.fullmatch(COMMAND, line.strip()):
                if prompt := self._run_command(self, command[1].lower(), command[2] or ""):
                    self._turn(self._compose(line, prompt))
            elif re.match(SHELL, line):
                self._shell(line)
            else:
                self._send(line)
        finally:
            self.history.tidy(self.session.redact)
        self._measure()

    def _shell(self, line: str) -> None:
        command = line[2:] if line.startswith("!!") else line[1:]
        printed = self.shell.run(command, self.worker)
        if printed.strip() and not line.startswith("!!"):
            self.notes.append(f"$ {command}\n{truncate(self.session.redact(printed), NOTE_BYTES)}")
            self.transcript.say("(This goes with your next message. With !! it would not.)")

    def _send(self, line: str) -> None:
        session, cancel = self.session, self.worker.cancel
        if re.match(r"\w+:", line) and not session.identity:
            from tyke.agent import direct

            if call := direct.recognise(session, line):
                outcome = direct.run(session, call, self.emit, self.ask, cancel)
                self.transcript.say(session.redact(outcome.text), "")
                return
        self._turn(self._compose(line))

    def _compose(self, line: str, prompt: str = "", *, asking: bool = True) -> list[Part]:
        """`prompt` is sent in place of `line`, with the files that `line` mentions."""
        workspace = self.session.workspace
        files = self.files + mentions.mentioned(line, workspace, self.transcript.say)
        self.files = []
        notes = "\n".join(self.notes).encode(errors="replace")
        io = self.worker.handle.io if asking else RunIO()  # a question would block the screen
        parts = self.session.compose(prompt or line, io, notes, files, workspace.root)
        self.notes = []
        if files:
            self.transcript.say(f"Attached {listed([path.name for path in files])}")
        return parts

    def _turn(self, parts: Sequence[Part], *, shown: bool = True) -> None:
        """Run a turn, and those that follow from it: a late steering line, an approved plan."""
        io = self.worker.handle.io
        while parts:
            if not shown:
                self.transcript.said(self.session.redact(typed(Message("user", tuple(parts)))))
            self._steerable = True
            try:
                end = self.session.run(parts, io)
            finally:
                with self._lock:
                    self._steerable = False
            self._measure()
            if io.cancel.cancelled:
                return
            parts, shown = io.steering.popleft() if io.steering else self._after_plan(end), False
        self._invite()

    def _after_plan(self, end: RunEnd) -> Sequence[Part]:
        """The next prompt, if the person agrees to the plan that they were just given."""
        session = self.session
        if session.mode != "plan" or end.status != "done" or "ask" not in session.modes.offered:
            return ()
        answer = self._offer(lambda: self.ask(Question("Carry out this plan"))) or Answer("no")
        if answer.choice != "yes":
            return ()
        self.session = self.modes.leave_plan(self.session)
        self.transcript.say(f"The mode is {self.session.mode}.")
        return [Text("Carry out the plan.")]

    def _measure(self) -> None:
        session = self.session
        self.name = naming.name_of(session.agent)
        self.used = count_tokens(Request((), session.conversation.messages))
        self.model = session.model.name


def _is_for_tyke(line: str) -> bool:
    return bool(re.fullmatch(COMMAND, line.strip()) or re.match(SHELL, line))
