"""The script that calls a model-written tool, in the sandbox. It imports nothing of tyke's.

The first line of stdin is the job. A line of output that starts with a NUL asks tyke to fetch a
URL, and is answered by one more line of stdin.
"""

import ast
import contextlib
import inspect
import io
import json
import os
import sys
import threading
import traceback
import types
from pathlib import Path
from typing import Any


class Args(dict[str, Any]):
    """`args.city` and `args["city"]` both work."""

    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise AttributeError(f"no argument {key}")
        return self[key]


class FileAccess:
    """The rules of the file tools, which hold even where no sandbox enforces them."""

    def __init__(self, roots: list[str], hidden: list[str], protected: list[str]) -> None:
        self._roots, self._hidden, self._protected = roots, hidden, protected

    def read(self, path: str) -> str:
        return self._resolve(path, self._hidden).read_text("utf-8-sig")

    def write(self, path: str, content: object) -> None:
        target = self._resolve(path, self._hidden + self._protected)
        data = content if isinstance(content, bytes) else as_text(content).encode()
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(data)

    def _resolve(self, name: str, closed: list[str]) -> Path:
        path = Path(self._roots[0], name).resolve()
        if not any(map(path.is_relative_to, self._roots)):
            raise PermissionError(f"{name} is outside the workspace")
        if any(Path(str(path).lower()).is_relative_to(each.lower()) for each in closed):
            raise PermissionError(f"{name} is protected")
        return path

    def list(self, path: str = ".") -> list[str]:
        return sorted(os.listdir(self._resolve(path, self._hidden)))


class FetchedText(str):
    """The text of a response, with the attributes that models know from other libraries."""

    def __init__(self, text: str) -> None:
        self.text = text

    def json(self) -> Any:
        return json.loads(self)


class Web:
    def __init__(self, answers: Any) -> None:
        self._answers, self._lock = answers, threading.Lock()

    def fetch(
        self, url: str, method: str = "GET", headers: Any = None, body: Any = None
    ) -> FetchedText:
        headers = dict(headers or {})
        if isinstance(body, dict | list):
            body = json.dumps(body)
            if "content-type" not in map(str.lower, headers):
                headers["Content-Type"] = "application/json"
        body = body.decode() if isinstance(body, bytes) else body
        request = json.dumps({"url": url, "method": method, "headers": headers, "body": body})
        with self._lock, open(1, "w", closefd=False) as parent:
            print(f"\0fetch {request}", file=parent, flush=True)
            answer = json.loads(self._answers.readline())
        if "error" in answer:
            raise OSError(answer["error"])
        page = FetchedText(answer["text"])
        vars(page).update(answer, status_code=answer["status"])
        return page


def as_text(value: object) -> str:
    value = list(value) if inspect.isgenerator(value) else value
    if isinstance(value, dict | list | tuple):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def without_examples(body: list[ast.stmt], entry: str) -> list[ast.stmt]:
    """Models like to end by trying their function, which must not happen again at every call."""
    lasting = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)
    for at, statement in enumerate(body):
        called = (ast.unparse(n.func) for n in ast.walk(statement) if isinstance(n, ast.Call))
        if not isinstance(statement, lasting) and entry in called:
            return body[:at] + [each for each in body[at:] if isinstance(each, lasting)]
    return body


def wants_path(parameter: inspect.Parameter) -> bool:
    return parameter.annotation in (Path, Path | None, "Path", "pathlib.Path")


def call(job: dict[str, Any], scope: dict[str, Any]) -> Any:
    args, tree = Args(job["args"]), ast.parse(job["code"], "<tool>")
    if not job["entry"]:
        last = tree.body[-1]
        if isinstance(last, ast.Expr):
            tree.body[-1] = ast.copy_location(ast.Return(last.value), last)
        wrapper: Any = ast.parse("def body(args): return locals().get('result')")
        wrapper.body[0].body[:0] = tree.body
        exec(compile(wrapper, "<tool>", "exec"), scope)
        return scope["body"](args)
    scope["args"] = args
    tree.body = without_examples(tree.body, job["entry"])
    with contextlib.redirect_stdout(io.StringIO()):
        exec(compile(tree, "<tool>", "exec"), scope)
    function = scope[job["entry"]]
    parameters = inspect.signature(function).parameters
    if [*parameters] == ["args"] and "args" not in args:
        return function(args)
    args.update({k: Path(args[k]) for k in args if k in parameters and wants_path(parameters[k])})
    leading = [args.pop(k, p.default) for k, p in parameters.items() if p.kind is p.POSITIONAL_ONLY]
    return function(*leading, **args)


def main() -> None:
    answers, sys.stdin = sys.stdin, io.StringIO()  # so that input() fails at once
    job = json.loads(answers.readline())
    sys.path.append(os.getcwd())
    module = sys.modules["tool"] = types.ModuleType("tool")  # dataclasses look their module up
    file = FileAccess(job["roots"], job["hidden"], job["protected"])
    vars(module).update(file=file, fetch=Web(answers).fetch)
    try:
        value = call(job, vars(module))
        if inspect.iscoroutine(value):
            import asyncio

            value = asyncio.run(value)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == "<tool>" and frame.lineno]
        where = f"\nin: {job['code'].split(chr(10))[lines[-1] - 1].strip()}" if lines else ""
        sys.exit(f"{type(error).__name__}: {error}{where}")
    if value is not None:
        print(as_text(value))


if __name__ == "__main__":
    main()
