"""Arithmetic, by walking a syntax tree: nothing is ever evaluated as code."""

import ast
import math
import operator
import re
from collections.abc import Callable
from typing import Any

from tyke.core.errors import ToolError
from tyke.safety.plan import Plan

Operand = int | float
LONGEST = 2_000
MOST_DIGITS = 4_000

SIGNS = str.maketrans({"^": "**", "×": "*", "÷": "/", "−": "-", "$": "", "€": "", "£": ""})
CONSTANTS = {"pi": math.pi, "e": math.e}


def _power(base: Operand, exponent: Operand) -> Operand:
    if base and exponent * math.log10(abs(base)) > MOST_DIGITS:
        raise OverflowError
    return base**exponent


OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "min": min,
    "max": max,
    "pow": _power,
    "round": lambda value, digits=0: round(value, max(-MOST_DIGITS, digits)),
    **{n: getattr(math, n) for n in "sqrt exp log log2 log10 sin cos tan floor ceil".split()},
}


def calc(expression: str) -> Plan:
    """Work out arithmetic exactly."""
    return Plan("read", lambda: evaluate(expression))


def evaluate(expression: str) -> str:
    if len(expression) > LONGEST:
        raise ToolError(f"The expression is over {LONGEST:,} characters.")
    text = " ".join(expression.translate(SIGNS).split()).removesuffix("=").replace("math.", "")
    text = re.sub(r"([\d.]+) ?%(?! ?[\w(.])(?!-| -\w)", r"(\1/100)", text)  # 7%, but not 7 % 2

    def joined(number: re.Match[str]) -> str:
        # In a call, 1,200 may be two arguments, but 50,000 cannot be.
        grouped = ",0" in number[0] or not re.search(r"[a-z]\d*\(", text)
        return number[0].replace(",", "") if grouped else number[0]

    text = re.sub(r"(?<![\d.])[1-9]\d{0,2}(,\d{3})+(?!\d)", joined, text)
    try:
        value = _value(ast.parse(text, mode="eval").body)
    except ZeroDivisionError:
        raise ToolError("That divides by zero.") from None
    except OverflowError:
        raise ToolError("The result is too large.") from None
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise ToolError(
            f"Cannot work out {expression!r}. Use numbers, + - * / % ** ( ) and "
            f"{', '.join(FUNCTIONS)}."
        ) from None
    return str(value) if isinstance(value, int) else f"{value:.15g}"


def _value(node: ast.expr) -> Operand:
    match node:
        case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
            pass
        case ast.Name(id=name) if name in CONSTANTS:
            value = CONSTANTS[name]
        case ast.UnaryOp(op, operand) if type(op) in OPERATORS:
            value = OPERATORS[type(op)](_value(operand))
        case ast.BinOp(left, op, right) if type(op) in OPERATORS:
            value = OPERATORS[type(op)](_value(left), _value(right))
        case ast.Call(ast.Name(id=name), args, []) if name in FUNCTIONS:
            value = FUNCTIONS[name](*map(_value, args))
        case _:
            raise ValueError
    if not isinstance(value, int | float):  # a root of a negative number
        raise ValueError
    if value and math.log10(abs(value)) > MOST_DIGITS:
        raise OverflowError
    return value
