"""Reads a Jupyter notebook as its cells and their text output."""

import re
from collections.abc import Iterator
from typing import Any

from tyke.core import bounded_json
from tyke.core.text import truncate

OUTPUT_BYTES = 10_000


def notebook_text(source: str) -> str:
    """A damaged notebook comes back as it is, so that it can be mended."""
    try:
        cells = enumerate(bounded_json.loads(source)["cells"], 1)
        text = "\n".join(line for number, cell in cells for line in _cell(number, cell))
    except (ValueError, LookupError, TypeError, AttributeError):
        return source
    return text.encode(errors="replace").decode()


def _cell(number: int, cell: Any) -> Iterator[str]:
    yield f"[Cell {number}: {cell['cell_type']}]"
    # A picture pasted into Markdown is a long line of base64.
    yield re.sub(r"(;base64,)[\w+/=]{200,}", r"\1…", "".join(cell["source"])).rstrip("\n")
    for output in cell.get("outputs", ()):
        yield "[Output]"
        data = output.get("data", {})
        if output["output_type"] == "error":
            yield f"{output['ename']}: {output['evalue']}"
        elif text := "".join(output.get("text") or data.get("text/plain", "")):
            yield truncate(re.sub(r"\x1b\[[\d;]*m", "", text).rstrip("\n"), OUTPUT_BYTES)
        others = [kind for kind in data if not kind.startswith("text/") or "text/plain" not in data]
        if others:
            yield f"[Left out: {', '.join(others)}]"
    yield ""
