"""Writes the manual's lists from the code: the flags, the header's keys and the built-in tools."""

import re
import subprocess
import sys
from pathlib import Path

from tyke.agent.build import load_tool
from tyke.frontends.cli.main import COMMANDS
from tyke.spec.header import KEYS
from tyke.tools import catalog
from tyke.tools.arguments import signature

PAGE = Path(__file__).parents[1] / "docs/reference.md"
AGENTS = PAGE.with_name("agents.md")
TOOLS = PAGE.with_name("tools.md")
INTRO = """# Reference

What `--help` prints, for each command. `python scripts/reference.py` writes this page."""


def section(*command):
    text = subprocess.check_output([sys.executable, "-m", "tyke", *command, "--help"], text=True)
    title = " ".join(["tyke", *command])
    own, shared, _ = text.partition("\nthe model:\n") if command else (text, "", "")
    also = "\n\nIt also takes the flags of `tyke` from *the model* on." if shared else ""
    body = own.split("\n\n", 1)[1] if shared else own  # without a usage line that lists them all
    return f"## {title}\n\n```text\n{body.rstrip()}\n```{also}"


def page():
    sections = [section(), *(section(name) for name in COMMANDS if name != "run")]
    return "\n\n".join([INTRO, *sections]) + "\n"


def with_rows(text, heading, rows):
    """`text` with these rows in the table whose first column has that heading."""
    lines = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    table = rf"(?m)^(\| {heading} \|.*\n.*\n)(\|.*\n)+"
    text, count = re.subn(table, lambda found: found[1] + lines, text, count=1)
    assert count, f"No table starts with {heading}."
    return text


def with_keys(text):
    return with_rows(text, "Key", [(f"`{key.name}`", key.about) for key in KEYS])


def with_tools(text):
    rows = []
    for name in catalog.BUILT_IN:
        spec = load_tool(name).spec
        sets = [f"`{each}`" for each in catalog.SETS if name in catalog.select([each])]
        about = spec.description.replace("*", r"\*")
        rows.append((f"`{signature(spec)}`", ", ".join(sets), about))
    return with_rows(text, "Tool", rows)


if __name__ == "__main__":
    PAGE.write_text(page())
    AGENTS.write_text(with_keys(AGENTS.read_text()))
    TOOLS.write_text(with_tools(TOOLS.read_text()))
