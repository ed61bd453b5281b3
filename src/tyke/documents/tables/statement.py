"""Takes a query apart, far enough to see which tables it names and how it uses a column."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

COMMENT = r"--[^\n]*|/\*.*?(?:\*/|\Z)"
STRING = r"'(?:[^']|'')*'"
QUOTED = r'"(?:[^"]|"")*"|`(?:[^`]|``)*`|\[[^\]]*\]'
TOKEN = re.compile(rf"{COMMENT}|{STRING}|{QUOTED}|\d+\.\d*|\w+|[<>!=]=|<>|\S", re.DOTALL)
CLAUSES = {"select", "from", "where", "group", "having", "order", "limit", "on", "using", "window"}
COMPOUNDS = {"union", "intersect", "except"}
JOINS = {"join", "left", "right", "full", "inner", "cross", "natural"}
SUMS = {"sum", "avg", "total"}
AGGREGATES = {*SUMS, "count", "min", "max", "group_concat"}
NO_CALLS = {*CLAUSES, *COMPOUNDS, "join", "and", "or", "not", "in", "as", "by", "exists", "when"}


class SqlToken(NamedTuple):
    text: str
    start: int
    clause: str  # such as "where", in the innermost SELECT
    calls: tuple[str, ...]  # for each bracket that it is in, the function's name or ""

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def word(self) -> str:
        return self.text.lower()

    @property
    def is_string(self) -> bool:
        return len(self.text) > 1 and self.text[0] == "'"

    @property
    def name(self) -> str:
        """The text without its quotes."""
        if len(self.text) > 1 and (mark := self.text[0]) in "'\"`[":
            return self.text[1:-1].replace(mark * 2, mark)
        return self.text


NOTHING = SqlToken("", 0, "", ())


class TableName(NamedTuple):
    """What follows FROM or JOIN."""

    name: str
    sheet: str  # in "book.xlsx".Orders
    start: int
    end: int
    has_alias: bool


class Edit(NamedTuple):
    start: int
    end: int
    text: str


@dataclass
class Statement:
    sql: str

    def __post_init__(self) -> None:
        self.tokens: list[SqlToken] = []
        self.comments: list[str] = []
        clauses, calls = [""], list[str]()
        for match in TOKEN.finditer(self.sql):
            text, word, before = match[0], match[0].lower(), self[len(self.tokens) - 1].word
            if text.startswith(("--", "/*")):
                self.comments.append(" ".join(word.strip("-/*").split()))
                continue
            if text == ")" and calls:
                del clauses[-1], calls[-1]
            elif word == "join" or (word in CLAUSES and (word, before) != ("from", "distinct")):
                clauses[-1] = "from" if word == "join" else word
            self.tokens.append(SqlToken(text, match.start(), clauses[-1], tuple(calls)))
            if text == "(":
                is_call = before.isidentifier() and before not in NO_CALLS
                calls.append(before if is_call else "")
                clauses.append("arguments" if is_call and clauses[-1] == "from" else clauses[-1])

    def __getitem__(self, at: int) -> SqlToken:
        return self.tokens[at] if 0 <= at < len(self.tokens) else NOTHING

    def edited(self, edits: list[Edit]) -> "Statement":
        sql = self.sql
        for start, end, text in sorted(edits, reverse=True):
            sql = sql[:start] + text + sql[end:]
        return Statement(sql)

    def tables(self) -> Iterator[TableName]:
        """Those that it does not define itself. A file's name need not be in quotes."""
        own = {self[at].name.lower() for at in self._definitions()}
        for at, token in enumerate(self.tokens):
            if token.clause != "from" or token.word not in ("from", "join", ","):
                continue
            first, last, sheet = self[at + 1], at + 1, ""
            name = first.name
            if first.name != first.text and self[last + 1].text == ".":
                last += 2
                sheet = self[last].name
            elif bare := re.compile(r"[\w./~-]+").match(self.sql, first.start):
                name = bare[0]
                while self[last + 1].text and self[last + 1].end <= bare.end():
                    last += 1
            after = self[last + 1]
            if first.text in ("", "(") or after.text == "(" or name.lower() in own:
                continue
            ends = after.word in {*CLAUSES, *COMPOUNDS, *JOINS, "", ",", ")", ";"}
            yield TableName(name, sheet, first.start, self[last].end, not ends)

    def _definitions(self) -> Iterator[int]:
        """Where WITH names a table."""
        for at, token in enumerate(self.tokens):
            if token.word == "as" and self[at + 1].word in ("(", "materialized", "not"):
                name = at - 1
                if self[name].text == ")":
                    while name > 0 and self[name].text != "(":
                        name -= 1
                    name -= 1
                yield name

    def mentions(self, column: str) -> list[int]:
        """Where a column's name stands."""
        name = column.lower()
        return [
            at
            for at, token in enumerate(self.tokens)
            if token.name.lower() == name
            and not token.is_string
            and not token.text[0].isdigit()
            and self[at + 1].text not in ("(", ".")
            and self[at - 1].word != "as"
        ]

    def before(self, at: int) -> SqlToken:
        """The token before a column's name, and before its table's."""
        return self[at - 3] if self[at - 1].text == "." else self[at - 1]

    def closing(self, at: int) -> int:
        """The bracket that closes the one at `at`."""
        depth = len(self[at].calls)
        rest = range(at + 1, len(self.tokens))
        return next((each for each in rest if len(self[each].calls) <= depth), at)

    def calls(self, functions: set[str]) -> list[int]:
        return [
            at
            for at, token in enumerate(self.tokens)
            if token.word in functions and self[at + 1].text == "("
        ]

    def has(self, word: str) -> bool:
        """Whether the outermost SELECT has a keyword."""
        return any(token.word == word and not token.calls for token in self.tokens)

    @property
    def has_star(self) -> bool:
        before = ("select", "distinct", ",", ".")
        return any(
            t.text == "*" and self[at - 1].word in before for at, t in enumerate(self.tokens)
        )

    @property
    def is_nested(self) -> bool:
        """Whether a column may go on under another name."""
        return any(token.word == "select" and token.calls for token in self.tokens)


def name_key(name: str) -> str:
    """A name without its case, accents, spaces and signs."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", name).casefold())
