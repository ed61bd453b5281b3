"""Undo in the lab: a step and a card for each turn, and for what the page's buttons change."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from tyke.core.errors import UsageError
from tyke.core.events import RunIO
from tyke.core.text import listed
from tyke.frontends.lab.deployment import Deployment
from tyke.frontends.lab.transcript import PageLog
from tyke.safety.undo import UndoHistory, UndoStep
from tyke.safety.workspace import Workspace

MOST_DOWNLOADS = 6  # on one card


class LabUndo:
    """The local lab shares its steps with `tyke undo`. A guest has a store of their own."""

    def __init__(self, deployment: Deployment, transcript: PageLog) -> None:
        self._transcript, self._home = transcript, deployment.home
        self._store = deployment.private / "undo" if deployment.guest else None
        # The lab's chat has no id, unlike a terminal's run in the same folder.
        self._history = UndoHistory(deployment.home, store=self._store, conversation="")

    def new_step(self, workspace: Workspace, prompt: str) -> UndoStep:
        # Nothing lists a guest's steps, so their prompts need not be stored twice.
        return UndoStep(workspace, "A turn" if self._store else prompt, store=self._store)

    @contextmanager
    def recording(self, label: str, paths: Sequence[Path] | None) -> Iterator[str]:
        """Makes a step of what the block does to `paths`, or to any file. Gives the step's id."""
        with closing(self.new_step(Workspace(self._home, self._home), label)) as step:
            step.before(paths, RunIO())
            try:
                yield step.id
            finally:
                step.after()

    def show(self, id: str, note: str = "", *, downloads: bool = True) -> bool:
        """Add or redraw a step's card. False if the store has no such step."""
        step = next((step for step in self._history.steps() if step.id == id), None)
        if step:
            folders = {path.rpartition("/")[0] for path in step.paths}  # their files name them
            files = [path for path in step.paths if path not in folders]
            card = {"id": id, "paths": files, "undone": step.undone, "note": note}
            if downloads:
                card["made"] = [path for path in files if self._is_product(path)][:MOST_DOWNLOADS]
            self._transcript.add({"type": "changes", **card})
        return step is not None

    def _is_product(self, path: str) -> bool:
        """A file to take away, unlike the Markdown that the agent is made of."""
        own = path.startswith(".") or path.endswith(".md")
        return not own and (self._home / path).is_file()

    def diff(self, id: str) -> str:
        return self._history.diff(step=id)

    def restore(self, id: str, *, undo: bool) -> None:
        """With no `id`, the step that is next in that direction."""
        report = (self._history.undo if undo else self._history.redo)(id or None)
        left = report.left.items() if report else ()
        notes = [f"{path} was left alone: {why}." for path, why in left]
        notes += report.notes if report else ()
        if not self.show(report.step.id if report else id, "\n".join(notes)):
            raise UsageError(f"There is nothing to {'undo' if undo else 'redo'}.")
        if report and report.restored:
            files = listed(report.restored, 20)
            if undo:
                self._transcript.tell(f"undid the changes to {files}: those changes are gone")
            else:
                self._transcript.tell(f"redid the changes to {files}: those changes are back")

    def clear(self) -> None:
        """Without their cards, a guest's steps are out of reach."""
        if self._store:
            shutil.rmtree(self._store, ignore_errors=True)
