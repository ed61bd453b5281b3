"""Keeps a turn from overwriting what the person, or another program, saves while it runs."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from tyke.core.errors import TykeError
from tyke.core.events import RunIO
from tyke.frontends.lab.folder import AgentFolder
from tyke.frontends.lab.merge import merge
from tyke.safety.undo import UndoStep


class ConcurrentEdits:
    """Compares the folder's text files around each call, so the tool that writes does not matter.

    A file that differs from what the agent last knew was edited by someone else. If a call then
    changes that file, the two edits are merged.
    """

    def __init__(self, home: Path, lock: AbstractContextManager[object]) -> None:
        self._folder, self._lock = AgentFolder(home), lock
        self._known: dict[str, str] = {}  # as the turn found it, or as the agent last wrote it
        self._at_request: dict[str, str] = {}  # the latest that the model can have seen
        self._before: dict[str, str] = {}  # as the current call found it
        self._cache: dict[tuple[str, str], str | None] = {}  # by name and stamp

    def start_turn(self) -> None:
        self._known = self._texts()

    def before_request(self) -> None:
        with self._lock:
            self._at_request = self._texts()

    def before_call(self) -> None:
        with self._lock:
            self._before = self._texts()

    def saved(self, name: str, text: str) -> None:
        """The page has saved a file, perhaps in the middle of a call."""
        self._before[name] = text

    def merge_into(
        self, changed: Iterable[str], step: UndoStep, io: RunIO, *, whole: bool
    ) -> list[str]:
        """Put others' edits back in the files that a call `changed`. Returns those it mended.

        `whole` says that the model wrote all of the new text, and the tool copied none of the old.
        """
        mended = []
        with self._lock:
            after, changed = self._texts(), list(changed)
            for name in changed:
                base, theirs = self._known.get(name, ""), self._before.get(name)
                written = self._known[name] = after.get(name, "")
                if theirs is None or theirs == base or theirs in map(after.get, changed):
                    continue  # nobody else edited it, or their text is still there under any name
                path = self._folder.path(name)
                if name not in after and path.exists():
                    continue  # it is no longer text, so only Undo can bring theirs back
                unseen = whole and self._at_request.get(name, "") == base
                text = merge(base, theirs, written, independent=unseen) if name in after else theirs
                if text != written:
                    step.before([path], io)  # so that Undo covers the merge too
                    self._before[name] = self._folder.save(name, text, written)
                    step.after()
                    mended.append(name)
        return mended

    def _texts(self) -> dict[str, str]:
        files, cached = self._folder.listing().items(), self._cache
        self._cache = {key: cached[key] if key in cached else self._text(key[0]) for key in files}
        return {name: text for (name, _), text in self._cache.items() if text is not None}

    def _text(self, name: str) -> str | None:
        with suppress(TykeError, OSError):
            return self._folder.read(name) if self._folder.is_editable(name) else None
        return None
