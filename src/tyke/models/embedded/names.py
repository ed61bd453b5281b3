"""What the name of a local model means, and which one a machine gets by default."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from tyke.core.errors import UsageError
from tyke.models.embedded import hardware

DEFAULT = "default"
LARGE = "unsloth/Qwen3.5-4B-GGUF:Q4_K_M"
SMALL = "unsloth/Qwen3.5-2B-GGUF:Q4_K_M"
LARGE_MEMORY = 10 * 10**9  # with its window it takes about 4 GB, and other programs need room

SMOLLM2, SMOLLM3 = "HuggingFaceTB/SmolLM2-1.7B-Instruct", "HuggingFaceTB/SmolLM3-3B"
FALLBACK = SMOLLM3  # what is fetched if the hub refuses the default
ARCHITECTURES = {LARGE: "qwen35", SMALL: "qwen35", SMOLLM3: "smollm3"}  # known before a download
PROJECTOR = "mmproj-F16.gguf"  # in the repositories of both, for images. It has 670 MB
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"  # for search by meaning
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"  # says how well a passage answers a question
FOR_SEARCH = (EMBEDDER, RERANKER)

PREFERRED = ("Q4_K_M", "Q4_0", "Q8_0")
HUB = r"(\w[\w.-]*/\w[\w.-]*)(?::(\w[\w.-]*)|/((?:\w[\w.+-]*/)*\w[\w.+-]*\.gguf))?"
SITE = r"^(?:https?://)?(?:huggingface|hf)\.co/"


class Hosted(NamedTuple):
    """A model on the Hugging Face hub."""

    repo: str
    quant: str = ""
    file: str = ""

    def __str__(self) -> str:
        return self.repo + (f":{self.quant}" if self.quant else self.file and f"/{self.file}")

    def pick(self, files: Iterable[str]) -> list[str]:
        """The GGUF file that this name means, in all of its parts; or nothing."""
        ggufs = sorted(
            f for f in files if f.endswith(".gguf") and (self.file or not is_projector(f))
        )
        if self.file:
            matches = [f for f in ggufs if f == self.file]
        else:
            wanted = [self.quant] if self.quant else PREFERRED
            words = [rf"(?i)(^|[-_./]){re.escape(quant)}[-./]" for quant in wanted]
            matches = [f for word in words for f in ggufs if re.search(word, f)]
            matches += [] if self.quant else ggufs
        return [f for f in ggufs if matches and first_part(f) == first_part(matches[0])]


def parse(name: str) -> Path | Hosted:
    path = Path(os.path.expanduser(name))
    if name.endswith(".gguf") and os.path.isfile(path):
        return path.absolute()
    # An address copied from the browser names the same thing.
    bare = re.sub(r"/(?:blob|resolve|tree)/main|\?.*|/$", "", re.sub(SITE, "", name))
    match = re.fullmatch(HUB, bare, re.ASCII)
    if match and not match[1].endswith(".gguf"):
        return Hosted(*match.groups(""))
    if name.endswith(".gguf") or os.path.isfile(path):
        return path.absolute()
    raise UsageError(
        f'"local:{name}" is neither a GGUF file nor a Hugging Face repository. '
        "Write local:model.gguf, local:owner/repo or local:owner/repo:Q4_K_M."
    )


def preferred() -> str:
    """The best default that fits in memory and runs at a bearable speed here."""
    return LARGE if hardware.is_fast() and hardware.memory() >= LARGE_MEMORY else SMALL


def is_projector(file: str) -> bool:
    """Such a file turns an image into what the model beside it can read."""
    return "mmproj" in file.lower()


def first_part(file: str) -> str:
    """A large model comes in numbered parts, and llama.cpp is given the first."""
    return re.sub(r"-\d{5}(?=-of-\d{5}\.gguf$)", "-00001", file)
