"""`tyke test`: tries an agent, with one model or several, on a file of tasks."""

import argparse
import json
from dataclasses import asdict, replace
from pathlib import Path
from statistics import median

from tyke.agent.authoring.evals import EvalResult, read_tasks, tasks_of, trials
from tyke.agent.session import Session
from tyke.core.errors import UsageError
from tyke.core.events import Event, Notice, Progress
from tyke.core.messages import Json, Usage
from tyke.core.text import escape_controls
from tyke.frontends.cli.flags import add_run_flags, level_from, options_from
from tyke.frontends.terminal.lines import shorten
from tyke.frontends.terminal.questions import terminal_ask
from tyke.frontends.terminal.screen import Screen
from tyke.spec.lookup import BUNDLED


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("words", nargs="+", metavar="[AGENT] [TASKS.jsonl]")
    parser.add_argument("-k", "--only", action="append", metavar="TEXT", help="tasks so named")
    parser.add_argument("--json", action="store_true", help="results as JSON Lines")
    add_run_flags(parser)
    parser.add_argument_group("comparing models", conflict_handler="resolve").add_argument(
        "-m", "--model", action="append", dest="models", metavar="M", help="repeat it to compare"
    )
    parser.set_defaults(model=None)


def main(args: argparse.Namespace) -> int:
    agent, named = _agent_and_file(args.words)
    options = replace(options_from(args), agent=agent, log=False)
    options = replace(options, mode=options.mode or "auto")
    ask = terminal_ask()
    sessions = [Session(replace(options, model=m), ask=ask) for m in args.models or [None]]
    file = named or tasks_of(sessions[0].agent)
    if not (named or file.is_file()):
        where = "" if file.parent == BUNDLED else f", or write them in {file}"
        raise UsageError(f"{agent} has no tasks. Name a file of tasks after it{where}.")
    tasks = [t for t in read_tasks(file) if any(text in t.name for text in args.only or [""])]
    if not tasks:
        raise UsageError(f"No task's name in {file} contains {' or '.join(args.only)}.")
    screen = Screen(level_from(args, sessions[0].settings.get("LOG_LEVEL")))
    for warning in sessions[0].warnings:
        screen.say(warning, "warn", "yellow")

    def emit(event: Event) -> None:
        if screen.shows("verbose") or isinstance(event, Notice | Progress):
            screen.emit(event)

    width = max(len("task"), *(len(escape_controls(t.name)) for t in tasks))
    failed = False
    for session, model in [(each, each.model) for each in sessions]:  # a bad name fails at once
        if not args.json:
            print(
                escape_controls(model.name),
                f"{'task':{width}}  result  seconds  tokens in    out",
                sep="\n",
            )
        done = []
        for trial in trials(session, tasks, emit):
            done.append(trial)
            screen.status("")
            record = _result(model.name, trial)
            print(json.dumps(record) if args.json else _row(record, width), flush=True)
        summary = _summary(model.name, done)
        print(json.dumps(summary) if args.json else _total(summary), flush=True)
        failed = failed or summary["passed"] < len(done)
    return int(failed)


def _agent_and_file(words: list[str]) -> tuple[str | None, Path | None]:
    if len(words) > 2:
        raise UsageError("Give an agent, a file of tasks, or both: tyke test [AGENT] [TASKS.jsonl]")
    last = Path(words[-1]).expanduser()
    if len(words) == 2:
        return words[0], last
    if last.suffix in (".jsonl", ".json"):
        return None, last
    is_tasks = last.exists() and not last.is_dir() and last.suffix not in (".agent", ".md")
    return (None, last) if is_tasks else (words[0], None)


def _result(model: str, trial: EvalResult) -> Json:
    return {
        "type": "result",
        "model": model,
        "name": trial.task.name,
        "passed": not trial.failures,
        "faults": trial.failures,
        "answer": trial.outcome.text,
        "seconds": round(trial.seconds, 3),
        "usage": asdict(trial.outcome.usage),
    }


def _summary(model: str, done: list[EvalResult]) -> Json:
    return {
        "type": "summary",
        "model": model,
        "passed": sum(not trial.failures for trial in done),
        "tasks": len(done),
        "median_seconds": round(median(trial.seconds for trial in done), 3),
        "usage": asdict(sum((trial.outcome.usage for trial in done), Usage())),
    }


def _row(result: Json, width: int) -> str:
    verdict, usage = "pass" if result["passed"] else "FAIL", result["usage"]
    figures = f"{result['seconds']:7.1f}  {usage['input']:9,}  {usage['output']:5,}"
    why = shorten("; ".join(result["faults"]), 300)
    return f"{escape_controls(result['name']):{width}}  {verdict:6}  {figures}  {why}".rstrip()


def _total(summary: Json) -> str:
    usage = summary["usage"]
    return (
        f"{summary['passed']} of {summary['tasks']} passed · "
        f"median {summary['median_seconds']:.1f} s · "
        f"{usage['input']:,} tokens in ({usage['cached']:,} cached), {usage['output']:,} out\n"
    )
