"""A small JSON file that carries its version, and is written whole or not at all."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from tyke.core import bounded_json, paths
from tyke.core.atomic import write_atomic
from tyke.core.errors import UsageError
from tyke.core.messages import Json


class JsonStore(NamedTuple):
    """A file that is damaged, or from a newer tyke, is a UsageError and is never written over."""

    path: Path
    key: str | None = "values"  # the field that holds the values; None if they stand at the top
    check: Callable[[Json], object] | None = None  # raises if the values have the wrong shape
    lock: str = ""  # the name of a lock file beside it, where several processes write
    private: bool = True  # only its owner may open it
    version: int = 1
    indent: int | None = None
    end: str = ""

    def read(self) -> Json:
        """A file that is not there holds no values."""
        try:
            data = bounded_json.loads(self.path.read_bytes())
            if data.pop("version") > self.version:
                raise UsageError(f"{self.path} was written by a newer tyke. Upgrade to open it.")
            values: Json = {**(data[self.key] if self.key else data)}
            if self.check:
                self.check(values)
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise UsageError(f"{self.path} is damaged ({error!r}). Mend or remove it.") from error
        return values

    def write(self, values: Json) -> None:
        with self.edit() as stored:
            stored.clear()
            stored.update(values)

    @contextmanager
    def edit(self) -> Iterator[Json]:
        """The values, to be changed in place. They are saved if the block ends without an error."""
        with ExitStack() as stack:
            if self.private:
                paths.private(self.path.parent)
            if self.lock:
                from filelock import FileLock

                stack.enter_context(FileLock(self.path.with_name(self.lock)))
            values = self.read()
            yield values
            fields = {self.key: values} if self.key else values
            text = json.dumps({"version": self.version, **fields}, indent=self.indent) + self.end
            write_atomic(self.path, text.encode(), 0o600 if self.private else None)


def check_objects(values: Json) -> None:
    """A `check` for a store whose every value is an object."""
    for name, value in values.items():
        if not isinstance(value, dict):
            raise ValueError(f"{name} must be an object")
