"""Records what a background job changes between calls, between turns, and as it ends.

Where the job is traced, its first write waits for a snapshot, and a moment later the paths that
it touched are compared. Elsewhere a snapshot is always pending, and it cannot be known who changed
a file: what was deleted joins the turn, as bringing it back loses nothing, and the rest goes into
an `unsure` step, which is undone only on request.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from tyke.core.errors import TykeError
from tyke.safety.undo import git, pulse
from tyke.safety.undo.prune import prune
from tyke.safety.undo.records import FileState, PathChange, PathChanges, Snapshot, StepRecord, same
from tyke.safety.undo.settle import add_changes, compare, finish, recorders
from tyke.safety.undo.snapshot import DEPENDENCY_FOLDERS, Scan, parents
from tyke.safety.undo.store import UndoStore, transaction
from tyke.safety.undo.tracer import Tracer, trace_this_thread

BURST = 1.0  # seconds without a write, after which a job's writes are recorded
IN_FLIGHT = 0.02  # seconds for the calls that were just let through to take effect


class JobRecorder:
    def __init__(
        self, root: Path, folder: Path | None, origin: StepRecord, scope: Snapshot, *, git: bool
    ) -> None:
        """`origin` is the step that starts the job, and `scope` names what a snapshot holds."""
        self._root, self._folder, self._origin, self._scope = root, folder, origin, scope
        self._git = git
        # It holds the pending snapshot, and becomes a step only if tyke is killed.
        self._record = self._new_step(open=True, job=True)
        self._lock, self._cleanup = threading.RLock(), ExitStack()
        self._tracer: Tracer | None = None
        self._touched: set[str] = set()
        self._moved: set[str] = set()  # those of them whose contents went along
        # The files that the job has open, each with its step and its state when last compared.
        self._held: dict[str, tuple[str, FileState | None]] = {}
        self._due = self._latest = 0.0  # when to record them, and when even if more keep coming
        self._running = False

    def run(self, job: Callable[[], None], *, traced: bool) -> None:
        """Run a job to its end. To be `traced`, it must start a sandbox with a PID namespace."""

        def on_its_thread() -> None:
            # Its own writes wait for `_serve`, so it must never hold the lock or the store.
            try:
                self._tracer = trace_this_thread() if traced else None
            finally:
                ready.set()
            begun.wait()
            if self._running:
                job()

        ready, begun = threading.Event(), threading.Event()
        thread = threading.Thread(target=on_its_thread, daemon=True)
        thread.start()
        ready.wait()
        if self._tracer:
            threading.Thread(target=self._serve, args=(self._tracer,), daemon=True).start()
        try:
            self._start()
            begun.set()
            thread.join()
        finally:
            self._close()
            begun.set()

    def _start(self) -> None:
        with self._lock:
            with transaction(self._folder) as store:
                if claim := store.claim(self._record.id):
                    self._cleanup.callback(claim.close)
            self._cleanup.callback(pulse.Pulse(store.folder, self._record.id, self._root).close)
            self._running, self._record.unsure = True, not self._tracer
            recorders[self.settled] = self._root
            self._cleanup.callback(recorders.pop, self.settled)
            self._resume()

    @contextmanager
    def settled(self) -> Iterator[None]:
        with self._lock:
            with suppress(TykeError):  # the snapshot stays, and is compared later
                self._settle()
            try:
                yield
            finally:
                with suppress(TykeError):
                    self._resume()

    def _close(self) -> None:
        with self._lock, self._cleanup, suppress(TykeError):
            self._running = False
            self._settle()
            with transaction(self._folder) as store:
                finish(store, self._root, self._record)

    def _serve(self, tracer: Tracer) -> None:
        with closing(tracer):
            while tracer.serve(self._touch, BURST / 4):
                if (self._touched or self._held) and time.monotonic() > self._due:
                    self._due = time.monotonic() + BURST
                    if self._touched or self._held.keys() != self._open_files():
                        with self.settled():
                            pass

    def _touch(self, path: str, moves: bool) -> bool:
        """False if what the job is about to change cannot be saved."""
        if not (key := self._key(path)):
            return True
        with self._lock:
            if not self._running:
                return True
            if not self._touched:
                began = time.monotonic()
                try:
                    self._settle()
                    self._save(self._scope.paths)
                except TykeError:
                    return False
                self._latest = time.monotonic() + max(BURST, 10 * (time.monotonic() - began))
            self._due = min(time.monotonic() + BURST, self._latest)
            self._touched.add(key)
            if moves:
                self._moved.add(key)
        return True

    def _key(self, path: str) -> str:
        """Empty for a path that no snapshot holds."""
        if Path(path).is_relative_to(self._root):
            key = os.path.relpath(path, self._root)
            return key if DEPENDENCY_FOLDERS.isdisjoint(Path(key).parts[:-1]) else ""
        return path if any(map(Path(path).is_relative_to, self._scope.paths)) else ""

    def _open_files(self) -> set[str]:
        paths = self._tracer.open_files() if self._tracer else ()
        return {key for path in paths if os.path.isfile(path) and (key := self._key(path))}

    def _resume(self) -> None:
        if self._running and not self._record.pending:
            if not self._tracer:
                self._save(self._scope.paths)
            elif self._held:
                self._save(list(self._held))

    def _save(self, paths: list[str]) -> None:
        hidden = self._scope.hidden
        with transaction(self._folder) as store:
            shot = Scan(store, self._root).take([k for k in paths if k not in hidden], hidden, [])
            store.save(self._root, replace(self._record, pending=shot), shot.at)
            prune(store)
        self._record.pending = shot

    def _settle(self) -> None:
        if not (before := self._record.pending) or not self._root.is_dir():
            return
        if self._touched:
            time.sleep(IN_FLIGHT)
        still_open = self._open_files()
        with transaction(self._folder) as store:
            after, changes = compare(store, self._root, before)
            now = {key: _state(store, after, key) for key in {*self._held, *still_open}}
            steps = self._steps(store)
            turn = next((step for step in steps if not step.unsure), self._new_step())
            if self._tracer:
                shares = self._traced(changes, now, steps, turn)
            else:
                unsure = next((step for step in steps if step.unsure), self._new_step(unsure=True))
                deleted = _deletions(changes, {*before.repositories, *after.repositories})
                shares = [(unsure, {k: c for k, c in changes.items() if k not in deleted})]
                shares.append((turn, deleted))
            for step, share in (each for each in shares if each[1]):
                add_changes(store, self._root, step, before, after, share, wrote_git=self._git)
                if step.open or store.last_change(step.id):
                    # A log that grows does not bring an old turn to the top.
                    raised = not self._tracer or (step is turn and self._touched)
                    store.save(self._root, step, time.time() if raised else None)
                else:
                    store.delete(step.id)
            store.save(self._root, replace(self._record, pending=None))
        homes = {key: step for key, (step, _) in self._held.items()}
        self._held = {key: (homes.get(key, turn.id), now[key]) for key in still_open}
        self._record.pending, self._touched, self._moved = None, set(), set()

    def _traced(
        self,
        changes: PathChanges,
        now: dict[str, FileState | None],
        steps: list[StepRecord],
        turn: StepRecord,
    ) -> list[tuple[StepRecord, PathChanges]]:
        """The job's part of some changes, by the step that each belongs to."""
        by_id = {step.id: step for step in (*steps, turn)}
        shares: dict[str, PathChanges] = {id: {} for id in by_id}
        for key, change in changes.items():
            if key in self._touched or not self._moved.isdisjoint(parents(key)):
                shares[turn.id][key] = change
        # An open file grows between two snapshots too. With a new inode, it is someone else's.
        for key, (step, old) in self._held.items():
            new = now[key]
            grew = old and new and old.inode == new.inode and not same(old, new)
            if grew and key not in shares[turn.id]:
                shares[step if step in shares else turn.id][key] = PathChange(old, new)
        return [(by_id[id], share) for id, share in shares.items()]

    def _steps(self, store: UndoStore) -> list[StepRecord]:
        """Those of the job's conversation that have stood since it began, the latest first."""
        origin = self._origin
        found = store.records(self._root, conversation=origin.conversation)
        since = (r for r in found if r.started >= origin.started and not r.undone and not r.job)
        return sorted(since, key=lambda record: record.started, reverse=True)

    def _new_step(
        self, *, open: bool = False, job: bool = False, unsure: bool = False
    ) -> StepRecord:
        origin, id = self._origin, os.urandom(8).hex()
        step = StepRecord(id, origin.label, origin.started, origin.conversation, origin.turn)
        return replace(step, open=open, job=job, unsure=unsure)


def _state(store: UndoStore, snapshot: Snapshot, key: str) -> FileState | None:
    folder, name = os.path.split(key)
    return snapshot.tops.get(key) or store.listing(snapshot.folders.get(folder or ".")).get(name)


def _deletions(changes: PathChanges, repositories: set[str]) -> PathChanges:
    """What is gone, but for what was only moved, and for files that git itself tidied away."""
    stamps = {new.stamp for _, new in changes.values() if new}
    in_use = {git.owner(key, repositories) for key, (_, new) in changes.items() if new} - {None}
    return {
        key: change
        for key, change in changes.items()
        if change.old and not change.new and change.old.stamp not in stamps
        if git.owner(key, repositories) not in in_use
    }
