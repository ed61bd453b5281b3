"""Keeps a turn from overwriting what the person, or another program, saves while it runs."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from tyke.core.errors import TykeError
from tyke.core.events import Question, RunIO
from tyke.frontends.lab.folder import AgentFolder
from tyke.frontends.lab.merge import Merged, merge
from tyke.safety.diff import unified
from tyke.safety.undo import UndoStep


class ConcurrentEdits:
    """Compares the folder's text files around each call, so the tool that writes does not matter.

    A file that differs from what the agent last knew was edited by someone else. If a call then
    changes that file, the two edits are merged.
    """

    def __init__(self, home: Path, lock: AbstractContextManager[object]) -> None:
        self._folder, self._lock = AgentFolder(home), lock
        self._known: dict[str, str] = {}  # as the turn found it, or as the agent last wrote it
        self._before: dict[str, str] = {}  # as the current call found it
        self._cache: dict[tuple[str, str], str | None] = {}  # by name and stamp

    def start_turn(self) -> None:
        self._known = self._texts()

    def before_call(self) -> None:
        with self._lock:
            self._before = self._texts()

    def saved(self, name: str, text: str) -> None:
        """The page has saved a file, perhaps in the middle of a call."""
        self._before[name] = text

    def merge_into(self, changed: Iterable[str], step: UndoStep, io: RunIO) -> dict[str, bool]:
        """Put others' edits back in the files that a call `changed`.

        Returns those that it mended, each with whether the call's change is there too.
        """
        mended: dict[str, bool] = {}
        doubtful: dict[str, tuple[str, Merged]] = {}
        with self._lock:
            after, changed = self._texts(), list(changed)
            for name in changed:
                base, theirs = self._known.get(name, ""), self._before.get(name)
                written = self._known[name] = after.get(name, "")
                if theirs is None or theirs == base or theirs in map(after.get, changed):
                    continue  # nobody else edited it, or their text is still there under any name
                if name not in after and self._folder.path(name).exists():
                    continue  # it is no longer text, so only Undo can bring theirs back
                merged = merge(base, theirs, written) if name in after else Merged(theirs)
                if merged.doubt:  # theirs stands until they agree, so a Stop loses nothing
                    doubtful[name] = theirs, merged
                if (text := theirs if merged.doubt else merged.text) != written:
                    self._write(name, text, step, io)
                    mended[name] = text != theirs
        for name, (theirs, merged) in doubtful.items():
            diff = unified(name, theirs.encode(), merged.text.encode())
            question = Question(f"{merged.doubt} Keep both changes to {name}?", diff, "diff")
            if io.ask and io.ask(question).choice == "yes":
                with self._lock:  # they may have saved again, and that outranks the call
                    if self._folder.read(name) == theirs:
                        self._write(name, merged.text, step, io)
                        mended[name] = True
        return mended

    def _write(self, name: str, text: str, step: UndoStep, io: RunIO) -> None:
        step.before([self._folder.path(name)], io)  # so that Undo covers the merge too
        self._folder.write(name, text)
        self._before[name] = text
        step.after()

    def _texts(self) -> dict[str, str]:
        files, cached = self._folder.listing().items(), self._cache
        self._cache = {key: cached[key] if key in cached else self._text(key[0]) for key in files}
        return {name: text for (name, _), text in self._cache.items() if text is not None}

    def _text(self, name: str) -> str | None:
        with suppress(TykeError, OSError):
            return self._folder.read(name) if self._folder.is_editable(name) else None
        return None
