"""The model that a workshop's host provides. Only the host can mend it, or may see its errors."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tyke.core.errors import ApprovalError, LimitError, TykeError
from tyke.core.events import Event, Notice, RunIO
from tyke.core.messages import Json, Message
from tyke.core.model import Capabilities, Model, Request

ASK = "It is nothing that you did. Ask your host, whose terminal shows the cause."
FOR_THE_VISITOR = {
    "auth": f"The workshop's model did not accept the host's key. {ASK}",
    "quota": f"The workshop's model is out of credit. {ASK}",
    "outage": f"The workshop's model does not answer. {ASK}",
    "rate": "The workshop's model is busy. Try again in a minute, and then ask your host.",
    "refused": "The workshop's model refused that. If other words fail too, ask your host.",
}
NOT_SET_UP = f"The workshop's model is not set up. {ASK}"
ABOUT_THE_REQUEST = ("overflow", "no_tools", "bad_output")  # the run itself acts on these


class HostsModel:
    """A vendor's error may quote a part of the key, which no redaction would find."""

    def __init__(self, open_model: Callable[[], Model], tell_host: Callable[[str], None]) -> None:
        self._tell_host = tell_host
        with self._failures():
            self._model = open_model()

    @property
    def name(self) -> str:
        return self._model.name

    def connect(self, io: RunIO) -> Capabilities:
        with self._failures():
            return self._model.connect(self._without_notices(io))

    def payload(self, request: Request) -> Json:
        with self._failures():
            return self._model.payload(request)

    def reply(self, request: Request, io: RunIO) -> Message:
        with self._failures():
            return self._model.reply(request, self._without_notices(io))

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except TykeError as error:
            kind = getattr(error, "error_kind", "")
            if kind in ABOUT_THE_REQUEST or isinstance(error, LimitError | ApprovalError):
                raise
            self._tell_host(str(error))
            raise TykeError(FOR_THE_VISITOR.get(kind, NOT_SET_UP)) from None

    def _without_notices(self, io: RunIO) -> RunIO:
        def emit(event: Event) -> None:
            if not isinstance(event, Notice):
                io.emit(event)
            elif event.level in ("warn", "error"):
                self._tell_host(event.text)

        return RunIO(emit, io.ask, io.cancel, io.steering, io.wordings)
