"""`tyke models --tune`: scores a model in each tool mode, and remembers the best."""

import argparse
from dataclasses import replace
from pathlib import Path

from tyke.agent.authoring.evals import HOPELESS, EvalResult, EvalTask, attempt, read_tasks
from tyke.agent.session import Session
from tyke.config.options import Options
from tyke.core.errors import TykeError, UsageError
from tyke.core.events import Event, Notice, Progress, RunIO
from tyke.core.text import escape_controls
from tyke.frontends.terminal.questions import terminal_ask
from tyke.frontends.terminal.screen import Screen
from tyke.models.toolcalling import tuned

TASKS = Path(__file__).with_name("tune.jsonl")
SECONDS, TURNS = 240, 6  # for one task; the first of each mode also reads the instructions


def tune(model: str, args: argparse.Namespace) -> int:
    screen, ask = Screen("verbose" if args.verbose else "info"), terminal_ask()
    options = Options(model=model, cwd=args.cwd, log=False, mode="auto", tool_mode="native")
    options = replace(options, timeout=SECONDS, max_turns=TURNS)
    probe = Session(options, ask=ask).model
    can = probe.connect(RunIO(screen.emit, ask))
    if not (can.small or can.schemas):
        raise UsageError(f"{probe.name} needs no tuning: it is neither small nor a local model.")
    modes = [*["native"] * can.tools, *["guided"] * can.schemas, "text"]
    tasks, ranks = read_tasks(TASKS), {}
    screen.say(f"Trying {len(tasks)} tasks in each of these modes: {', '.join(modes)}.", "info")
    print(escape_controls(probe.name), "mode    passed  seconds  tokens read  generated", sep="\n")
    for mode in modes:
        session = Session(replace(options, tool_mode=mode), ask=ask)
        results = [_attempt(session, mode, task, screen) for task in tasks]
        passed = sum(not result.failures for result in results)
        seconds, usages = sum(r.seconds for r in results), [r.outcome.usage for r in results]
        read, generated = sum(u.input - u.cached for u in usages), sum(u.output for u in usages)
        print(
            f"{mode:6}  {passed:3}/{len(tasks):<2}  {seconds:7.0f}  {read:11,}  {generated:9,}",
            flush=True,
        )
        ranks[mode] = passed, -seconds
    best = max(ranks, key=ranks.__getitem__)
    if not ranks[best][0]:
        raise TykeError("No mode passed a task, so nothing was remembered. -v shows why.")
    tuned.remember(probe.name, best)
    print(
        f"From now on this model gets {best} mode, unless --tool-mode or tool_mode names another."
    )
    return 0


def _attempt(session: Session, mode: str, task: EvalTask, screen: Screen) -> EvalResult:
    def emit(event: Event) -> None:
        if screen.shows("verbose") or isinstance(event, Notice | Progress):
            screen.emit(event)

    screen.status(f"{mode}: {task.name}")
    result = attempt(session, task, emit)
    screen.status("")
    if result.outcome.error_kind in (*HOPELESS, "outage"):  # a score would say nothing of the mode
        raise TykeError(result.outcome.error)
    screen.say(f"{mode}: {task.name}: {'; '.join(result.failures) or 'passed'}", "verbose")
    return result
