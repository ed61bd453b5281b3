"""Reads the name that a folder agent has given itself."""

import re
from pathlib import Path

from tyke.spec.agent_file import LARGEST, AgentSpec, read

NAME_FORMS = (
    r"(?im)^[\W_]*name[*_]*\s*[:=][\s*_]*(.+)",
    r"(?i)\bmy name is\s+(.+)",
    r"(?im)^#+\s*(?!identity|about|who |name\b|character)(?:I am |I'm )?(\w.*)",
    r"\bI(?: am|['’]m)\s+(?:called\s+)?([*_]*[^\Wa-z].*)",
)
# A full stop ends the name, except after an initial or a title.
TITLES = "Dr Mr Mrs Ms Mx Prof St Sr Sra Capt Sgt Lt Col Rev Mme Mlle".split()
FULL_STOP = "".join(rf"(?<!\b{title})" for title in (r"[^\W\d]", *TITLES)) + r"\.(?:\s|$)"


def name_of(agent: AgentSpec) -> str:
    """What the agent is called now: a folder agent may have named itself."""
    return (agent.home and given_name(agent.home)) or agent.name


def given_name(home: Path) -> str:
    text = own_file(home, "IDENTITY.md")
    for form in NAME_FORMS:
        if found := re.search(form, text):
            name = re.split(rf"[,;:!(]|{FULL_STOP}| [-–—] | and ", found[1])[0]
            if name := name.strip(" .*_`\"'“”")[:40]:
                return name
    return ""


def own_file(home: Path, name: str, largest: int = LARGEST) -> str:
    """The text of a Markdown file in an agent's folder; empty if there is none."""
    return read(home / name, largest).strip() if is_markdown(home / name) else ""


def is_markdown(path: Path) -> bool:
    """Only links to Markdown are followed, or a command could link a secret into the prompt."""
    return path.is_file() and path.resolve().suffix == ".md"
