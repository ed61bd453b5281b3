"""The one function that says whether a planned call may run."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

# From the most open to the most closed.
Zone = Literal["agent_home", "inside", "git", "protected", "outside", "secret"]
ZONES: tuple[Zone, ...] = ("agent_home", "inside", "git", "protected", "outside", "secret")
Effect = Literal[
    "read",  # changes nothing: reading, calc, help, todo
    "write",  # changes files, or makes a tool or a skill
    "shell",  # runs a program or model-written Python
    "web",  # the web, skills, MCP and unknown effects
    "trusted",  # a function that the user passed in
]

Mode = Literal["preview", "plan", "ask", "auto", "yolo"]
MODES: tuple[Mode, ...] = ("preview", "plan", "ask", "auto", "yolo")


def lowest(first: Mode, *others: Mode | None) -> Mode:
    """The mode that lets the least run unasked."""
    return min([first, *filter(None, others)], key=MODES.index)


# "always_ask" is a question that no earlier "always" and no allow rule answers.
Verdict = Literal["allow", "ask", "always_ask", "preview", "deny"]


class Ruling(NamedTuple):
    """What the rules and hooks say of a path or a plan, whatever the mode."""

    verdict: Verdict
    reason: str = ""
    waives: frozenset[object] = frozenset()  # the ask rules that a yes would answer


ALLOWED = Ruling("allow")


def strictest(rulings: Iterable[Ruling]) -> Ruling:
    """The first refusal, or else one question with every reason."""
    found = [ruling for ruling in dict.fromkeys(rulings) if ruling.verdict != "allow"]
    if not found:
        return ALLOWED
    if refusal := next((each for each in found if each.verdict == "deny"), None):
        return refusal
    verdict: Verdict = "ask" if all(each.verdict == "ask" for each in found) else "always_ask"
    waives = frozenset(rule for each in found for rule in each.waives)
    return Ruling(verdict, " ".join(each.reason for each in found), waives)


TABLE: dict[Mode, dict[Effect, Verdict]] = {
    "preview": {"write": "preview", "shell": "preview", "web": "preview", "trusted": "preview"},
    "plan": {"write": "deny", "web": "ask", "trusted": "ask"},
    "ask": {"write": "ask", "shell": "ask", "web": "ask"},
    "auto": {"web": "ask"},
    "yolo": {},
}


def decide(mode: Mode, effect: Effect, zone: Zone, *, confined: bool, interactive: bool) -> Verdict:
    """`zone` is the most restricted that the call touches. `interactive`: a person can answer."""
    if zone == "secret" or (zone == "outside" and (mode == "yolo" or not interactive)):
        return "deny"
    verdict = TABLE[mode].get(effect, "allow")
    if verdict in ("preview", "deny"):
        return verdict
    if zone in ("outside", "protected") or (zone == "git" and mode != "yolo"):
        return "always_ask"
    if zone == "agent_home" and effect == "write":
        return "allow"
    if effect == "shell" and not confined and mode != "yolo":
        # In plan mode only the sandbox keeps a command from writing.
        return "always_ask" if mode == "plan" else "ask"
    return verdict
