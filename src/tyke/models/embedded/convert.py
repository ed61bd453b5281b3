"""Turns a Llama-shaped model, or a model for search, into a GGUF file, without torch."""

import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import gguf
import numpy as np
from numpy.typing import NDArray

from tyke.core.errors import ModelError
from tyke.core.messages import Json
from tyke.models.embedded import bert
from tyke.models.embedded.names import FOR_SEARCH

QUANTS = {"Q4_0": 0.33, "Q8_0": 0.54, "F16": 1.0}  # with their size, as a share of 16-bit weights
STORED = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
ROWS = 256  # quantised at a time, which bounds the memory in use
USE_GGUF = "Name a repository that has GGUF files of it instead."


class Family(NamedTuple):
    architecture: gguf.MODEL_ARCH
    splits: list[str]  # the steps by which its tokenizer splits text
    pre_tokenizer: str  # llama.cpp's name for those steps
    quant: str  # unless another is named: four bits cost a model under 2B tasks


FAMILIES = {
    "LlamaForCausalLM": Family(gguf.MODEL_ARCH.LLAMA, ["Digits", "ByteLevel"], "smollm", "Q8_0"),
    "SmolLM3ForCausalLM": Family(
        gguf.MODEL_ARCH.SMOLLM3, ["Split", "ByteLevel"], "smaug-bpe", "Q4_0"
    ),
}
BERT = Family(gguf.MODEL_ARCH.BERT, [], "default", "Q8_0")


def check(repo: str, files: Mapping[str, Path]) -> Family:
    """Refuse what would convert into nonsense. It needs none of the weights."""
    if repo in FOR_SEARCH:
        return BERT
    config = _json(files, "config.json")
    kind = (config.get("architectures") or ["model of no stated architecture"])[0]
    splits = (_json(files, "tokenizer.json").get("pre_tokenizer") or {}).get("pretokenizers", [])
    if kind not in FAMILIES:
        reason = f"is a {kind}, and only a {' or '.join(FAMILIES)} can be converted"
    elif _rope(config).get("rope_type", "default") != "default" or config.get("rope_scaling"):
        reason = "scales its rotary embedding, which is not converted"
    elif config.get("attention_bias") or config.get("mlp_bias"):
        reason = "has bias tensors, which are not converted"
    elif [step["type"] for step in splits] != FAMILIES[kind].splits:
        reason = "has a tokenizer unlike SmolLM's, which is the only kind converted"
    elif config.get("no_rope_layer_interval", 4) != 4:  # llama.cpp takes that number for granted
        reason = "leaves out the rotary embedding in other layers than SmolLM3 does"
    elif not _template(files):
        reason = "has no chat template"
    else:
        return FAMILIES[kind]
    raise ModelError(f"{repo} {reason}. {USE_GGUF}")


def size(files: Mapping[str, Path], quant: str) -> int:
    """The bytes that `convert` will write, nearly."""
    return sum(_layout(name, raw, quant)[1] for name, raw in _tensors(files))


def convert(
    files: Mapping[str, Path], target: Path, quant: str, wrote: Callable[[int], None]
) -> None:
    config = _json(files, "config.json")
    family = FAMILIES.get(config["architectures"][0], BERT)
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[family.architecture])
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quant}"])
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    _describe(writer, config)
    writer.add_tokenizer_pre(family.pre_tokenizer)
    if family is BERT:
        bert.describe(writer, config, _json(files, "tokenizer.json")["model"]["vocab"])
    else:
        _describe_llama(writer, files, config)
    names = gguf.get_tensor_name_map(family.architecture, config["num_hidden_layers"])
    for name, raw in _tensors(files):
        kind, length = _layout(name, raw, quant)
        known = names.get_name(name, try_suffixes=(".weight", ".bias"))
        if not known:
            raise ModelError(f"The tensor {name} is no part of a Llama. {USE_GGUF}")
        writer.add_tensor_info(known, raw.shape, np.dtype("f4"), length, kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    heads = {"q_proj": config["num_attention_heads"], "k_proj": _kv_heads(config)}
    for name, raw in _tensors(files):  # mapped anew, so that only one is in memory at a time
        kind, length = _layout(name, raw, quant)
        if count := heads.get(name.split(".")[-2]):
            # transformers rotates the two halves of a head, and llama.cpp neighbouring rows.
            raw = raw.reshape(count, 2, -1, raw.shape[1]).swapaxes(1, 2).reshape(raw.shape)
        blocks = [gguf.quantize(_wide(raw[i : i + ROWS]), kind) for i in range(0, len(raw), ROWS)]
        writer.write_tensor_data(np.concatenate(blocks))
        wrote(length)
    writer.close()


def _describe(writer: gguf.GGUFWriter, config: Json) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])


def _describe_llama(writer: gguf.GGUFWriter, files: Mapping[str, Path], config: Json) -> None:
    head = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
    writer.add_vocab_size(config["vocab_size"])
    writer.add_head_count_kv(_kv_heads(config))
    writer.add_key_length(head)
    writer.add_value_length(head)
    writer.add_rope_dimension_count(head)
    writer.add_rope_freq_base(_rope(config).get("rope_theta", 10_000))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    _add_tokenizer(writer, files, config)


def _add_tokenizer(writer: gguf.GGUFWriter, files: Mapping[str, Path], config: Json) -> None:
    tokenizer = _json(files, "tokenizer.json")
    tokens = [f"[PAD{number}]" for number in range(config["vocab_size"])]
    kinds = [gguf.TokenType.UNUSED] * len(tokens)
    for token, number in tokenizer["model"]["vocab"].items():
        tokens[number], kinds[number] = token, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        tokens[added["id"]] = added["content"]
        kinds[added["id"]] = gguf.TokenType["CONTROL" if added["special"] else "USER_DEFINED"]
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(int(np.ravel(config["eos_token_id"])[0]))
    writer.add_add_bos_token(False)  # the template writes it
    writer.add_chat_template(_template(files))


def _tensors(files: Mapping[str, Path]) -> Iterator[tuple[str, NDArray[Any]]]:
    if _json(files, "config.json")["architectures"][0] in FAMILIES:
        return _mapped(files)
    return bert.tensors(dict(_mapped(files)))


def _mapped(files: Mapping[str, Path]) -> Iterator[tuple[str, NDArray[Any]]]:
    """Each weight, mapped from its file: a length, a JSON header of that length, then the data."""
    for path in (files[name] for name in sorted(files) if name.endswith(".safetensors")):
        with path.open("rb") as file:
            length = int.from_bytes(file.read(8), "little")
            header = json.loads(file.read(length))
        for name, entry in header.items():
            if not name.endswith((".weight", ".bias")):
                continue
            if entry["dtype"] not in STORED:
                raise ModelError(f"Weights in {entry['dtype']} are not converted. {USE_GGUF}")
            start = 8 + length + entry["data_offsets"][0]
            yield name, np.memmap(path, STORED[entry["dtype"]], "r", start, tuple(entry["shape"]))


def _layout(name: str, raw: NDArray[Any], quant: str) -> tuple[gguf.GGMLQuantizationType, int]:
    if name == bert.WORDS:
        quant = "F16"
    elif raw.ndim == 1 or name.startswith(("embeddings.", "classifier.")):
        quant = "F32"
    elif quant == "Q4_0" and name.startswith(("model.embed_tokens", "lm_head")):
        quant = "Q8_0"  # these weigh each token directly, and suffer most from four bits
    kind = gguf.GGMLQuantizationType[quant]
    values, length = gguf.GGML_QUANT_SIZES[kind]
    return kind, raw.size // values * length


def _wide(raw: NDArray[Any]) -> NDArray[np.float32]:
    if raw.dtype.kind == "u":  # numpy has no bfloat16, which is the top half of a float32
        return (np.asarray(raw, np.uint32) << 16).view(np.float32)
    return np.asarray(raw, np.float32)


def _rope(config: Json) -> Json:
    return config.get("rope_parameters") or config  # transformers 5 nests these settings


def _kv_heads(config: Json) -> int:
    return int(config.get("num_key_value_heads") or config["num_attention_heads"])


def _template(files: Mapping[str, Path]) -> str:
    if "chat_template.jinja" in files:
        return files["chat_template.jinja"].read_text("utf-8")
    template = _json(files, "tokenizer_config.json").get("chat_template")
    return template if isinstance(template, str) else ""


def _json(files: Mapping[str, Path], name: str) -> Json:
    return json.loads(files[name].read_bytes()) if name in files else {}
