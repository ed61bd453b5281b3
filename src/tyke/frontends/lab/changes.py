"""Undoes and redoes what one turn did to the files, and keeps that turn's card up to date."""

import shutil

from tyke.core.errors import UsageError
from tyke.frontends.lab.deployment import Deployment
from tyke.frontends.lab.transcript import PageLog
from tyke.safety.undo import UndoHistory, UndoStep
from tyke.safety.workspace import Workspace


class LabUndo:
    """The local lab shares its steps with `tyke undo`. A guest has a store of their own."""

    def __init__(self, deployment: Deployment, transcript: PageLog) -> None:
        self._transcript = transcript
        self._store = deployment.private / "undo" if deployment.guest else None
        self._history = UndoHistory(deployment.home, store=self._store)

    def new_step(self, workspace: Workspace, prompt: str) -> UndoStep:
        # Nothing lists a guest's steps, so their prompts need not be stored twice.
        return UndoStep(workspace, "A turn" if self._store else prompt, store=self._store)

    def show(self, id: str, note: str = "") -> bool:
        """Add or redraw a step's card. False if the store has no such step."""
        step = next((step for step in self._history.steps() if step.id == id), None)
        if step:
            folders = {path.rpartition("/")[0] for path in step.paths}  # their files name them
            files = [path for path in step.paths if path not in folders]
            card = {"id": id, "paths": files, "undone": step.undone, "note": note}
            self._transcript.add({"type": "changes", **card})
        return step is not None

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

    def clear(self) -> None:
        """Without their cards, a guest's steps are out of reach."""
        if self._store:
            shutil.rmtree(self._store, ignore_errors=True)
