"""Scores a small model at telling questions about a change from orders. No tool runs.

python benchmarks/intent.py [--tuning] [-m MODEL] [--tool-mode MODE]
"""

import argparse
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from tyke.agent.session import Session
from tyke.config.options import Options
from tyke.core.events import Notice, RunIO
from tyke.core.messages import user
from tyke.extensions.small_model import intent
from tyke.extensions.small_model.example import ORDER, actions_of
from tyke.models.embedded.names import FALLBACK
from tyke.models.toolcalling.strategies import expected

sys.path.append(str(Path(__file__).with_name("tasks")))
from intents import ORDERS, QUESTIONS


class Planned(Exception):
    pass


def stop_at_plan(event):
    if isinstance(event, Notice) and event.text.startswith("Plan: "):
        raise Planned(event.text.removeprefix("Plan: "))


def judge(session, message):
    model = session.model
    with session.open_run(capabilities=model.connect(RunIO())) as run:
        request = session.request(run)
        request = replace(request, messages=[session.with_context(user(message))])
    if expected(model, request)[1] != "guided":
        actions = actions_of(request.tools, request.guide.examples)
        return intent.ask(request, message, actions, lambda asked: model.reply(asked, RunIO()))
    try:
        model.reply(request, RunIO(stop_at_plan))
    except Planned as plan:
        if str(plan).startswith(ORDER):
            return "order"
        return "unsure" if "may be an order" in str(plan) else "question"
    return "question"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("-m", "--model", default=f"local:{FALLBACK}")
    parser.add_argument("--tool-mode", default="auto")
    parser.add_argument("--tuning", action="store_true", help="score the half that is not held out")
    args = parser.parse_args()
    with TemporaryDirectory() as folder:
        options = Options(cwd=Path(folder), model=args.model, tool_mode=args.tool_mode, log=False)
        session = Session(options)
        for wanted, messages in (("question", QUESTIONS), ("order", ORDERS)):
            counts = Counter()
            for message in messages[not args.tuning :: 2]:
                counts[got := judge(session, message)] += 1
                if got != wanted:
                    print(f"    {got:8} {message}", flush=True)
            print(f"{wanted}s taken for: {dict(counts)}", flush=True)


if __name__ == "__main__":
    main()
