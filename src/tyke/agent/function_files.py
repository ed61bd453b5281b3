"""Loads the Python files that `--functions` or a header names. A project's must be trusted."""

import ast
import hashlib
import inspect
import shlex
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from tyke.core import paths
from tyke.core.errors import ApprovalError, UsageError
from tyke.core.events import Question, RunIO
from tyke.safety import trust

WHAT = "run its Python functions"

_folders: set[str] = set()  # of the files that were loaded. They come last on sys.path
_neighbours: set[str] = set()  # the modules that came from those folders


class FunctionFile:
    """A file that an agent's header names, with the modules beside it that it imports."""

    def __init__(self, path: Path, header: Path) -> None:
        self.path, self.header = path, header
        self.sources: dict[Path, bytes] = {}
        self.libraries: set[str] = set()  # its other imports, without the standard library
        self._add(path)

    @property
    def digest(self) -> str:
        return hashlib.sha256(repr(sorted(self.sources.items())).encode()).hexdigest()

    @property
    def trusted(self) -> bool:
        """Those in the user's own folders need no yes, nor those of an export that they ran."""
        folders = [paths.config_dir() / "agents", paths.data_dir() / "exported"]
        folders += [Path.home() / name for name in (".tyke/agents", ".claude/agents")]
        own = [folder.resolve() for folder in folders]
        if all(any(map(path.is_relative_to, own)) for path in (self.header, self.path)):
            return True
        return trust.answered(self.path, WHAT, self.digest)

    @property
    def refusal(self) -> str:
        state = "is not trusted yet"
        if trust.once_trusted(self.path, WHAT):
            state = "has changed since you trusted it"
        command = shlex.join(["tyke", "init", "--trust", str(self.header)])
        return (
            f"{self.header}: `functions` names {self.path}, which {state}. "
            f"Read it, and then approve it on a terminal or run `{command}`."
        )

    def confirm(self, io: RunIO) -> None:
        """Return if it may run. -y is no answer: it keeps the sandbox, and this runs outside it."""
        if self.trusted:
            return
        lines = ["This code runs with all your rights, outside the sandbox:", *self.sources]
        title = f"Let {self.header.name} {WHAT}"
        question = Question(title, "\n".join(map(str, lines)), choices=("yes", "no"))
        if not io.ask or io.ask(question).choice != "yes":
            io.cancel.check()
            raise ApprovalError(self.refusal)
        self.record_trust()

    def record_trust(self) -> None:
        trust.record(self.path, WHAT, self.digest)

    def load(self) -> list[Callable[..., Any]]:
        """It gets its own neighbours as they are now, though another's had the same names."""
        folder = self.path.parent
        names = {source.relative_to(folder).parts[0].removesuffix(".py") for source in self.sources}
        for name in list(sys.modules):
            if name.partition(".")[0] in names & _neighbours:
                del sys.modules[name]
        earlier, places = set(sys.modules), [at for at, p in enumerate(sys.path) if p in _folders]
        sys.path.insert(min(places, default=len(sys.path)), str(folder))
        _folders.add(str(folder))
        functions = load_functions(self.path)
        _neighbours.update(names & (sys.modules.keys() - earlier))
        return functions

    def _add(self, file: Path) -> None:
        try:
            self.sources[file] = file.read_bytes()
        except OSError as error:
            problem = f"`functions` needs {file}, which cannot be read: {error.strerror}"
            raise UsageError(f"{self.header}: {problem}.") from None
        for name in set(_imported(self.sources[file])) - sys.stdlib_module_names - {"tyke"}:
            package = self.path.with_name(name)
            modules = [package.with_suffix(".py"), *sorted(package.rglob("*.py"))]
            if not (found := [module for module in modules if module.is_file()]):
                self.libraries.add(name)
            for module in found:
                if module not in self.sources:
                    self._add(module)


def _imported(source: bytes) -> Iterator[str]:
    """The top-level names that a module imports."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # loading it names the line
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def load_functions(path: Path) -> list[Callable[..., Any]]:
    """Those in `__all__`, or else the public ones that the file itself defines."""
    if not path.is_file():
        raise UsageError(f"There is no file {path} for --functions.")
    module = ModuleType(f"tyke_functions_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses and type hints look for it there
    sys.path.append(str(path.parent))  # for its neighbours
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        import traceback

        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        line = frames[-1].lineno if frames else getattr(error, "lineno", 1)
        raise UsageError(f"{path}, line {line}: {type(error).__name__}: {error}") from error
    found = {
        name: value
        for name, value in vars(module).items()
        if callable(value) and inspect.isroutine(inspect.unwrap(value))
    }
    own = [n for n in found if found[n].__module__ == module.__name__ and not n.startswith("_")]
    if functions := [found[name] for name in getattr(module, "__all__", own) if name in found]:
        return functions
    raise UsageError(f"{path} defines no public function.")
