"""Turns texts into vectors, and scores them for a query. Each small model has its own server."""

from collections.abc import Sequence

from tyke.core.events import RunIO
from tyke.models.embedded import engine, names, store
from tyke.models.embedded.engine import call

WINDOW = 512  # tokens. The server refuses a longer input
LONGEST = 500  # bytes, each a token at worst
QUERY_TOKENS = 128
CHARACTERS_READ = 20 * WINDOW  # more than fills the window
# Of the reranker's vocabulary. Its tokens for the second text follow it: see `bert.tensors`.
CLS, SEP, VOCABULARY = 101, 102, 30_522


def embed(
    texts: Sequence[str], io: RunIO, *, offline: bool, llama_server: str | None = None
) -> list[list[float]]:
    """A vector of length 1 for each text. Unless `offline`, the model is downloaded if need be."""
    program = engine.require(llama_server)
    shared = engine.Engine.of(store.gguf_path(names.EMBEDDER, io, offline=offline), program)
    inputs = [text.encode(errors="replace")[:LONGEST].decode(errors="ignore") for text in texts]
    with shared.slot(io) as (server, _):
        answer = call(server, "/v1/embeddings", {"input": inputs}, io.cancel)
    return [each["embedding"] for each in answer["data"]]


def rerank(
    query: str, texts: Sequence[str], io: RunIO, *, offline: bool, llama_server: str | None = None
) -> list[float]:
    """A logit for each text, above 0 if it bears on the query. The model knows only English.

    Of a long text only the start is read. Unless `offline`, the model is downloaded if need be.
    """
    if not texts:
        return []
    program = engine.require(llama_server)
    shared = engine.Engine.of(store.gguf_path(names.RERANKER, io, offline=offline), program)
    with shared.slot(io) as (server, _):

        def tokens(text: str, most: int) -> list[int]:
            content = text[:CHARACTERS_READ].encode(errors="replace").decode()
            body = {"content": content, "parse_special": False}
            return [*call(server, "/tokenize", body, io.cancel)["tokens"][: most - 1], SEP]

        first = [CLS, *tokens(query, QUERY_TOKENS)]
        room = WINDOW - 1 - len(first)
        pairs = [first + [VOCABULARY + token for token in tokens(text, room)] for text in texts]
        answer = call(server, "/v1/embeddings", {"input": pairs, "embd_normalize": -1}, io.cancel)
    return [each["embedding"][0] for each in answer["data"]]
