"""Scores how well a model tells what replies to the journey's questions mean.

The replies and their labels are model-written. The prompt was tuned on TUNING, never on HELD_OUT.
"""

import argparse
import time

from tyke.core.events import RunIO
from tyke.extensions.journey.answers import judge
from tyke.extensions.journey.steps import STAGES
from tyke.models.embedded.names import FALLBACK
from tyke.models.registry import ModelChoice, open_model

TUNING = [
    ("user", "Hi, I'm Ada and I keep bees, who are you?", "accept"),
    ("identity", "How about Pip?", "accept"),
    ("mission", "I don't understand.", "other"),
    ("user", "Hello!", "other"),
    ("goals", "Can we skip it?", "decline"),
    ("memory", "Sure, why not?", "accept"),
    ("web", "No problem, go ahead", "accept"),
    ("memory", "I don't understand.", "other"),
    ("web", "Nah", "decline"),
    ("research", "I don't have a key", "decline"),
    ("research", "Maybe later", "decline"),
    ("research", "Can we skip it?", "decline"),
    ("research", "Yes, don't skip it", "accept"),
]
HELD_OUT = [
    ("user", "priya, 34, i teach chemistry", "accept"),
    ("user", "Me llamo Lucía y soy panadera.", "accept"),
    ("user", "hey there", "other"),
    ("user", "That's private, let's move on.", "decline"),
    ("user", "Wait, what is this thing?", "other"),
    ("identity", "Would you like to be called Juniper?", "accept"),
    ("identity", "Du heißt Fritz und bist frech.", "accept"),
    ("identity", "No name yet, pass.", "decline"),
    ("identity", "Not too serious. Call yourself Bolt.", "accept"),
    ("mission", "Can you help me revise for my exams?", "accept"),
    ("mission", "M'aider à organiser mon jardin.", "accept"),
    ("mission", "Sorry, what's a mission?", "other"),
    ("goals", "1. track my runs 2. nag me about sleep", "accept"),
    ("goals", "Don't let me skip the gym.", "accept"),
    ("goals", "None for now, next question please", "decline"),
    ("memory", "yep", "accept"),
    ("memory", "I don't mind, go for it", "accept"),
    ("memory", "Oui, bien sûr", "accept"),
    ("memory", "I'd prefer you didn't remember things.", "decline"),
    ("memory", "Where would the memories be stored?", "other"),
    ("web", "👍", "accept"),
    ("web", "はい、お願いします", "accept"),
    ("web", "Nein, danke.", "decline"),
    ("web", "Absolutely not", "decline"),
    ("web", "What time is it in Tokyo?", "other"),
    ("research", "I've got a key, so let's do it", "accept"),
    ("research", "Not today", "decline"),
    ("research", "No tengo clave", "decline"),
    ("research", "I'll pass on that one", "decline"),
    ("research", "What's Perplexity?", "other"),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default=f"local:{FALLBACK}")
    parser.add_argument("--tuning", action="store_true", help="score TUNING, not HELD_OUT")
    args = parser.parse_args()
    model, stages = open_model(ModelChoice(args.model)), {stage.id: stage for stage in STAGES}
    cases, right, began = TUNING if args.tuning else HELD_OUT, 0, time.monotonic()
    for id, reply, wanted in cases:
        got = judge(stages[id], reply, lambda request: model.reply(request, RunIO()))
        right += got == wanted
        print(f"{'ok   ' if got == wanted else 'WRONG'} {got:8} {id:9} {reply}", flush=True)
    print(f"{right} of {len(cases)}, in {time.monotonic() - began:.0f} s.")


if __name__ == "__main__":
    main()
