"""Gets a slot of the server ready for a request, so that the model reads as little as it can."""

import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from tyke.core.atomic import write_atomic
from tyke.core.errors import ModelError
from tyke.core.events import Notice, RunIO
from tyke.core.messages import Json
from tyke.models.embedded import locks
from tyke.models.embedded.engine import Engine, EngineServer, Launch, call, digest, prefix_dir
from tyke.models.embedded.progress import ReadingProgress

SHORTEST = 48  # tokens: fewer are computed in about a second
SLOW = 300  # tokens, from which the wait is explained
STRIDE = 128  # tokens between two reports of progress; a whole number of a CPU's batches
REACH = 2  # messages that a recurrent model can take back, by the server's latest checkpoints
VERSION = 2  # in each file's name; llama.cpp also refuses a file whose own format is not its own
STORE_LIMIT = 2 * 10**9  # bytes, over which the least recently used files go
ABANDONED = 600  # seconds, after which a draft has no writer


class Prompt(NamedTuple):
    """A chat request, as far as the template reads it."""

    options: Json  # the tools and the template's switches
    prefix: list[Json]  # the messages that every conversation of this agent starts with
    turns: list[Json]


class SlotContents(NamedTuple):
    """What a slot holds. It is kept in a file, as the next client may be another process."""

    prefix: str = ""  # a digest of the prefix and of the server
    unfinished: int = 0  # tokens of the prefix that were read, if the reading was broken off
    turns: Sequence[str] = ()  # a digest of each


class Slot:
    """One of the server's slots, while its lock is held: nobody else changes what is in it."""

    def __init__(self, engine: Engine, server: EngineServer, number: int, io: RunIO) -> None:
        self._engine, self._server, self._number, self._io = engine, server, number, io
        self._record = engine.folder / f"slot-{number}.holds"
        self._store = PrefixStore(engine.launch)

    def prepare(self, prompt: Prompt) -> None:
        """Make the slot start with the prompt's prefix. The caller is about to send the rest."""
        held, name = self._held(), digest(self._server.key, prompt.options, prompt.prefix)
        turns = [digest(turn) for turn in prompt.turns]
        resumed = held.unfinished if held.prefix == name else 0
        if held.prefix != name or resumed or not self._can_go_on(held.turns, turns):
            self._record.unlink(missing_ok=True)
            try:
                self._load(prompt, name, resumed)
            except ModelError as error:
                if error.error_kind == "outage":
                    raise
                return  # the request itself will meet this refusal, and say it better
        self._hold(SlotContents(name, 0, turns))

    def read_ahead(self, prompt: Prompt) -> None:
        """Read all that will stand before the user's next message."""
        self.prepare(prompt)
        if prompt.turns:
            self._evaluate(self._opening(prompt.options, prompt.prefix + prompt.turns))

    def _can_go_on(self, held: Sequence[str], turns: Sequence[str]) -> bool:
        """A recurrent model that is taken back past its checkpoints reads from the very start."""
        shared = _shared(held, turns)
        within_reach = shared == len(held) or shared >= max(len(held) - REACH, 1)
        return within_reach or not self._server.recurrent

    def _load(self, prompt: Prompt, name: str, done: int) -> None:
        tokens = self._opening(prompt.options, prompt.prefix)
        if len(tokens) < SHORTEST:
            return
        if (done := self._restore_nearest(tokens, done)) == len(tokens):
            return
        lock = [self._engine.folder / "prefix.lock"]
        with locks.first_free(lock, self._io, "Waiting for the model, which is busy"):
            # Another slot may have computed it in the meantime.
            if (done := self._restore_nearest(tokens, done)) < len(tokens):
                self._compute(tokens, done, self._forks(prompt, tokens), name)

    def _restore_nearest(self, tokens: list[int], done: int) -> int:
        """Restore the state that spares most of `tokens`, if over `done`. Says how many are in."""
        spared = {}
        for path, saved in self._store.saved():
            shared = _shared(saved, tokens)
            if shared == len(saved) or not self._server.recurrent:
                spared[path] = (shared, -len(saved))
        for path in sorted(spared, key=spared.__getitem__, reverse=True):
            if spared[path][0] <= max(done, SHORTEST - 1):
                break
            if self._restore(path):
                return spared[path][0]
            done = 0  # a failed restore empties the slot
        return done

    def _restore(self, path: Path) -> bool:
        with suppress(FileNotFoundError):
            os.utime(path)
        try:
            if self._slot_action("restore", path.name):
                return True
        except ModelError:
            forget(path)  # llama.cpp aborts on a file that is cut short
            raise
        forget(path)  # it is from another build of llama.cpp
        return False

    def _forks(self, prompt: Prompt, tokens: list[int]) -> set[int]:
        """Where other prefixes leave this one. A recurrent state serves only if it ends there."""
        if not self._server.recurrent:
            return set()
        others = [saved for _, saved in self._store.saved()]
        others.append(self._opening(prompt.options, [{"role": "system", "content": "\a"}]))
        return {_shared(other, tokens) for other in others}

    def _compute(self, tokens: list[int], start: int, forks: set[int], name: str) -> None:
        if (left := len(tokens) - start) >= SLOW:
            self._io.emit(Notice(f"The model is reading {left:,} tokens of instructions, once."))
        saves = {fork for fork in forks if fork >= start + SHORTEST} | {len(tokens)}
        with closing(ReadingProgress(self._io.emit)) as progress:
            progress.update(0, left)
            for end in sorted(saves.union(range(start + STRIDE, len(tokens), STRIDE))):
                self._evaluate(tokens[:end])
                if end in saves:
                    self._save(tokens[:end])
                self._hold(SlotContents(name, end))
                progress.update(end - start, left)

    def _save(self, tokens: list[int]) -> None:
        draft = self._store.draft()
        try:
            if self._slot_action("save", draft.name):
                self._store.keep(draft, tokens)
        finally:
            draft.unlink(missing_ok=True)

    def _opening(self, options: Json, messages: list[Json]) -> list[int]:
        """What all prompts that go on from `messages` share, whatever the chat template does."""

        def rendered(task: str) -> list[int]:
            body = options | {"messages": [*messages, {"role": "user", "content": task}]}
            text = self._call("/apply-template", body)["prompt"]
            return list(self._call("/tokenize", {"content": text, "add_special": True})["tokens"])

        tokens = rendered("a")
        return tokens[: _shared(tokens, rendered("?"))]

    def _evaluate(self, tokens: list[int]) -> None:
        self._call("/completion", {"prompt": tokens, "n_predict": 0, "id_slot": self._number})

    def _held(self) -> SlotContents:
        try:
            return SlotContents(*json.loads(self._record.read_bytes()))
        except (OSError, ValueError, TypeError):
            return SlotContents()

    def _hold(self, contents: SlotContents) -> None:
        with suppress(OSError):  # a full disk costs time, but no answer
            self._record.write_text(json.dumps(contents))

    def _slot_action(self, action: str, name: str) -> bool:
        started = time.monotonic()
        try:
            self._call(f"/slots/{self._number}?action={action}", {"filename": name})
        except ModelError as error:
            if error.error_kind == "outage":
                raise
            self._io.emit(Notice(str(error), "debug"))
            return False
        took = time.monotonic() - started
        self._io.emit(Notice(f"Prefix {action}: {took * 1000:.0f} ms.", "debug"))
        return True

    def _call(self, path: str, body: Json) -> Json:
        return call(self._server, path, body, self._io.cancel)


def _shared(one: Sequence[Any], other: Sequence[Any]) -> int:
    """The length of the start that two sequences have in common."""
    differences = (i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


class PrefixStore:
    """The prefixes that one kind of server has saved: llama.cpp's state, and the tokens in it."""

    def __init__(self, launch: Launch) -> None:
        self._stem = f"v{VERSION}-{digest(launch._replace(threads=0, window=0))}"

    def saved(self) -> Iterator[tuple[Path, list[int]]]:
        for path in prefix_dir().glob(f"{self._stem}-*.bin"):
            with suppress(OSError, ValueError):
                tokens = json.loads(path.with_suffix(".json").read_bytes())
                if path == self._path(tokens):
                    yield path, tokens

    def draft(self) -> Path:
        return prefix_dir() / f"{os.urandom(6).hex()}.tmp"

    def keep(self, draft: Path, tokens: Sequence[int]) -> None:
        path = self._path(tokens)
        with suppress(OSError), draft.open("rb+") as file:  # a full disk costs time, but no answer
            os.fsync(file.fileno())
            draft.replace(path)
            write_atomic(path.with_suffix(".json"), json.dumps(tokens).encode())
        prune(prefix_dir())

    def _path(self, tokens: Sequence[int]) -> Path:
        return prefix_dir() / f"{self._stem}-{digest(tokens)}.bin"


def forget(path: Path) -> None:
    path.with_suffix(".json").unlink(missing_ok=True)
    path.unlink(missing_ok=True)


def prune(folder: Path, limit: int = STORE_LIMIT) -> None:
    stats = {}
    for path in (*folder.glob("*.bin"), *folder.glob("*.tmp")):
        with suppress(FileNotFoundError):  # another process prunes too
            stats[path] = path.stat()
    for path, stat in sorted(stats.items(), key=lambda item: -item[1].st_mtime):
        if path.suffix == ".tmp":
            keep = time.time() - stat.st_mtime < ABANDONED
        elif keep := stat.st_size <= limit:
            limit -= stat.st_size
        if not keep:
            forget(path)
