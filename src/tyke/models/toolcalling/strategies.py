"""Gives any model tool calls, by the best means that its server has."""

import re
from dataclasses import replace

from tyke.core.errors import ModelError, UsageError
from tyke.core.events import Event, Notice, RunIO, StreamReset, TextDelta
from tyke.core.messages import Json, Message, Text, Thinking
from tyke.core.model import Capabilities, Model, Request, Strategy

MODES = ("auto", "native", "guided", "text")

OPEN, CLOSE = "<think>", "</think>"
# The ways in which reasoning comes before an answer.
THOUGHTS = (
    r"\s*<think>(.*?)(?:</think>\s*|\Z)",
    # Some chat templates put the opening tag in the prompt.
    r"((?:(?!<think>).)*?)(?<![`\"'])</think>(?:\s*\n\s*|(?=\w)|\Z)",
    # The channels of gpt-oss.
    r"(?=<\|channel\|>)(?:<\|channel\|>analysis<\|message\|>(.*?)(?:<\|end\|>|\Z))?"
    r"(?:<\|start\|>assistant)?(?:<\|channel\|>final<\|message\|>)?",
)


def with_tools(model: Model, mode: str) -> Model:
    if mode not in MODES:
        raise UsageError(f'No tool mode "{mode}". Choose from {", ".join(MODES)}.')
    return _ToolCalling(model, mode)


def expected(model: Model, request: Request | None = None) -> tuple[Capabilities, str]:
    """What a model can do and its tool mode, as far as is known without contacting a server."""
    model = getattr(model, "preferred", model)  # of a chain of fallbacks
    if isinstance(model, _ToolCalling):
        return model.capabilities, model.mode(request)
    return Capabilities(), "native"


class _ToolCalling:
    def __init__(self, model: Model, mode: str) -> None:
        self._model, self._wanted = model, mode
        self._known: Capabilities | None = None
        self._refused = False  # the server has turned native tools down
        self._announced = ""

    @property
    def name(self) -> str:
        return self._model.name

    def connect(self, io: RunIO) -> Capabilities:
        self._known = self._model.connect(io)
        return self.capabilities

    @property
    def capabilities(self) -> Capabilities:
        """As far as they are known without contacting the server."""
        if self._known is None:
            self._known = getattr(self._model, "expected", Capabilities)()
        return self._known

    def mode(self, request: Request | None = None) -> str:
        """The mode for this request. Before `connect`, that which the model is expected to get."""
        if self._wanted != "auto":
            return self._wanted
        known = self.capabilities
        guide = request.guide if request else None
        guided = known.schemas and (not request or guide is not None)
        possible = {"native": known.tools and not self._refused, "guided": guided}
        modes = [*(mode for mode, works in possible.items() if works), "text"]
        # With tools that no guide knows, a model does best as it was trained, whatever it scored.
        if (known.small or known.schemas) and (
            not request or (guide and guide.knows(request.tools))
        ):
            from tyke.models.toolcalling.tuned import best_mode

            if (best := best_mode(self.name)) in modes:
                return best
            if known.small and guided:
                return "guided"
        return modes[0]

    def payload(self, request: Request) -> Json:
        return self._model.payload(self._constrained(self._prepared(request)))

    def warm(self, request: Request, io: RunIO) -> None:
        """Have an embedded model read the prompt while the person types. Downloads nothing."""
        if (warm := getattr(self._model, "warm", None)) and getattr(self._model, "on_disk", False):
            self.connect(io)
            prepared = self._prepared(request)
            if request.tools and self.mode(request) == "guided":  # it ends by asking a step
                prepared = replace(prepared, messages=prepared.messages[:-1])
            warm(prepared, io)

    def reply(self, request: Request, io: RunIO) -> Message:
        if not request.tools:
            return self._send(self._toolless(request), io)
        self.connect(io)
        mode = self.mode(request)
        if self._wanted == "auto" and self._announced != mode:
            self._announced = mode
            helped = mode == "guided" and self.capabilities.small
            usual = mode == "native" or helped or self.name.startswith("local:")
            io.emit(Notice(f"Tool mode: {mode}.", "debug" if usual else "info"))
        try:
            return self._strategy(request).reply(self._send, request, io)
        except ModelError as error:
            if error.error_kind != "no_tools" or self._wanted != "auto" or self._refused:
                raise
        self._refused = True
        return self.reply(request, io)

    def _strategy(self, request: Request) -> Strategy:
        mode = self.mode(request)
        if mode != "guided":
            from tyke.models.toolcalling import native, prompted

            return native if mode == "native" else prompted
        if request.guide is None:
            raise UsageError("No extension offers guided mode here. Choose another tool mode.")
        return request.guide

    def _prepared(self, request: Request) -> Request:
        if not request.tools:
            return self._toolless(request)
        return self._strategy(request).prepare(request)

    def _constrained(self, request: Request) -> Request:
        if request.schema is None or request.tools or not self.capabilities.grammars:
            return request
        from tyke.models.toolcalling.grammar import gbnf

        if grammar := gbnf(request.schema):
            return replace(request, options={"grammar": grammar, **request.options})
        return request

    def _toolless(self, request: Request) -> Request:
        """A template that knows no tools would drop or refuse the calls in a history."""
        if self.mode() == "native" or not any(message.calls for message in request.messages):
            return request
        from tyke.models.toolcalling.prompted import plain

        return replace(request, messages=plain(request.messages, calls=False))

    def _send(self, request: Request, io: RunIO) -> Message:
        stream = _Thoughts(io)
        message = self._model.reply(
            self._constrained(request), RunIO(stream.emit, io.ask, io.cancel)
        )
        stream.release()
        text = message.text
        matches = (re.match(pattern, text, re.DOTALL) for pattern in THOUGHTS)
        found = ("think>" in text or "<|" in text) and next(filter(None, matches), None)
        if not found or (request.schema and text.lstrip().startswith("{")):
            return message
        thought, answer = (found[1] or "").strip(), text[found.end() :].removesuffix("<|return|>")
        if not text.lstrip().startswith(OPEN):  # it has streamed as if it were the answer
            for event in (StreamReset(), TextDelta(thought, thinking=True), TextDelta(answer)):
                io.emit(event)
        words = [part for part in (Thinking(thought), Text(answer)) if part.text]
        rest = [part for part in message.parts if not isinstance(part, Text)]
        return replace(message, parts=(*words, *rest))


class _Thoughts:
    """Marks what streams between a leading pair of think tags as reasoning."""

    def __init__(self, io: RunIO) -> None:
        self._emit = io.emit
        self._held, self._state = "", "start"

    def emit(self, event: Event) -> None:
        if isinstance(event, StreamReset):
            self._held, self._state = "", "start"
        if not isinstance(event, TextDelta) or event.thinking or self._state == "answer":
            self._emit(event)
            return
        self._held += event.text
        if self._state == "start" and self._held.lstrip().startswith(OPEN):
            self._held, self._state = self._held.lstrip().removeprefix(OPEN), "thought"
        if self._state == "thought":
            thought, closed, rest = self._held.partition(CLOSE)
            if not closed:  # the tail may be the start of the tag
                thought, rest = thought[: -len(CLOSE)], thought[-len(CLOSE) :]
            if thought:
                self._emit(TextDelta(thought, thinking=True))
            self._held, self._state = rest, "gap" if closed else "thought"
        if self._state == "gap":
            self._held = self._held.lstrip()
        if self._state != "thought" and not OPEN.startswith(self._held.lstrip()):
            self.release()

    def release(self) -> None:
        if self._held:
            self._emit(TextDelta(self._held, thinking=self._state == "thought"))
        self._held, self._state = "", "answer"
