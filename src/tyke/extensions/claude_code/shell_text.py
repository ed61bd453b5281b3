"""Puts a value into a shell line so that the shell takes it for text, wherever it stands."""

import re
import shlex
import sys
from typing import Literal

from tyke.core.errors import UsageError

# "verbatim" is the text of a here-document that expands nothing.
Quoting = Literal["none", "escaped", "single", "ansi", "double", "verbatim"]

PLAIN = r"[\w@+=:,./ -]*"
HEREDOC = r"""<<-?[ \t]*(?P<quote>['"\\]?)(?P<end>\w+)['"]?"""
TOKEN = re.compile(
    rf"""(?s)\\.?|(?P<single>'[^']*'?)|(?P<ansi>\$'(?:\\.|[^'])*'?)|(?<![^\s;&|(])#[^\n]*"""
    rf"|<<<|{HEREDOC}|\$\(|."
)
TOKEN_IN_DOUBLE_QUOTES = re.compile(r"(?s)\\.?|\$\(|.")
# Where the shell wants exactly one word: `x=`, `<<< `, `[[ -n ` and `case `.
ONE_WORD = r"(?:[^\s;&|(]|[<>]\s*|\[\[[^\]]*|\bcase\s+)\Z"


class ShellText:
    """Values that could be taken for code travel in variables, which `assignments` sets."""

    def __init__(self) -> None:
        self.assignments: list[str] = []

    def after(self, before: str, value: str, *, split: bool) -> str:
        """What to write after `before`. With `split`, spaces part arguments outside quotes."""
        place = quoting(before)
        if place == "verbatim":
            if any(found["end"] in value.split() for found in re.finditer(HEREDOC, before)):
                raise UsageError(f"{value!r} could end a here-document, so it is not passed.")
            return value
        parted = split and not re.search(ONE_WORD, before)
        if re.fullmatch(PLAIN, value) and (place != "none" or parted or " " not in value):
            return value  # as it is, so that rules and questions show it
        if sys.platform == "win32":
            if re.fullmatch(PLAIN, value):
                return f'"{value}"'
            raise UsageError(f"cmd could take {value!r} for a command, so it is not passed.")
        text = self._expansion(value, split and place in ("none", "double"))
        if place == "single":
            return f"'{text}'"
        if place == "ansi":
            return f"'{text}$'"
        return text

    def _expansion(self, value: str, split: bool) -> str:
        """`${a+"$a" "$b"}` parts its words only where `$a` would, and never matches file names."""
        first = len(self.assignments)

        def variable(word: re.Match[str]) -> str:
            name = f"argument{len(self.assignments)}"
            self.assignments.append(f"{name}={shlex.quote(word[0])}; ")
            return f'"${name}"'

        words = re.sub(r"[^ \t]+" if split else r"(?s).+", variable, value)
        return f"${{argument{first}+{words}}}"


def quoting(before: str) -> Quoting:
    """How the shell reads what comes after the text `before`."""
    opened: list[str] = []  # the quotes and brackets that are not yet closed
    heredocs: list[re.Match[str]] = []  # those whose text begins on the next line
    at = 0
    while at < len(before):
        in_quotes = opened[-1:] == ['"']
        found = (TOKEN_IN_DOUBLE_QUOTES if in_quotes else TOKEN).match(before, at)
        assert found
        token, at = found[0], found.end()
        if token == "\\":
            return "escaped"
        if found.lastgroup == "single" and not re.fullmatch(r"'[^']*'", token):
            return "single"
        if found.lastgroup == "ansi" and not re.fullmatch(r"(?s)\$'(?:\\.|[^'\\])*'", token):
            return "ansi"
        if found.lastgroup == "end":
            heredocs.append(found)
        elif token in ('"', "`") and opened[-1:] == [token]:
            opened.pop()
        elif token in ('"', "`", "$(") or (token == "(" and not in_quotes):
            opened.append(token)
        elif token == ")" and opened[-1:] in (["("], ["$("]):
            opened.pop()
        while token == "\n" and heredocs and not in_quotes:
            heredoc = heredocs.pop(0)
            if not (end := re.compile(rf"(?m)^\t*{heredoc['end']}\n").search(before, at)):
                return "verbatim" if heredoc["quote"] else "double"
            at = end.end()
    return "double" if opened[-1:] == ['"'] else "none"
