"""Rewords advice that was written for the command line, so that it names the page's controls."""

import re
from typing import NamedTuple

from tyke.frontends.lab.deployment import Deployment


class Rewording(NamedTuple):
    """The pattern's replacement for someone who can set it, and for a workshop's visitor."""

    pattern: str
    text: str
    in_workshop: str | None = None


SENTENCE = r"(?:(?<=[.:] )|(?<=\n))[^.\n]*"  # the start of one that follows the cause

# What the model is told to pass on. These patterns cannot occur in a command's own output.
FOR_TOOLS = (
    Rewording(
        r"(?:allow it by starting|start) tyke with --allow-host (\S+?)(?=\.?(?:\s|$))",
        r'add \1 in Settings, under Addresses, to "Local hosts that skills may reach"',
        r"ask the workshop's host to allow \1",
    ),
    Rewording(
        r"(?:run|change that with): tyke secret set (\w+)(?: --host \S+)?",
        r"open Settings and add the secret \1 under Secrets.",
    ),
)
FOR_SECRET_QUESTIONS = (
    Rewording(
        r"stored on this machine", r"\g<0>", "stored on the host's machine, where they can read it"
    ),
)
FOR_ERRORS = (
    *FOR_TOOLS,
    Rewording(r",? with (?:-m(?: or --fallback)?|--fallback)\b", " in Settings"),
    Rewording(r",? in the environment or \.env", " in Settings"),
    Rewording(r"\b((?:Set|Check) \w+_API_KEY)\.", r"\1 in Settings."),
    Rewording(r"\bset OLLAMA_HOST\b", "give its address", "tell the workshop's host"),
    Rewording(r"^--offline rules out", "The lab was started offline, which rules out"),
    Rewording(r"--offline (rules out|forbids)", r"being offline \1"),
    Rewording(r"with --offline", "while the lab is offline"),
    Rewording(r"Drop it, or choose a local model", "Choose a local model in Settings"),
    Rewording(r"Allow more with --[a-z-]+", "Send another message to go on"),
    Rewording(r"Answer at a terminal, or allow them with .*", "This lab only previews changes."),
    Rewording(r" --allow-net opens it\.", ""),
    Rewording(r" \(tyke [^()]*\)", ""),
    Rewording(
        rf"{SENTENCE}(?:--(?:tool-mode|max-cost|no-log|offline|window)|tyke (?:doctor|models))\b.*",
        "Choose another model in Settings.",
    ),
)


def for_the_page(
    text: str, deployment: Deployment, rewordings: tuple[Rewording, ...] = FOR_ERRORS
) -> str:
    text = text.replace(f"{deployment.home}/", "")
    for pattern, usual, in_workshop in rewordings:
        text = re.sub(pattern, (deployment.kind == "workshop" and in_workshop) or usual, text)
    return text
