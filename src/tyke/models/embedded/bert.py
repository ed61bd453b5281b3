"""What is particular to converting the two BERT models that search uses."""

from collections.abc import Iterator, Mapping
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from tyke.core.messages import Json

SPECIAL = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")  # llama.cpp knows their usual numbers
WORDS = "embeddings.word_embeddings.weight"
TYPES = "embeddings.token_type_embeddings.weight"


def describe(writer: gguf.GGUFWriter, config: Json, numbers: Mapping[str, int]) -> None:
    """`numbers` is the tokenizer's vocabulary."""
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_token_type_count(config["type_vocab_size"])
    tokens = [_token(piece) for piece in sorted(numbers, key=numbers.__getitem__)]
    kinds = [gguf.TokenType["CONTROL" if token in SPECIAL else "NORMAL"] for token in tokens]
    if config["architectures"] == ["BertForSequenceClassification"]:
        writer.add_pooling_type(gguf.PoolingType.RANK)
        writer.add_classifier_output_labels([str(n) for n in range(config["hidden_size"])])
        tokens += [f"[SECOND{number}]" for number in range(len(numbers))]
        kinds += [gguf.TokenType.UNUSED] * len(numbers)
    else:
        writer.add_pooling_type(gguf.PoolingType.MEAN)
    writer.add_tokenizer_model("bert")
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)


def tensors(stored: Mapping[str, NDArray[Any]]) -> Iterator[tuple[str, NDArray[Any]]]:
    """The weights to write. A cross-encoder's are changed in two ways.

    It tells the query from the text by token type, which llama.cpp fixes at 0. So each token gets
    a twin, one vocabulary further on, that has the second type added in. Only the endpoint for
    vectors takes tokens by number, so the one score is padded with zeros to a vector's width.
    """
    weights = {name.removeprefix("bert."): raw for name, raw in stored.items()}
    scores = "classifier.weight" in weights
    for name, raw in weights.items():
        if name == WORDS and scores:
            yield name, np.concatenate([raw, raw + weights[TYPES][1] - weights[TYPES][0]])
        elif name.startswith("classifier."):
            padded = np.zeros((weights[WORDS].shape[1], *raw.shape[1:]), raw.dtype)
            padded[:1] = raw
            yield name.replace("classifier", "classifier.out_proj"), padded
        elif not name.startswith("pooler."):
            yield name, raw
        elif scores:
            yield name.replace("pooler", "classifier"), raw


def _token(piece: str) -> str:
    """WordPiece marks the pieces that continue a word, and llama.cpp those that start one."""
    if piece in SPECIAL:
        return piece
    return piece[2:] if piece.startswith("##") else f"▁{piece}"
