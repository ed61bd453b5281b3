"""Has the embedded model read the prompt while the person types."""

from contextlib import suppress

from tyke.agent.session import Session
from tyke.core.cancel import Cancelled
from tyke.core.conversation import Conversation
from tyke.core.errors import TykeError
from tyke.core.events import RunIO
from tyke.core.handle import on_thread
from tyke.models.toolcalling.strategies import expected


def warm_up(session: Session) -> None:
    """It returns at once. A fault is left for the first turn."""
    warm = getattr(session.model, "warm", None)
    if not warm or not session.model.name.startswith("local:"):
        return
    copy = Conversation()
    copy.messages = list(session.conversation.messages)
    copy.state = dict(session.conversation.state)
    twin = session.fork(conversation=copy)

    def read() -> None:
        with suppress(TykeError, OSError, Cancelled):
            with twin.open_run(capabilities=expected(twin.model)[0]) as (opened, run):
                request = opened.request(run)
            warm(request, RunIO())

    on_thread(read)
