"""Takes back what a run did to files: an `UndoStep` records it, and `UndoHistory` reverses it."""

from tyke.safety.undo.history import UndoHistory, forget, redact_history
from tyke.safety.undo.report import Report, Summary
from tyke.safety.undo.step import UndoStep

__all__ = ["Report", "Summary", "UndoHistory", "UndoStep", "forget", "redact_history"]
