"""Turns texts into vectors, with a small model on a server of its own."""

from collections.abc import Sequence

from tyke.core.events import RunIO
from tyke.models.embedded import engine, names, store
from tyke.models.embedded.engine import call

LONGEST = 500  # bytes, each a token at worst. The server refuses over 512 tokens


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
