"""Adds passages found by embeddings to a search. A small model seldom thinks of a synonym."""

from dataclasses import replace
from functools import partial

from tyke.core.errors import TykeError
from tyke.core.events import Notice
from tyke.core.messages import ToolResult
from tyke.extensions.small_model import mentions
from tyke.tools.base import ToolContext
from tyke.tools.builtin.data import find_passages
from tyke.tools.locate import locate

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
            passages = self._passages(context, path)
        except (TykeError, OSError, ImportError) as error:
            context.run.emit(Notice(f"No search by meaning: {error}", "debug"))
            return result
        if not passages:
            return result
        by_words, *notes = result.text.partition("\n(")  # on what was not searched
        rest = [] if result.empty else by_words.split("\n\n")
        places = {passage.split(": ")[0] for passage in passages}
        rest = [each for each in rest if each.split(": ")[0] not in places]
        return replace(result, text="".join(["\n\n".join([*passages, *rest]), *notes]), empty=False)

    def _passages(self, context: ToolContext, path: str) -> list[str]:
        from tyke.models.embedded import embeddings, names, store

        # Only whoever already has tyke download its models gets one more unasked.
        offline = self._offline or not self._model.startswith("local:")
        if offline and not store.find(names.EMBEDDER):
            return []
        run, workspace = context.run, context.workspace
        embed = partial(embeddings.embed, io=run, offline=offline, llama_server=self._llama_server)
        found = find_passages(
            workspace,
            locate(workspace, path),
            self._question,
            limit=PASSAGES,
            chars=PASSAGE_CHARS,
            check=run.cancel.check,
            embed=embed,
        )
        return [run.redact(str(passage)) for passage in found.passages]
