"""Answers from passages. The model quotes first, tyke checks the quote, and tyke does the sums."""

import re
from collections.abc import Iterator

from tyke.core.errors import ToolError
from tyke.core.messages import Json
from tyke.documents.search.passages import SENTENCE, Passage
from tyke.extensions.small_model import mentions
from tyke.extensions.small_model.asking import TEXT, FewShot, closed, either, matching
from tyke.extensions.small_model.cells import cells
from tyke.extensions.small_model.evidence import CONVERSATION, Evidence
from tyke.extensions.small_model.not_found import not_found
from tyke.extensions.small_model.turn import Conclusion, GuidedTurn
from tyke.tools.builtin.calc import evaluate

CONSTANTS = (*range(1, 13), 24, 52, 60, 100, 365, 1000)  # what a formula may use unquoted
WORDS = r'[^"\\\n]{0,300}'
QUOTED = 0.75  # the share of a loose quote's words that one sentence must hold
SAMPLE = """\
||2031|2030|
|Fares|1,250|1,100|
|Fuel|(340)|(310)|

The line was founded in 1952 by Ada Lund. Its smallest boat, the Tern, carries 40 people.
Pets ride on Sundays."""
FARES = "Fares: 2031 = 1,250, 2030 = 1,100"
READING = FewShot(
    "Answer from the text alone. Quote the facts. Then give the answer, a formula if it must be "
    "worked out, or null if the text does not say exactly what was asked.",
    [
        (f"{SAMPLE}\n\nQuestion: How many fit on the Tern?",
         {"quote": "the Tern, carries 40 people", "answer": "40 people"}),
        ("Question: What was the percentage change in fares in 2031 from 2030?",
         {"quote": FARES, "formula": "(1250-1100)/1100*100"}),
        ("Question: Who sold the line in 1952?",
         {"quote": "founded in 1952 by Ada Lund", "answer": None}),
        ("Question: can I take my cat", {"quote": "Pets ride on Sundays", "answer": "On Sundays"}),
        ("Question: What was fuel in 2030?", {"quote": "Fuel: 2030 = (310)", "answer": "(310)"}),
        ("Question: What is the largest boat?",
         {"quote": "Its smallest boat, the Tern", "answer": None}),
        ("Question: What was the change in fares?", {"quote": FARES, "formula": "1250-1100"}),
    ],
)  # fmt: skip
ARITHMETIC = FewShot(
    "Write the formula that works this out.",
    [("37 crates of 264 eggs, how many eggs?", "37*264"), ("What is 15% of 80?", "80*15/100")],
)


def look_up(turn: GuidedTurn, evidence: Evidence) -> Conclusion:
    if not evidence.excerpts:
        return not_found(turn, evidence.looked)
    question = turn.focus.question
    given, closest = f"{evidence.text}\n{question}", _closest_rows(evidence, question)
    asked = "\n\n".join([evidence.text, *closest, f"Question: {question}"])

    def reading(quote: Json, *, in_words: bool = True) -> Json:
        ways = [closed(quote=quote, formula=_formula_schema(given))]
        if in_words:
            ways.insert(0, closed(quote=quote, answer={"anyOf": [TEXT, {"type": "null"}]}))
        value = turn.asker.ask(READING, asked, {"anyOf": ways}).value
        return value if isinstance(value, dict) else {}

    rows = _cell_pattern(evidence)
    quote = matching(rows or WORDS)
    # Beside a table, any other quote must open with words of the prose, or it would garble cells.
    prose = " ".join(each.passage.text for each in evidence.excerpts if not each.rows).split()
    if rows and prose:
        openings = either(" ".join(prose[at : at + 3]) for at in range(len(prose)))
        quote = matching(f"{rows}|{openings}{WORDS}")
    said = reading(quote)
    if mentions.unfounded(said.get("answer") or "", given):
        if mentions.figures(said["quote"]):  # it did a sum in its head
            said = reading(quote, in_words=False)
        else:  # the text spells the number out
            said["answer"] = said["quote"]
    formula = said.get("formula", "")
    answer = _worked_out(formula) if formula else said.get("answer")
    found = _checked(said.get("quote", ""), evidence)
    if answer and not formula and (not found or mentions.unfounded(answer, found[1])):
        found = _checked(answer, evidence) or found  # the words that do hold it
    if not (answer and found):
        return not_found(turn, evidence.looked)
    passage, words = found
    place = CONVERSATION if passage.path == CONVERSATION else passage.source
    source = f'{place}: "{words}"'
    if formula:
        source += f"\nFormula: {formula}"
    at = {"path": passage.path, "line": passage.line, "page": passage.page, "quote": words}
    return Conclusion(str(answer), source, [at])


def work_out(turn: GuidedTurn, facts: str = "") -> Conclusion | None:
    """Arithmetic on the task's own figures and those of `facts`."""
    asked = f"{facts}\n\n{turn.focus.task}".strip()
    schema = matching(r"([0-9(). +*/%,-]|sqrt\(|round\(|abs\(|log\(|sin\(|cos\(|pi)+")
    formula = turn.asker.ask(ARITHMETIC, asked, schema).value
    if not isinstance(formula, str) or not mentions.figures(asked):
        return None
    try:
        return Conclusion(evaluate(formula), formula)
    except ToolError:
        return None


def _worked_out(formula: str) -> str:
    try:
        value = float(evaluate(formula))
    except ToolError:
        return ""
    shown = f"{value:,.2f}".rstrip("0").rstrip(".") if abs(value) >= 0.1 else f"{value:.3g}"
    return f"{shown}%" if "/" in formula and re.search(r"\*100\)?$", formula) else shown


def _closest_rows(evidence: Evidence, question: str) -> list[str]:
    """With each cell under its column's name, as a small model loses count of columns."""
    words, lines = mentions.telling(question), []
    for excerpt in evidence.excerpts:
        for label, values in cells(excerpt.rows).items() if excerpt.rows else ():
            own = mentions.telling(label)
            if shared := len(words & own):
                lines.append((shared * shared / len(own), f"{label}: {', '.join(values[:8])}"))
    lines.sort(key=lambda each: -each[0])
    best = [line for fit, line in lines[:2] if fit >= max(lines[0][0] / 2, 0.5)]
    return ["\n".join(best)] if best else []


def _formula_schema(given: str) -> Json:
    """Its numbers can only be those that the model was given."""
    written = re.findall(r"[0-9]+(?:\.[0-9]+)?", given.replace(",", ""))
    figures = sorted({*CONSTANTS, *mentions.figures(given)})
    number = either([*written, *(f"{figure:.15g}" for figure in figures)])
    operand = rf"(-?\(){{0,3}}-?{number}\){{0,3}}"
    return matching(f"{operand}([+*/-]{operand}){{1,15}}")


def _cell_pattern(evidence: Evidence) -> str:
    """The model names rows and columns, and can only write the values that are there."""
    rows = [
        f"{either([label])}: {either(values)}(, {either(values)}){{0,5}}"
        for excerpt in evidence.excerpts
        if excerpt.rows
        for label, values in cells(excerpt.rows).items()
    ]
    return f"(({'|'.join(rows)})(; )?){{1,4}}" if rows else ""


def _checked(quote: str, evidence: Evidence) -> tuple[Passage, str] | None:
    """Where a quote is, and the words as they stand there."""
    quote = " ".join(quote.split()).strip(".; ")
    wanted = mentions.stems(quote)
    for excerpt in evidence.excerpts:
        rows = cells(excerpt.rows) if excerpt.rows else {}
        if any(quote.startswith(f"{row}: {cell}") for row in rows for cell in rows[row]):
            return excerpt.passage, quote
    if not wanted:
        return None
    shares = {each: len(wanted & mentions.stems(each[1])) for each in _sentences(evidence)}
    best = max(shares, key=lambda each: (quote in each[1], shares[each], -len(each[1])))
    return best if shares[best] >= QUOTED * len(wanted) else None


def _sentences(evidence: Evidence) -> Iterator[tuple[Passage, str]]:
    """Each sentence or line, and each pair of neighbours."""
    for passage in (excerpt.passage for excerpt in evidence.excerpts):
        pieces = SENTENCE.findall(passage.text)
        for start in range(len(pieces)):
            line = passage.line + "".join(pieces[:start]).count("\n")
            place = Passage(passage.path, line, passage.page, "", "")
            for end in (start + 1, start + 2):
                yield place, " ".join("".join(pieces[start:end]).split())
