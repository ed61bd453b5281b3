"""Fuzzes the readers of calls that a model wrote as text. Needs `atheris` and the `dev` extra.

python benchmarks/fuzz_parsers.py -max_total_time=600 -timeout=5 -max_len=2000
"""

import json
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["tyke.models.toolcalling", "json_repair"]):
    import json_repair  # noqa: F401

    from tyke.documents.figures import Figures
    from tyke.extensions.small_model import mentions
    from tyke.models.toolcalling.native import split

sys.path.append(str(Path(__file__).parents[1] / "tests/models/toolcalling"))
from test_native import BARE, MARKED, TOOLS


def check(data):
    """Nothing is raised, and each call can be logged and sent back as JSON."""
    text = data.decode(errors="ignore")
    for call in split(text, TOOLS, rambles=len(data) % 2)[1]:
        assert isinstance(call.name, str)
        assert isinstance(call.args, dict)
        json.dumps(call.args, allow_nan=False)
    Figures(" ".join(mentions.spelt_names(text))).has_all_in(text)


with tempfile.TemporaryDirectory() as corpus:
    for number, seed in enumerate([*MARKED, *BARE]):
        Path(corpus, str(number)).write_text(seed)
    atheris.Setup([*sys.argv, corpus], check)
    atheris.Fuzz()
