"""Sees how a query uses a column: whether it only shows it, adds it up, or takes it for a date."""

import re
from collections.abc import Iterator

from tyke.documents.tables import Ambiguity, Column, literal, quoted
from tyke.documents.tables.statement import AGGREGATES, SUMS, Edit, Statement
from tyke.documents.tables.values import DECIMAL, INTEGER

DATE_FUNCTIONS = {"date", "datetime", "strftime", "julianday", "unixepoch"}
EQUALS = {"=", "==", "!=", "<>", "in", "like", "is"}
COMPARISONS = {*EQUALS, "<", "<=", ">", ">=", "between"}
ISO = re.compile(r"\d{4}-\d\d\b|\d{4}-?%|%-\d\d-%")
ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def compared(statement: Statement, at: int) -> tuple[str, list[int]]:
    """The operator after the column at `at`, and where the strings that it compares with are."""
    at += 2 if statement[at + 1].word == "not" else 1
    operator = statement[at].word
    if operator not in COMPARISONS:
        return "", []
    places = [at + 1]
    if operator == "in" and statement[at + 1].text == "(":
        places = list(range(at + 2, statement.closing(at + 1), 2))
    elif operator == "between":
        places.append(at + 3)
    return operator, [place for place in places if statement[place].is_string]


def is_computed(statement: Statement, column: Column, as_text: bool = False) -> bool:
    """Whether the result hangs on a column's values, beyond showing them or telling them apart.

    With `as_text`, it may also be compared with what its cells say.
    """
    by_place = any(token.clause == "order" and token.text.isdigit() for token in statement.tokens)
    for at in statement.mentions(column.name):
        token, before, after = statement[at], statement.before(at).word, statement[at + 1].word
        operator, strings = compared(statement, at)
        if token.calls[-1:] == ("count",) and after == ")":
            continue
        if as_text and operator in EQUALS and strings and not ISO.match(statement[strings[0]].name):
            continue
        stands_alone = before in ("select", "distinct", "by", ",") and not token.calls
        is_shown = token.clause == "select" and after in (",", "from") and not by_place
        if not (stands_alone and (is_shown or token.clause == "group")):
            return True
    return False


def is_summed(statement: Statement, column: Column) -> bool:
    places = statement.mentions(column.name)
    if statement.is_nested:
        return bool(places and statement.calls(SUMS))
    return any(SUMS.intersection(statement[at].calls) for at in places)


def is_affected(statement: Statement, ambiguity: Ambiguity, column: Column | None) -> bool:
    """Whether an ambiguity could change a figure. A plain list of rows shows what the file has."""
    if column is None:
        return bool(statement.calls(AGGREGATES)) or statement.has("limit")
    if ambiguity.affects == "values":
        return is_computed(statement, column, as_text=True)
    if ambiguity.affects == "groups":
        return is_computed(statement, column) or statement.has("group")
    for at in statement.mentions(column.name):
        if statement[at + 1].word in ("is", "isnull", "notnull"):  # it deals with the gaps itself
            return False
    if statement.mentions(column.written):
        return False
    if ambiguity.affects == "sums":
        return is_summed(statement, column)
    return is_computed(statement, column, as_text=True) and is_affected(statement, ambiguity, None)


def is_added_as_it_is(statement: Statement, column: Column) -> bool:
    """Whether the column itself is summed, or is a term in arithmetic."""
    for at in statement.mentions(column.name):
        before, after = statement.before(at), statement[at + 1]
        if after.text == ")" and before.text == "(" and statement[at].calls[-1] in SUMS:
            return True
        if {before.text, after.text} & {"*", "/", "+", "-"}:
            return True
    return False


def is_taken_for_a_date(statement: Statement, column: Column) -> bool:
    pattern = ISO if column.kind == "number" else ISO_DAY
    for at in statement.mentions(column.name):
        if any(pattern.match(statement[place].name) for place in compared(statement, at)[1]):
            return True
        is_argument = statement.before(at).text in ("(", ",") and statement[at + 1].text == ")"
        if is_argument and statement[at].calls[-1] in DATE_FUNCTIONS:
            return True
    return False


def typed_comparisons(statement: Statement, column: Column) -> Iterator[Edit]:
    """Lets a query compare a number or a date with a cell's own words: '9 kg', '1st', 'DNF'."""
    for at in statement.mentions(column.name):
        operator, places = compared(statement, at)
        strings = [statement[place] for place in places]
        if not column.read or all(_is_typed(string.name, column) for string in strings):
            continue
        values = [column.read(string.name) for string in strings]
        is_wordy = None in values or column.kind == "number" or operator == "like"
        if column.written and operator in EQUALS and is_wordy:
            yield Edit(statement[at].start, statement[at].end, quoted(column.written))
        elif None not in values and operator != "like":
            for string, value in zip(strings, values, strict=True):
                yield Edit(string.start, string.end, literal(value))


def _is_typed(text: str, column: Column) -> bool:
    if column.kind == "date":
        return bool(ISO.match(text) or text.isdigit())
    return bool(INTEGER.fullmatch(text) or DECIMAL.fullmatch(text))


def converts(statement: Statement, column: Column) -> bool:
    """Whether a query picks a rate by each row's unit, with CASE or with a join."""
    return any(
        statement[at].clause in ("on", "using")
        or statement.before(at).word in ("case", "when")
        or "iif" in statement[at].calls
        for at in statement.mentions(column.units)
    )


def unit_probe(statement: Statement, column: Column) -> Statement | None:
    """The query with `one_unit` in place of each aggregate of a column. None if it has none."""
    edits, places = list[Edit](), statement.mentions(column.name)
    for call in statement.calls({*SUMS, "min", "max"}):
        end = statement.closing(call + 1)
        inside = [at for at in places if call < at < end]
        if inside and not (edits and edits[-1].end > statement[call].start):
            at = inside[0]
            table = f"{statement[at - 2].text}." if statement[at - 1].text == "." else ""
            probe = f"one_unit({table}{quoted(column.units)})"
            edits.append(Edit(statement[call].start, statement[end].end, probe))
    return statement.edited(edits) if edits else None
