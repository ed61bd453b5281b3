"""Adds passages found by embeddings to a search. A small model seldom thinks of a synonym."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from tyke.core.errors import TykeError
from tyke.core.events import Notice
from tyke.core.messages import ToolResult
from tyke.extensions.small_model import mentions
from tyke.tools.base import ToolContext
from tyke.tools.builtin.data import find_passages, found_output
from tyke.tools.locate import locate

if TYPE_CHECKING:  # a browser's Python may lack SQLite
    from tyke.documents.search import Found

PASSAGES, PASSAGE_CHARS = 2, 140


class SearchByMeaning:
    def __init__(self, offline: bool, llama_server: str | None) -> None:
        self._offline, self._llama_server = offline, llama_server
        self._question, self._model = "", ""

    def serve(self, question: str, model: str) -> None:
        """Later searches are for the person's `question`, by the model of this name."""
        self._question, self._model = mentions.without_names(mentions.ends(question, 200)), model

    def added_to(self, result: ToolResult, context: ToolContext, path: str) -> ToolResult:
        """The result is left as it is if there is no embedding model, or it cannot run."""
        try:
            closest = self._closest(context, path)
        except (TykeError, OSError, ImportError) as error:
            context.run.emit(Notice(f"No search by meaning: {error}", "debug"))
            return result
        if not closest or not closest.passages:
            return result
        places = {(each.source, each.heading) for each in closest.passages}
        found: Found = result.data
        rest = [each for each in found.passages if (each.source, each.heading) not in places]
        both = replace(found, passages=(*closest.passages, *rest))
        old, new = (context.run.redact(found_output(each, "").text) for each in (found, both))
        text = new if result.empty else result.text.replace(old, new)  # keeps a plugin's changes
        return replace(result, text=text, empty=False, data=both)

    def _closest(self, context: ToolContext, path: str) -> "Found | None":
        from tyke.models.embedded import embeddings, names, store

        # Only whoever already has tyke download its models gets one more unasked.
        offline = self._offline or not self._model.startswith("local:")
        if offline and not store.find(names.EMBEDDER):
            return None
        run, top = context.run, locate(context.workspace, path)
        embed = partial(embeddings.embed, io=run, offline=offline, llama_server=self._llama_server)
        options = {"limit": PASSAGES, "chars": PASSAGE_CHARS, "check": run.cancel.check}
        return find_passages(context, top, self._question, embed=embed, **options)
