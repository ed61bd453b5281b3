"""What a GGUF file says about its model, and the chat template to run it with."""

import math
import mmap
import struct
from pathlib import Path
from typing import Any, NamedTuple

from tyke.core.errors import ModelError, Problem

NUMBERS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
UINT32, STRING, ARRAY, UINT64 = 4, 8, 9, 10
# Keys of layers that keep a running state, or only the latest tokens.
RECURRENT = (".ssm.", ".shortconv.", ".wkv.", ".attention.sliding_window")
# Qwen's templates write a think block only in the turns that follow the latest question, so each
# question changes turns that the server has already read.
LATEST_TURNS_ONLY = "loop.index0 > ns.last_query_index"


class Metadata(NamedTuple):
    architecture: str
    parameters: int
    window: int  # that it was trained for; 0 if unstated
    recurrent: bool  # the server cannot take it back to any token, only to a checkpoint
    own_template: str

    @classmethod
    def of(cls, path: Path) -> "Metadata":
        try:
            fields, parameters = _read(path)
            for number in range(2, fields.get("split.count", 0) + 1):
                name = path.name.replace("-00001-of-", f"-{number:05}-of-")
                parameters += _read(path.with_name(name))[1]
        except (OSError, struct.error, LookupError, ValueError, OverflowError) as error:
            raise ModelError(f"{path} is cut short or damaged. Fetch it again.") from error
        architecture = fields.get("general.architecture", "")
        return cls(
            architecture,
            parameters,
            fields.get(f"{architecture}.context_length", 0),
            any(mark in key for key in fields for mark in RECURRENT),
            fields.get("tokenizer.chat_template", ""),
        )

    @property
    def template(self) -> str:
        """The model's own template, unless that is known to spoil its calls or the cache."""
        if self.architecture == "smollm3" and "tool_calls" not in self.own_template:
            return Path(__file__).with_name("smollm3.jinja").read_text("utf-8")
        if self.recurrent:
            return self.own_template.replace(LATEST_TURNS_ONLY, "true")
        return self.own_template


def _read(path: Path) -> tuple[dict[str, Any], int]:
    """The fields and the number of weights. gguf's reader takes seconds over a vocabulary."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:

        def value(kind: int) -> Any:
            if kind == STRING:
                return data.read(value(UINT64)).decode(errors="replace")
            if kind != ARRAY:
                form = f"<{NUMBERS[kind]}"
                return struct.unpack(form, data.read(struct.calcsize(form)))[0]
            kind, count = struct.unpack("<IQ", data.read(12))
            if kind == STRING:
                for _ in range(count):
                    data.seek(struct.unpack("<Q", data.read(8))[0], 1)
            else:
                data.seek(count * struct.calcsize(f"<{NUMBERS[kind]}"), 1)
            return None

        if data.read(4) != b"GGUF":
            raise ModelError(
                Problem(f"{path} is not a GGUF file. ", "(tyke models lists the models)", "command")
            )
        _, tensors, count = struct.unpack("<IQQ", data.read(20))
        fields = {value(STRING): value(value(UINT32)) for _ in range(count)}
        parameters = 0
        for _ in range(tensors):
            value(STRING)
            parameters += math.prod(value(UINT64) for _ in range(value(UINT32)))
            data.seek(12, 1)  # its type and offset
    return fields, parameters
