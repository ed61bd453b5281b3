"""Answers from passages. The model quotes first, tyke checks the quote, and tyke does the sums."""

import re
from itertools import product

from tyke.core.errors import ToolError
from tyke.documents.figures import NUMERAL, Figures
from tyke.extensions.small_model import mentions
from tyke.extensions.small_model.asking import TEXT, FewShot, closed, either, matching
from tyke.extensions.small_model.cells import cells
from tyke.extensions.small_model.evidence import CONVERSATION, Evidence, narrowed
from tyke.extensions.small_model.not_found import not_found
from tyke.extensions.small_model.quotes import located, quote_schema, support
from tyke.extensions.small_model.turn import Conclusion, GuidedTurn
from tyke.tools.builtin.calc import evaluate

CONSTANTS = (*range(1, 13), 24, 52, 60, 100, 365, 1000)  # what a formula may use unquoted
BORNE_OUT, CERTAIN = 0.8, 0.95  # of a quote's support. Most right answers get over 0.95
OPERAND = r"[^()+*/-]+"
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
        ("Question: What was fuel in 2030?", {"quote": "Fuel: 2030 = -310", "answer": "-310"}),
        ("Question: What is the total of fares for 2031 and 2030?",
         {"quote": FARES, "formula": "1250+1100"}),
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
    """A model that misses the answer in whole passages may see it in their closest sentences."""
    answer = _read(turn, evidence, BORNE_OUT)
    if not answer and (closer := narrowed(evidence, turn.focus.question)) != evidence:
        answer = _read(turn, closer, CERTAIN)
    return answer or not_found(turn, evidence.looked)


def _read(turn: GuidedTurn, evidence: Evidence, least: float) -> Conclusion | None:
    """`least` is the support that the answer needs."""
    if not evidence.excerpts:
        return None
    question = turn.focus.question
    given, closest = Figures(f"{evidence.text}\n{question}"), _closest_rows(evidence, question)
    asked = "\n\n".join([evidence.text, *closest, f"Question: {question}"])
    quote, operands = quote_schema(evidence), _operands(given)
    operand = rf"(-?\(){{0,3}}-?{either(operands)}\){{0,3}}"
    by_formula = closed(quote=quote, formula=matching(f"{operand}([+*/-]{operand}){{1,15}}"))
    in_words = closed(quote=quote, answer={"anyOf": [TEXT, {"type": "null"}]})
    said = turn.asker.ask(READING, asked, {"anyOf": [in_words, by_formula]}).fields
    guess = None
    if not given.has_all_in(said.get("answer") or ""):
        if NUMERAL.search(said["quote"]):  # it did a sum in its head
            guess, said = said["answer"], turn.asker.ask(READING, asked, by_formula).fields
        else:  # the text spells the number out
            said["answer"] = said["quote"]
    formula = re.sub(OPERAND, lambda n: operands.get(n[0], n[0]), said.get("formula", ""))
    answer = _worked_out(formula) if formula else said.get("answer")
    found = located(said.get("quote", ""), evidence)
    used = {*re.findall(OPERAND, formula)} - {*map(str, CONSTANTS)}
    claim = " ".join(each for each in given.written if operands[each] in used) or answer
    if claim and not (found and Figures(found.words).has_all_in(claim)):
        found = located(claim, evidence) or found  # the words that do hold it
    if not found or not (answer or (found.context and not formula)):
        return None
    if guess and found.context and not _is_near(guess, str(answer)):  # it was no sum after all
        return None
    passage, words, context = found
    # A model may quote the very answer, and then give null.
    least, answer = (least, answer) if answer else (CERTAIN, said["quote"])
    if context and not formula and support(turn.asker, context, question, str(answer)) < least:
        return None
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
    if not isinstance(formula, str) or not NUMERAL.search(asked):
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


def _is_near(guess: str, result: str) -> bool:
    values = Figures(guess).written.values(), Figures(result).written.values()
    return any(guessed / 3 <= exact <= guessed * 3 for guessed, exact in product(*values))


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


def _operands(given: Figures) -> dict[str, str]:
    """What a formula may hold, and its plain form. The text itself says what 5,798 is."""
    plain = {written: f"{value:.15g}" for written, value in given.written.items()}
    return {each: each for each in [*map(str, CONSTANTS), *plain.values()]} | plain
