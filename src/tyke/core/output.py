"""Decides whether a reply with no calls is an answer, or what to tell the model."""

import json
import re
from collections.abc import Callable
from typing import Any

from tyke.core import bounded_json
from tyke.core.errors import LimitError, Problem, TykeError
from tyke.core.messages import Json, Message
from tyke.core.schema import validator

RETRIES = 2
FENCED = r"(?i)\A\s*```(?:json)?|```\Z"  # models often leave out the closing fence
EMPTY = "You gave no answer. Go on: call a tool, or answer."


class OutputValidator:
    def __init__(self) -> None:
        self._complaints = 0
        self.misfit = False  # the last answer did not fit its schema

    def check(
        self, reply: Message, schema: Json | None, fits: Callable[[Any], object] | None = None
    ) -> tuple[str, str]:
        """The answer and no complaint, or the other way round.

        `fits` is a further check of a value that fits `schema`, and raises ValueError.
        """
        text = reply.text.strip("\n").rstrip()
        if reply.truncated:
            raise LimitError(
                "The answer was cut off at the model's output limit. "
                "Ask for less, or use a model with a larger window."
            )
        if not text:
            return "", self._complain(
                EMPTY, Problem.of_model("The model gave no answer. Try again, or choose another")
            )
        if schema is None:
            return text, ""
        try:
            value = bounded_json.loads(re.sub(FENCED, "", text))
            validator(schema)(value)
            if fits:
                fits(value)
            return json.dumps(value, ensure_ascii=False, allow_nan=False), ""
        except ValueError as error:
            self.misfit = True
            why = f"it is not JSON ({error})" if isinstance(error, json.JSONDecodeError) else error
            return "", self._complain(
                f"That does not fit the schema: {why}. Answer again, with the JSON alone.",
                f"The answer did not fit the schema, after {RETRIES} repairs: {why}.",
            )

    def _complain(self, to_model: str, to_person: str | Problem) -> str:
        self._complaints += 1
        if self._complaints > RETRIES:
            raise TykeError(to_person)
        return to_model
