"""Ranked search over a folder or one document, with SQLite's FTS5."""

from tyke.documents.search.find import Found, best_passages
from tyke.documents.search.passages import Passage

__all__ = ["Found", "Passage", "best_passages"]
