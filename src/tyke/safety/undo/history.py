"""A workspace's steps, for front ends to list, show, undo and redo."""

from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from tyke.core.codec import Redact
from tyke.core.errors import TykeError
from tyke.core.program import command
from tyke.core.text import listed
from tyke.safety import changes as wording
from tyke.safety.undo import git, report, roots
from tyke.safety.undo.prune import forget_workspace
from tyke.safety.undo.records import PathChange, PathChanges, StepRecord, same
from tyke.safety.undo.report import Report, Summary
from tyke.safety.undo.restore import CROWDED, Restore
from tyke.safety.undo.settle import jobs_settled, recover
from tyke.safety.undo.snapshot import parents
from tyke.safety.undo.store import UndoStore, default_folder, transaction

KILLED = (
    "That run was cut off, and its changes were recorded only later. "
    "If one of yours was among them, redo brings it back."
)
UNSURE = "Changed while a job ran, by it or by you, and so left: {}. `{}` takes that back."
STILL_THERE = (
    "The run stays in the history. The next {} tries it again, "
    "and goes on to the next run if nothing has changed."
)


class UndoHistory:
    """`store` is a folder to use in place of the user's own store, as it was given to `UndoStep`.

    With `conversation`, the steps of all others are left out.
    """

    def __init__(
        self, root: Path, store: Path | None = None, *, conversation: str | None = None
    ) -> None:
        self._root, self._folder, self._conversation = root.resolve(), store, conversation

    def steps(self) -> list[Summary]:
        """The next to undo comes first; those already undone come last, the next to redo first."""
        with self._open() as store:
            steps = [_summary(store, record) for record in self._records(store)]
        return sorted((step for step in steps if step.paths), key=lambda step: step.undone)

    def diff(self, *, step: str | None = None, whole: bool = False, ignored: bool = False) -> str:
        """What the step that is next to undo changed; empty if there is none.

        `step` picks one by its id. `whole` gives the net change of all the steps that are not
        undone. With `ignored`, the files that git ignores are shown rather than counted.
        """
        with self._open() as store:
            records = (r for r in self._records(store) if r.id == step or not r.unsure)
            if step is not None:
                chosen = [record for record in records if record.id == step]
            elif whole:
                chosen = [record for record in records if not record.undone]
            else:
                due = (r for r in records if not r.undone or r.restoring is not None)
                chosen = list(islice(due, 1))
            net: PathChanges = {}
            shown: set[str] = set()
            repositories: dict[str, dict[str, str]] = {}
            for record in sorted(chosen, key=lambda record: record.started):
                repositories |= record.repositories
                changes = store.changes(record.id)
                shown |= changes.keys() - (() if ignored else store.ignored_paths(record.id))
                for key, (old, new) in changes.items():
                    net[key] = PathChange(net[key].old if key in net else old, new)
            net = {key: change for key, change in net.items() if not same(*change)}
            return report.diff(store, self._root, net, repositories, net.keys() - shown)

    def undo(self, step: str | None = None) -> Report | None:
        """Take back the step with this id, or else the last. None if there is nothing to undo."""
        with self._open(writing=True) as store:
            return self._restore(store, step, undo=True)

    def redo(self, step: str | None = None) -> Report | None:
        """Make an undone step's changes again. None if there is nothing to redo."""
        with self._open(writing=True) as store:
            return self._restore(store, step, undo=False)

    def rewind(self, turns: Container[int]) -> list[Report]:
        """Take back the steps of some turns of the conversation, the newest first."""
        with self._open(writing=True) as store:
            records = [r for r in self._records(store) if not r.unsure]
            records.sort(key=lambda record: record.started, reverse=True)
            reports = [self._restore(store, r.id, undo=True) for r in records if r.turn in turns]
        return [each for each in reports if each]

    @contextmanager
    def _open(self, *, writing: bool = False) -> Iterator[UndoStore]:
        with jobs_settled(self._root), transaction(self._folder) as store:
            recover(store, self._root)
            for live in store.records(self._root, only_open=True) if writing else ():
                # Another conversation's call would take what is restored for its own doing.
                if not live.job and (
                    live.pending or self._conversation in (None, live.conversation)
                ):
                    raise TykeError(
                        f'"{live.label}" is still running here. Let it end, or stop it.'
                    )
            yield store

    def _records(self, store: UndoStore) -> Iterator[StepRecord]:
        records = store.records(self._root, conversation=self._conversation)
        return (r for r in records if not r.open or store.last_change(r.id))

    def _restore(self, store: UndoStore, step: str | None, *, undo: bool) -> Report | None:
        """What an earlier attempt left alone goes first, if any of it can be restored by now."""
        stuck = None
        for record in self._records(store):
            if step not in (None, record.id) or (record.unsure and undo and step is None):
                continue
            due = record.undone != undo or record.restoring is not None
            tried = bool(record.left) and record.left_by_undo == undo and record.restoring is None
            if not due and not tried:
                continue
            restore = Restore(store, self._root, record, undo=undo, retry=not due)
            if not tried or restore.would_restore() or (due and not restore.plan.left):
                return self._run(store, record, restore, undo=undo)
            if due:
                stuck = stuck or (record, restore)
        return self._run(store, *stuck, undo=undo) if stuck else None

    def _run(self, store: UndoStore, record: StepRecord, restore: Restore, *, undo: bool) -> Report:
        restore.run()
        plan, repositories = restore.plan, record.repositories
        restored = git.collapse(restore.restored, repositories)
        # A folder that stays only for the sake of files that are named needs no line of its own.
        holders = {up for key in plan.left for up in parents(key)}
        left = {
            git.owner(key, repositories) or key: why
            for key, why in sorted(plan.left.items(), reverse=True)
            if not (why == CROWDED and key in holders)
        }
        notes = [f"Kept what was in {key} as {name}." for key, name in restore.kept.items()]
        for repository in (git.Repository(key) for key in restored if key in repositories):
            changes = repository.part(plan.changes)
            forward = {key: PathChange(new, old) for key, (old, new) in changes.items()}
            if moves := repository.moves(store, self._root, forward, repositories[repository.key]):
                notes.append(f"In {repository.key}: {listed(moves)}.")
        if record.undone != undo:
            notes.append(STILL_THERE.format("undo" if undo else "redo"))
        elif undo and record.killed:
            notes.append(KILLED)
        if undo and record.shared:
            names = ", ".join(dict.fromkeys(record.shared))
            notes.append(
                f"Changed by someone else during the run, and undone only that far: {names}"
            )
        if undo and (unsure := self._unsure(store, record)):
            notes.append(UNSURE.format(listed(unsure), command("undo --jobs")))
        if unsaved := {k: why for k, why in record.unsaved.items() if k not in plan.changes}:
            notes.append(f"Not saved, so left as they are: {wording.with_reasons(unsaved)}.")
        return Report(
            _summary(store, record),
            tuple(restored),
            dict(sorted(left.items())),
            tuple(notes),
            frozenset(key for key in restored if key in plan.todo and not plan.todo[key].old),
            frozenset(store.ignored_paths(record.id).intersection(restored)),
            undo,
        )

    def _unsure(self, store: UndoStore, record: StepRecord) -> list[str]:
        """What changed beside the jobs that a step started."""
        others = store.records(self._root, conversation=record.conversation)
        found = (r for r in others if r.unsure and not r.undone and r.turn == record.turn)
        return [path for other in found for path in _summary(store, other).paths]


def forget(root: Path) -> None:
    """Erase a workspace's steps, and the copies of its files that no other workspace needs."""
    if default_folder().exists():
        with transaction() as store:
            roots.follow(store, root.resolve())
            forget_workspace(store, root.resolve())


def redact_history(redact: Redact) -> None:
    """Take secrets that have just become known out of the prompts that label the steps."""
    with suppress(TykeError), transaction() as store:  # a damaged store is undo's to report
        store.relabel(redact)


def _summary(store: UndoStore, record: StepRecord) -> Summary:
    paths = git.collapse(sorted(store.changed_paths(record.id)), record.repositories)
    return Summary(
        record.label,
        record.started,
        tuple(paths),
        record.undone,
        record.id,
        record.conversation,
        record.turn,
        record.unsure,
    )
