"""The batch itself: finds what is left to do, keeps the workers busy and saves what they give."""

import json
import shutil
import sqlite3
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, count
from os import PathLike
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, NamedTuple

from tyke.agent.attachments import reading
from tyke.agent.session import Session
from tyke.batch import output
from tyke.batch.fingerprint import Setup, digest_of, first_setups, setup_of
from tyke.batch.inputs import Item, PromptTemplate
from tyke.batch.journal import Journal, claim, unnamed
from tyke.batch.output import ItemRow
from tyke.batch.worker import FinishedItem, ItemRunner
from tyke.core.cancel import Cancelled
from tyke.core.errors import LimitError, TykeError, UsageError
from tyke.core.events import Event, Notice, RunEnd, RunIO
from tyke.core.messages import Usage
from tyke.core.parts import require
from tyke.documents.write import SIGNATURES, ending
from tyke.documents.write.workbook import MOST_ROWS, TOO_MANY_ROWS
from tyke.models.prices import price
from tyke.tools import gate

if TYPE_CHECKING:
    from tyke.batch.cluster import Cluster

JOBS, MOST_JOBS = 8, 1024
FATAL = ("auth", "quota", "missing", "deserted")  # every other item would meet the same
AGAIN = {"rate": 10, "node": 3}  # faults that are not the item's, and how often it is put back


@dataclass(frozen=True)
class BatchJob:
    prompt: str = ""
    output: Path | None = None  # resolved
    jobs: int | None = None
    limit: int | None = None
    max_cost: float | None = None
    restart: bool = False
    ray: str | None = None

    def beside(self, ending: str) -> Path:
        return Path(f"{self.output or Path('tyke-batch').absolute()}{ending}")


@dataclass
class Tally:
    total: int = 0
    kept: int = 0  # done by earlier runs
    statuses: Counter[str] = field(default_factory=Counter)  # of this run
    spent: float = 0.0  # by every run
    priced: bool = True
    started: float = field(default_factory=time.monotonic)


class _Task(NamedTuple):
    id: int
    key: str
    item: Item
    tries: int = 0


class ItemFailure(Notice):
    """Says why one item has no answer."""


class Batch:
    def __init__(self, session: Session, job: BatchJob, io: RunIO) -> None:
        job = replace(job, prompt=job.prompt or session.task)
        self.session, self.job, self.io = session, job, io
        self.template, self.tally = PromptTemplate(job.prompt), Tally()
        self.gate = session.gate(io)
        self._journal = Journal()
        self._running: dict[Future[FinishedItem], _Task] = {}
        self._again: deque[_Task] = deque()
        self._inbox: SimpleQueue[Event | Future[FinishedItem]] = SimpleQueue()
        self._stop: TykeError | None = None
        self._titles: dict[str | None, str] = {}
        self._formats: dict[str | None, str] = {}  # empty for a column whose cells differ

    def prepare(self, items: Iterable[Item]) -> None:
        """All that can be refused is refused here, before any request."""
        job, journal, session = self.job, self._journal, self.session
        if job.jobs is not None and not 0 < job.jobs <= MOST_JOBS:
            raise UsageError(f"The number of jobs must be from 1 to {MOST_JOBS}.")
        if (kind := ending(job.output or "")) == ".xlsx":
            require("xlsxwriter")
        elif kind in SIGNATURES:
            raise UsageError(f"The output cannot be {kind}. Name it .xlsx, .csv or .jsonl.")
        if job.output and not job.beside(".state").exists():
            claim(job.output, [])
        items = self._noting_columns(self.template.checked(items))
        self._size, digest = journal.load(items, self.template.digest)
        if kind == ".xlsx" and self._size > MOST_ROWS:
            raise UsageError(TOO_MANY_ROWS)
        self.tally.total = min(self._size, job.limit or self._size)
        if not self._size:
            return
        session.all_functions(self.io)  # no item can ask for trust
        self._hire()
        setup = setup_of(session, job.prompt)
        if job.output:
            self._state = job.beside(".state")
        else:
            setups = chain([setup], first_setups(session, job.prompt))
            root = str(session.workspace.root)
            self._state = unnamed(digest_of([each, digest, root]) for each in setups)
        self._state.parent.mkdir(parents=True, exist_ok=True)
        journal.open(self._state)
        if job.output:
            claim(job.output, journal.recall("written", []))
        self._resume(setup, digest)

    def run(self, deliver: Callable[[ItemRow], None], show: Callable[[Tally], None]) -> None:
        """`deliver` gets the rows in order. What stops the batch is raised, once all is saved."""
        self.tally.started = time.monotonic()
        with ThreadPoolExecutor(self._widest) as pool:
            try:
                self._drive(pool, deliver, show)
            finally:
                self._crew.stop()
                for future in list(self._running):
                    self._settle(self._running.pop(future), future)
                self._publish()
        if not self.job.output and self._journal.finished(self._size) == self._size:
            self._journal.close()
            self._state.unlink()
        if self.tally.kept + self.tally.statuses["done"] < self.tally.total:
            self.io.cancel.check()
            if self._stop:
                raise self._stop

    def __enter__(self) -> "Batch":
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._journal.close()
        if isinstance(error, sqlite3.Error):
            fix = "Make room beside the output and in the temporary folder, and run it again."
            raise TykeError(f"Cannot save the batch: {error}. {fix}") from error

    def _noting_columns(self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            self._titles |= item.titles
            for key, code in item.formats.items():
                if self._formats.setdefault(key, code) != code:
                    self._formats[key] = ""
            yield item

    def _hire(self) -> None:
        session, job = self.session, self.job
        jobs = job.jobs or _usual_jobs(session.model.name)
        self._crew: ItemRunner | Cluster
        if job.ray:
            from tyke.batch import cluster

            self._crew = cluster.Cluster(job.ray, jobs, self.io.emit)
            self._crew.connect(session, job.max_cost)
            jobs *= len(self._crew.members)
        else:
            self._crew = ItemRunner(session, job.max_cost, self._inbox.put)
            self._crew.connect(self.io)
        self._widest, self._width = jobs, float(jobs)
        self.tally.priced = price(session.model.name, Usage(1, 1)) is not None

    def _resume(self, setup: Setup, digest: str) -> None:
        job, journal, tally = self.job, self._journal, self.tally
        earlier, still = journal.recall("setup", setup), journal.finished(self._size)
        changed = [f"the {name}" for name in self._differences(earlier, setup)]
        void, edited = job.restart or bool(changed), journal.recall("input", digest) != digest
        if edited and still * 2 < min(journal.finished(), journal.recall("size")):
            changed.append("most of the input")
        at_stake = journal.finished() and job.output and job.output.exists()
        if changed and at_stake and not job.restart:
            raise UsageError(
                f"{job.output} holds answers from before a change to {' and '.join(changed)}."
                "\nName another output, or drop those answers with --restart."
            )
        if void:
            journal.forget()
        elif edited:
            self.io.emit(Notice("The input has changed. New and changed items are run."))
        for name, value in {"setup": setup, "input": digest, "size": self._size}.items():
            journal.remember(name, value)
        tally.kept, tally.spent = journal.finished(tally.total), journal.recall("spent", 0.0)
        if tally.kept:
            news = f"{tally.kept:,} of {tally.total:,} are done already. (--restart runs them anew)"
            self.io.emit(Notice(news))

    def _differences(self, earlier: Setup, setup: Setup) -> list[str]:
        names = list(setup)
        for same in chain([setup], first_setups(self.session, self.job.prompt)):
            if not (names := [n for n in names if earlier.get(n, same[n]) != same[n]]):
                break
        return names

    def _drive(
        self,
        pool: ThreadPoolExecutor,
        deliver: Callable[[ItemRow], None],
        show: Callable[[Tally], None],
    ) -> None:
        tally, running, again = self.tally, self._running, self._again
        fresh = (_Task(*found) for found in self._journal.missing(tally.total))
        waiting, delivered, due = next(fresh, None), 0, 0.0
        while not self.io.cancel.cancelled:
            if self.job.max_cost is not None and tally.spent >= self.job.max_cost:
                over = LimitError(f"Stopped at ${tally.spent:.4f}. Allow more with --max-cost.")
                self._stop = self._stop or over
            if (now := time.monotonic()) > due:
                self._publish()
                due = now + max(1, 50 * (time.monotonic() - now))  # 2% of the time at most
            while len(running) < int(self._width) and not self._stop:
                if again:
                    task = again.popleft()
                elif waiting:
                    task, waiting = waiting, next(fresh, None)
                else:
                    break
                running[future := pool.submit(self._work, task.item)] = task
                future.add_done_callback(self._inbox.put)
            open_ = [task.id for task in (*running.values(), *again, waiting) if task]
            if (ready := min(open_) - 1 if running else tally.total) > delivered:
                for row in self._journal.rows(delivered, ready):
                    deliver(row)
                delivered = ready
            if not running:
                return
            with suppress(Empty):
                if isinstance(news := self._inbox.get(timeout=0.1), Future):
                    self._settle(running.pop(news), news)
                else:
                    self.io.emit(news)
            show(tally)

    def _work(self, item: Item) -> FinishedItem:
        try:
            if item.is_file:
                ruling = gate.check(self.gate, Path(item.input).resolve())
                if ruling.verdict != "allow":
                    raise UsageError(f"{item.input} was not sent. {ruling.reason}")
            with reading(RunIO(cancel=self.io.cancel), self.session.options.timeout):
                parts = self.template.parts(item, self.gate if item.is_file else None)
            return self._crew.run(parts, self.tally.spent)
        except Cancelled:
            return FinishedItem(RunEnd("interrupted"))
        except UsageError as error:
            return FinishedItem(RunEnd("invalid", error=str(error)))
        except LimitError as error:
            return FinishedItem(RunEnd("limit", error=str(error)))
        except Exception as error:
            return FinishedItem(
                RunEnd("failed", error=self.session.redact(f"Unexpected {error!r}."))
            )

    def _settle(self, task: _Task, future: Future[FinishedItem]) -> None:
        (outcome, folder), tally = future.result(), self.tally
        if outcome.cost:
            tally.spent += outcome.cost
            self._journal.remember("spent", tally.spent)
        tally.priced &= outcome.cost is not None or not outcome.usage.input
        if outcome.error_kind in FATAL and not self._stop:
            self._stop = TykeError(outcome.error)
            if outcome.error_kind == "auth":
                self._crew.stop()
        # Waiting out a 429 was not enough: ask less at a time, and feel the way back up.
        hopeless = (
            outcome.error_kind == "rate" and task.tries and self._width < 2 and not self._running
        )
        wider = self._width / 2 if outcome.error_kind == "rate" else self._width + 1 / self._width
        self._width = max(1, min(wider, self._widest))
        if task.tries < AGAIN.get(outcome.error_kind, 0) and not hopeless:
            self._again.append(task._replace(tries=task.tries + 1))
        elif outcome.status != "interrupted":
            answer = outcome.text if outcome.status == "done" else None
            result = {
                "output": answer
                and (answer if self.session.schema is None else json.loads(answer)),
                "status": outcome.status,
                "error": outcome.error or None,
                "usage": vars(outcome.usage) | {"cost": outcome.cost},
                "files": folder and self._keep(folder, task.id),
            }
            self._journal.record(task.key, result)
            tally.statuses[outcome.status] += 1
            if outcome.error and not self._stop:
                self.io.emit(ItemFailure(f"Item {task.id}: {outcome.error}", "warn"))

    def _keep(self, folder: Path, id: int) -> str:
        """Move an item's files to a name that is free, and give that from the output's folder."""
        home = self.job.beside(".files")
        home.mkdir(exist_ok=True)
        names = (home / (f"{id}.{n}" if n > 1 else str(id)) for n in count(1))
        target = shutil.move(folder, next(name for name in names if not name.exists()))
        shutil.copymode(home, target)  # a temporary folder is its owner's alone
        return Path(target).relative_to(home.parent).as_posix()

    def _publish(self) -> None:
        if path := self.job.output:
            rows = self._journal.rows(0, self._size)
            has_files = self.job.beside(".files").exists()
            columns = output.OutputColumns(
                self._titles, self._formats, self.session.schema, has_files
            )
            self._journal.publish(
                path, lambda file: output.write(file, rows, ending(path), columns)
            )


def map_items(
    session: Session,
    items: Iterable[Any],
    *,
    prompt: str,
    output: str | PathLike[str] | None,
    **more: Any,
) -> list[ItemRow]:
    """What `Agent.map` does."""
    if isinstance(items, str | bytes | dict | PathLike):
        raise UsageError("map takes many items, such as a list of strings, dicts or Paths.")
    job = BatchJob(prompt, Path(output).expanduser().resolve() if output else None, **more)
    rows: list[ItemRow] = []
    with Batch(session, job, RunIO()) as batch:
        batch.prepare(Item(str(x), True) if isinstance(x, Path) else Item(x) for x in items)
        if batch.tally.total:
            batch.run(rows.append, lambda tally: None)
    return rows


def _usual_jobs(model: str) -> int:
    if model.startswith("local:"):
        from tyke.models.embedded.engine import setting

        return setting("TYKE_ENGINE_SLOTS")
    return JOBS
