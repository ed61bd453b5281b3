"""Reads a file of tasks, and tries an agent on each in a workspace of its own."""

import filecmp
import json
import re
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from tyke.agent.session import Session
from tyke.core import bounded_json
from tyke.core.cancel import Cancelled, CancelToken
from tyke.core.encoding import decode
from tyke.core.errors import UsageError, suggest
from tyke.core.events import Emit, Event, RunEnd
from tyke.core.messages import Json, Message, ToolCall
from tyke.spec.agent_file import AgentSpec

TASKS = "tasks.jsonl"
KEYS = {
    "name": str,
    "prompt": str,
    "folder": str,
    "files": dict,
    "answer": str,
    "after": dict,
    "calls": list,
    "command": str,
}
KINDS = {str: "text", dict: "an object", list: "a list"}
COMMAND_SECONDS = 120
HOPELESS = ("auth", "missing", "quota")  # faults that every later task would meet too


@dataclass(frozen=True)
class EvalTask:
    name: str
    prompt: str
    files: dict[str, str] = field(default_factory=dict)
    answer: str = ""  # a regular expression
    after: dict[str, str | None] = field(default_factory=dict)  # the same, or None for "gone"
    folder: str = ""  # copied into the workspace, before `files` are written
    calls: list[str | Json] = field(default_factory=list)  # a tool, or {tool: {argument: regex}}
    command: str = ""  # run in the workspace afterwards; it must exit with 0


@dataclass(frozen=True)
class EvalResult:
    task: EvalTask
    outcome: RunEnd
    seconds: float
    failures: list[str]  # why it failed; empty if it passed


def tasks_of(agent: AgentSpec) -> Path:
    """Where an agent's own tasks are: in its folder, or beside its file."""
    if agent.home:
        return agent.home / TASKS
    return agent.path.with_name(f"{agent.path.stem}.{TASKS}") if agent.path else Path(TASKS)


def read_tasks(path: Path) -> list[EvalTask]:
    try:
        lines = decode(path.read_bytes()).text.split("\n")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    tasks: dict[str, EvalTask] = {}
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            task = parse_task(line, f"line-{number}")
            if task.folder:
                task = replace(task, folder=str(path.parent / task.folder))
                if not Path(task.folder).is_dir():
                    raise ValueError(f"there is no folder {task.folder}.")
            if tasks.setdefault(task.name, task) is not task:
                raise ValueError(f'an earlier task is also named "{task.name}"')
        except ValueError as error:
            raise UsageError(f"{path}, line {number}: {error}") from error
    if not tasks:
        raise UsageError(f"{path} has no tasks. Give one JSON object a line.")
    return list(tasks.values())


def trials(session: Session, tasks: Iterable[EvalTask], emit: Emit) -> Iterator[EvalResult]:
    hopeless = None
    for task in tasks:
        trial = replace(hopeless, task=task) if hopeless else attempt(session, task, emit)
        if trial.outcome.error_kind in HOPELESS:
            hopeless = replace(trial, seconds=0)
        yield trial


def attempt(session: Session, task: EvalTask, emit: Emit) -> EvalResult:
    with TemporaryDirectory(prefix="tyke-test-", ignore_cleanup_errors=True) as folder:
        root = Path(folder, "workspace").resolve()
        root.mkdir()
        if task.folder:  # links are left out, as a write through one would reach the original
            shutil.copytree(task.folder, root, dirs_exist_ok=True, ignore=_links)
        for name, text in task.files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(text.encode())
        twin = session.fork(root)
        if home := session.workspace.home:  # a test must not become one of the agent's memories
            twin.workspace = replace(twin.workspace, home=_copied(home, root.with_name("agent")))
        calls = _CallLog(emit)
        started = time.monotonic()
        outcome = twin.send(task.prompt, emit=calls.emit)
        seconds = time.monotonic() - started
        if outcome.status == "interrupted":
            raise Cancelled
        if outcome.status != "done":
            return EvalResult(task, outcome, seconds, [outcome.error])
        failures = [
            *_answer_failures(task, outcome.text),
            *_file_failures(task, root),
            *_call_failures(task, calls.succeeded),
            *_command_failures(task, twin),
        ]
        return EvalResult(task, outcome, seconds, failures)


class _CallLog:
    """Notes the calls that ran well. The conversation would lose some when it is compacted."""

    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._made: dict[str, ToolCall] = {}
        self.succeeded: list[ToolCall] = []

    def emit(self, event: Event) -> None:
        if isinstance(event, Message):
            self._made |= {call.id: call for call in event.calls}
            ids = (result.call_id for result in event.results if result.status == "ok")
            self.succeeded += [self._made[each] for each in ids if each in self._made]
        self._emit(event)


def _answer_failures(task: EvalTask, answer: str) -> Iterator[str]:
    if not re.search(task.answer, answer):
        yield f"The answer {answer[:200]!r} does not match {task.answer}"


def _file_failures(task: EvalTask, root: Path) -> Iterator[str]:
    def unchanged(name: str) -> bool:
        if name in task.files:
            return (root / name).read_bytes() == task.files[name].encode()
        return filecmp.cmp(root / name, Path(task.folder, name), shallow=False)

    for name in dict.fromkeys([*_files_under(task.folder), *task.files, *task.after]):
        path, pattern = root / name, task.after.get(name, "")
        if pattern is None:
            if path.exists() or path.is_symlink():
                yield f"{name} is still there"
        elif not path.is_file() or not path.resolve().is_relative_to(root):
            yield f"{name} is missing"
        elif name not in task.after and not unchanged(name):
            yield f"{name} was changed"
        elif pattern and not re.search(pattern, text := decode(path.read_bytes()).text):
            yield f"{name} holds {text[:200]!r}, which does not match {pattern}"


def _call_failures(task: EvalTask, succeeded: list[ToolCall]) -> Iterator[str]:
    def fits(call: ToolCall, patterns: Json) -> bool:
        texts = {k: v if isinstance(v, str) else json.dumps(v) for k, v in call.args.items()}
        return all(key in texts and re.search(patterns[key], texts[key]) for key in patterns)

    for tool, patterns in map(_wanted, task.calls):
        if not any(call.name == tool and fits(call, patterns) for call in succeeded):
            given = f" with {json.dumps(patterns, ensure_ascii=False)}" if patterns else ""
            made = ", ".join(dict.fromkeys(call.name for call in succeeded)) or "none"
            yield f"No call of {tool}{given} succeeded (those that did: {made})"


def _command_failures(task: EvalTask, session: Session) -> Iterator[str]:
    """The command runs what the model wrote, so it gets the sandbox that the model's would."""
    if not task.command:
        return
    from tyke.safety.process import command_line
    from tyke.safety.sandbox import Shell

    output: list[str] = []
    shell = Shell(session.workspace, sandbox=session.options.sandbox, redact=session.redact)
    with closing(shell):
        argv = command_line(task.command)
        code = shell.run(argv, output.append, CancelToken(), timeout=COMMAND_SECONDS).code
    if code != 0:
        how = f"ran over {COMMAND_SECONDS} s" if code is None else f"exited with {code}"
        printed = session.redact("".join(output)).strip()[-200:]
        yield f"`{task.command}` {how}" + (printed and f": {printed}")


def parse_task(line: str, name: str) -> EvalTask:
    try:
        data = bounded_json.loads(line)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"not JSON ({error.msg}, column {error.colno}). A task takes one line."
        ) from None
    if not isinstance(data, dict):
        raise ValueError("a task must be a JSON object.")
    for key, value in data.items():
        if key not in KEYS:
            raise ValueError(f'no key "{key}".{suggest(key, KEYS)} There are {", ".join(KEYS)}.')
        if value is not None and not isinstance(value, KEYS[key]):
            raise ValueError(f'"{key}" must be {KINDS[KEYS[key]]}.')
    given: Any = {"name": name, "prompt": ""} | {k: v for k, v in data.items() if v is not None}
    task = EvalTask(**given)
    if not task.prompt.strip():
        raise ValueError('a task needs a "prompt".')
    for path in map(PurePosixPath, task.files | task.after):
        if path.is_absolute() or ".." in path.parts or not path.parts or "\0" in str(path):
            raise ValueError(f'"{path}" is not a path inside the workspace.')
        if clash := next((p for p in path.parents if str(p) in task.files), None):
            raise ValueError(f'"{clash}" cannot be both a file and a folder.')
    for path_name, text in task.files.items():
        if not isinstance(text, str):
            raise ValueError(f'the content of "{path_name}" must be text.')
        text.encode()  # refuses half a surrogate pair
    arguments = [pattern for call in task.calls for pattern in _wanted(call)[1].values()]
    for pattern in (task.answer, *filter(lambda p: p is not None, task.after.values()), *arguments):
        _check_pattern(pattern)
    return task


def _wanted(call: Any) -> tuple[str, Json]:
    """The tool and the arguments' patterns in one item of "calls"."""
    if isinstance(call, str):
        return call, {}
    if isinstance(call, dict) and [type(each) for each in call.values()] == [dict]:
        return next(iter(call.items()))
    raise ValueError('each of "calls" must be "tool" or {"tool": {"argument": "pattern"}}.')


def _check_pattern(pattern: Any) -> None:
    try:
        re.compile(pattern)
    except (re.error, TypeError) as error:
        raise ValueError(f"{json.dumps(pattern)} is not a regular expression: {error}.") from None


def _links(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if Path(folder, name).is_symlink()]


def _files_under(folder: str) -> list[str]:
    paths = sorted(Path(folder).rglob("*")) if folder else []
    return [p.relative_to(folder).as_posix() for p in paths if p.is_file() and not p.is_symlink()]


def _copied(home: Path, to: Path) -> Path:
    def others(folder: str, names: list[str]) -> list[str]:
        own = ("skills", "tools")
        return [n for n in names if folder == str(home) and n not in own and n[-3:] != ".md"]

    return shutil.copytree(home, to, symlinks=True, ignore=others)
