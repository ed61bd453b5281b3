"""The errors whose message is meant for a person or a model, never for a traceback."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

ErrorKind = Literal[
    "outage",  # no connection, a stall, a cut stream or a 5xx
    "rate",  # a 429 that will clear
    "quota",  # a spent quota or balance
    "auth",  # a missing or refused key
    "missing",  # no such model
    "overflow",  # the request exceeds the window
    "no_tools",  # the model takes no native tools
    "bad_output",  # the model wrote something that its server could not parse
    "refused",  # anything else
]
Setting = Literal[
    "model", "fallback", "key", "ollama_host", "tool_mode", "window", "offline", "download",
    "max_turns", "max_cost", "timeout", "mode", "allow_hosts", "allow_net", "secret", "command",
]  # fmt: skip
Wordings = Mapping[Setting, str]  # a front end's own advice, in which {} is a Problem's value


class Problem(NamedTuple):
    """What went wrong, and the setting that would mend it."""

    cause: str  # true in every front end
    advice: str  # how the command line goes on from there
    setting: Setting
    value: str = ""  # the host, secret or model in question

    @classmethod
    def of_model(cls, cause: str) -> "Problem":
        """`cause` ends by asking for another model, and the advice says how to choose one."""
        return cls(cause, " with -m.", "model")

    def __str__(self) -> str:
        return self.cause + self.advice


def prefixed(text: str, said: str | Problem) -> str | Problem:
    if isinstance(said, Problem):
        return said._replace(cause=text + said.cause)
    return (text + said).strip()


def worded(said: object, wordings: Wordings) -> str:
    """The text of an error or a Problem, with the front end's advice where it has its own."""
    problem = said.args[0] if isinstance(said, TykeError) and said.args else said
    if isinstance(problem, Problem) and problem.setting in wordings:
        return (problem.cause + wordings[problem.setting].format(problem.value)).strip()
    return str(said)


class TykeError(Exception):
    """A failure, in one or two lines that name the cause and the fix: text, or a Problem."""

    exit_code = 1


class UsageError(TykeError):
    """Wrong arguments, settings or input."""

    exit_code = 2


class ApprovalError(TykeError):
    """Something needs a person's yes, and did not get it."""

    exit_code = 3


class LimitError(TykeError):
    """A run used up its turns, money or time, or went in circles."""

    exit_code = 4


class ToolError(TykeError):
    """A call failed. The message goes back to the model, so it says what to try next."""


class ModelError(TykeError):
    """A model gave no whole reply."""

    def __init__(
        self, message: str | Problem, error_kind: ErrorKind = "refused", wait: float | None = None
    ) -> None:
        super().__init__(message)
        self.error_kind = error_kind
        self.wait = wait  # seconds that the server asked for before a retry


def suggest(word: str, known: Iterable[str]) -> str:
    """` Did you mean "x"?` for the nearest known name, or nothing."""
    from difflib import get_close_matches

    names = {name.lower(): name for name in known}
    near = get_close_matches(word.lower(), names, n=1)
    return f' Did you mean "{names[near[0]]}"?' if near else ""
