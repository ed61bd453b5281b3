"""Writes docs/reference.md from the commands' own --help, and the header's keys in agents.md."""

import re
import subprocess
import sys
from pathlib import Path

from tyke.frontends.cli.main import COMMANDS
from tyke.spec.header import KEYS

PAGE = Path(__file__).parents[1] / "docs/reference.md"
AGENTS = PAGE.with_name("agents.md")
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


def with_keys(text):
    rows = "".join(f"| `{key.name}` | {key.about} |\n" for key in KEYS)
    return re.sub(r"(\| Key \| Meaning \|\n.*\n)(\|.*\n)+", lambda found: found[1] + rows, text)


if __name__ == "__main__":
    PAGE.write_text(page())
    AGENTS.write_text(with_keys(AGENTS.read_text()))
