"""A scripted model that answers each request from the text that it is sent."""

import json
import re


def prompt_of(body):
    return body["messages"][-1]["content"]


def small(server):
    """Makes the server pass for llama.cpp with a small model."""
    server.listed = {"id": "mock", "owned_by": "llamacpp", "meta": {"n_params": 3 * 10**9}}
    server.props = {"default_generation_settings": {"n_ctx": 8192}}


def reads(kind, points=lambda text: [], otherwise="Done."):
    """Says that the task is of this `kind`, and takes `points` from each part."""

    def answer(body):
        prompt = prompt_of(body)
        if "Which kind of task" in prompt:
            return json.dumps({"kind": kind})
        if not (text := re.match(r"<text>\n(.*)\n</text>", prompt, re.S)):
            return otherwise(body) if callable(otherwise) else otherwise
        found = points(text[1])
        if "number in brackets" in prompt and isinstance(found, list):
            found = [{"point": point, "block": 0} for point in found]
        return json.dumps({"points": found}) if isinstance(found, list) else found

    return answer


def lease(clauses=60):
    filler = "The tenant keeps the rooms clean and quiet. " * 8
    return "\n\n".join(f"Clause {n} costs {n}00 pounds.\n{filler}" for n in range(1, clauses + 1))


def fees(text):
    return re.findall(r"Clause \d+ costs \d+ pounds", text)
