"""Records what one run changes, call by call."""

import os
import re
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from tyke.core.errors import TykeError
from tyke.core.events import Notice, RunIO
from tyke.safety import changes
from tyke.safety.undo import renames, roots
from tyke.safety.undo.git import collapse, folders_of
from tyke.safety.undo.prune import prune
from tyke.safety.undo.pulse import Pulse
from tyke.safety.undo.records import DEPENDENCIES, SPECIAL, Snapshot, StepRecord
from tyke.safety.undo.settle import finish, irreversible, jobs_settled, recover, settle
from tyke.safety.undo.snapshot import Scan
from tyke.safety.undo.store import RunLock, UndoStore, transaction
from tyke.safety.workspace import SOUL, Workspace

if TYPE_CHECKING:
    from tyke.safety.undo.background import JobRecorder

MOST_UNSAVED = 1000  # that a step remembers by name
SLOW_SECONDS = 3
LONGEST_LABEL = 70


class UndoStep:
    """One run's undo step. Nothing is stored until the first `before`.

    `conversation` and `turn` are the caller's own names for where the run belongs, by which
    `UndoHistory` finds it again. `store` is a folder to use in place of the user's own store.
    """

    def __init__(
        self,
        workspace: Workspace,
        label: str,
        *,
        conversation: str = "",
        turn: int = 0,
        store: Path | None = None,
    ) -> None:
        self.id = os.urandom(8).hex()
        self.irreversible: dict[str, str] = {}  # the changes that undo cannot take back, and why
        self.ignored: set[str] = set()  # the paths that commands changed and git ignores
        # Once it is closed: the paths that differ from its start, and the new names among them.
        self.changed: list[str] | None = None
        self.renamed: dict[str, str] = {}
        self._workspace, self._root, self._folder = workspace, workspace.root, store
        self._label, self._conversation, self._turn = _short(label), conversation, turn
        self._claim: RunLock | None = None
        self._pulse: Pulse | None = None
        self._stored = False
        self._io = RunIO()

    def before(self, paths: Sequence[Path] | None, io: RunIO) -> dict[str, str]:
        """Save `paths`, or the whole workspace, ahead of a call. It must not run if this raises.

        Returns what the call could destroy for good, each path with the reason. For the whole
        workspace that leaves out dependency folders, which can be installed again.
        """
        self._io, slow = io, time.monotonic() + SLOW_SECONDS

        def tick() -> None:
            nonlocal slow
            io.cancel.check()
            if time.monotonic() > slow:
                slow = float("inf")
                io.emit(Notice("Saving the workspace for undo. The first time takes longest."))

        root, hidden = self._root, self._workspace.secret_paths
        harmless = (SPECIAL, DEPENDENCIES) if paths is None else (SPECIAL,)
        if paths is None:
            paths = self._everything()
        secret = tuple(os.path.join(path, "") for path in hidden)
        paths = [path for path in paths if not os.path.join(path, "").startswith(secret)]
        above = {
            up for folder in {path.parent for path in paths} for up in (folder, *folder.parents)
        }
        parents = [up for up in above if not os.path.lexists(up)]
        with jobs_settled(root), transaction(self._folder, io.cancel) as store:
            self._claim = self._claim or store.claim(self.id)
            recover(store, root)
            fresh = StepRecord(self.id, self._label, time.time(), self._conversation, self._turn)
            record = store.record(self.id) if self._stored else fresh
            settle(store, root, record)  # in case the last `after` failed
            scan = Scan(store, root, tick)
            shot = scan.take(self._keys(paths), self._keys(hidden), self._keys(parents))
            record.pending = shot
            record.unsaved = dict(islice((record.unsaved | shot.unsaved).items(), MOST_UNSAVED))
            store.save(root, record, shot.at)
            named = islice(shot.unsaved.items(), MOST_UNSAVED)
            news = {key: why for key, why in named if store.first_notice(root, key)}
            roots.remember(store, root)
            prune(store)
            self._pulse = self._pulse or Pulse(store.folder, self.id, root)
            self._pulse.beat()
        self._stored = True
        if news:
            io.emit(Notice(f"Undo cannot bring back: {changes.with_reasons(news)}.", "warn"))
        return {self._show(key): why for key, why in shot.unsaved.items() if why not in harmless}

    def abandon(self) -> None:
        """Drop the snapshot of `before`, as the call will not run yet."""
        if self._stored:
            with transaction(self._folder) as store:
                record = store.record(self.id)
                record.pending = None
                store.save(self._root, record)

    def after(self, *, git: bool = True) -> tuple[str, ...]:
        """Record what changed since `before`, and return those paths.

        The user's files come first, then each repository as one path, then what git ignores.
        Pass `git=False` if the call could not write to the workspace's repository: whatever
        changed there is then someone else's work.
        """
        if not self._stored:
            return ()
        try:
            with transaction(self._folder) as store:
                record = store.record(self.id)
                keys = settle(store, self._root, record, wrote_git=git)
                roots.remember(store, self._root)
                lost = irreversible(store, record)
                prune(store)
            with jobs_settled(self._root):  # second, so that a job gets none of the call's changes
                pass
        except TykeError as error:  # the snapshot from before is safe, and is compared later
            self._io.emit(Notice(str(error), "warn"))
            return ()
        self.irreversible = {self._show(key): why for key, why in lost.items()}
        self.ignored |= {self._show(key) for key, ignored in keys.items() if ignored}
        self.ignored -= {self._show(key) for key, ignored in keys.items() if not ignored}
        changed = map(self._show, collapse(keys, record.repositories))
        return tuple(sorted(changed, key=self.ignored.__contains__))

    def describe(self, changed: Sequence[str]) -> str:
        """Paths that `after` returned, on one line, with the ignored ones as a count."""
        return changes.describe(changed, self.ignored)

    def job_recorder(self, *, git: bool) -> "JobRecorder":
        """For a job that the current call starts. `git` is as in `after`."""
        from tyke.safety.undo.background import JobRecorder

        with transaction(self._folder) as store:
            origin = store.record(self.id)
        scope = Snapshot(self._keys(self._everything()), self._keys(self._workspace.secret_paths))
        return JobRecorder(self._root, self._folder, origin, scope, git=git)

    def close(self) -> None:
        if not (claim := self._claim):
            return
        self._claim = None
        # On a full disk the step stays open, and is finished as that of a killed run would be.
        with closing(claim), suppress(TykeError):
            if self._pulse:
                self._pulse.close()
            if self._stored:
                with jobs_settled(self._root), transaction(self._folder) as store:
                    record = store.record(self.id)
                    finish(store, self._root, record)
                    self._sum_up(store, record)
                    prune(store)

    def _sum_up(self, store: UndoStore, record: StepRecord) -> None:
        found, ignored = store.changes(self.id), store.ignored_paths(self.id)
        keys = collapse(sorted(found), record.repositories)
        self.changed = [self._show(key) for key in keys]
        self.ignored = {self._show(key) for key in ignored}
        self.irreversible = {self._show(k): why for k, why in irreversible(store, record).items()}
        plain = {key: found[key] for key in (found.keys() & keys) - ignored}
        moved = renames.find(store, plain)
        self.renamed = {self._show(old): self._show(new) for old, new in moved.items()}

    def _everything(self) -> list[Path]:
        """What a command can change: the workspace, and each repository that it is part of."""
        roots = self._workspace.roots
        stores = dict.fromkeys(store for root in roots for store in folders_of(root)[:1])
        return [*roots, *(store for store in stores if not self._workspace.root_of(store))]

    def _show(self, key: str) -> str:
        if os.path.isabs(key) or os.path.basename(key) in SOUL:
            return self._workspace.show(self._root / key)
        return key.replace(os.sep, "/")

    def _keys(self, paths: Sequence[Path]) -> list[str]:
        inside = os.path.join(self._root, "")
        return ["." if path == self._root else str(path).removeprefix(inside) for path in paths]


def _short(label: str) -> str:
    """Cut between words: half a pasted key could not be recognised and taken out later."""
    label = " ".join(label.encode(errors="replace").decode().split())
    if len(label) <= LONGEST_LABEL:
        return label
    return re.sub(r" ?[!-~]*$", "", label[:LONGEST_LABEL]) + "…"
