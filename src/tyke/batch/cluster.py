"""Runs items on a Ray cluster: one worker a node, each with that node's own model server."""

import io
import logging
import os
import shutil
import socket
import tarfile
import tempfile
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tyke.agent import build, prompt
from tyke.agent.session import Session
from tyke.batch.worker import FinishedItem, ItemRunner
from tyke.config.options import Options
from tyke.core.errors import TykeError, UsageError
from tyke.core.events import Emit, Notice, RunEnd, RunIO
from tyke.core.messages import Part
from tyke.core.parts import advice
from tyke.net.connection import CONNECT_SECONDS
from tyke.spec.agent_file import LARGEST_KEPT, AgentSpec

REST_SECONDS = 30  # for a node whose model server failed, or it would fail every item in turn


class Node:
    """The actor. Settings come from its own environment and files."""

    def start(self, options: Options, agent: AgentSpec, max_cost: float | None) -> None:
        if not os.path.isdir(options.cwd or ""):
            self._empty = tempfile.TemporaryDirectory(prefix="tyke-")
            options = replace(options, cwd=Path(self._empty.name))
        prompt.own_sections(agent, largest=LARGEST_KEPT)  # a folder agent must be here too
        self._worker = ItemRunner(Session(options, agent=agent), max_cost, lambda event: None)
        self._worker.connect(RunIO())

    def run(self, parts: Sequence[Part], spent: float) -> tuple[RunEnd, bytes]:
        outcome, folder = self._worker.run(parts, spent)
        packed = io.BytesIO()
        if folder:
            with tarfile.open(fileobj=packed, mode="w") as archive:
                archive.add(folder, ".")
            shutil.rmtree(folder, ignore_errors=True)
        return outcome, packed.getvalue()

    def stop(self) -> None:
        self._worker.stop()


@dataclass(eq=False)
class _Member:
    name: str
    actor: Any
    busy: int = 0
    rests_until: float = 0.0


class Cluster:
    """Stands in for a Worker. Each thread that calls `run` waits for one item on one node."""

    def __init__(self, address: str, jobs: int, emit: Emit) -> None:
        self._address, self._jobs, self._emit = address, jobs, emit
        self._changed, self._stopped = threading.Condition(), False
        self.members: list[_Member] = []

    def connect(self, session: Session, max_cost: float | None) -> None:
        if not session.model_choice[0]:
            raise UsageError("Name the model with -m, so that every node runs the same one.")
        host, _, port = self._address.rpartition(":")
        if self._address != "auto" and not (
            host and port.isdecimal()
        ):  # "local" would start a cluster
            raise UsageError(f'"{self._address}" is no address. Write --ray HOST:PORT.')
        try:
            import ray
            from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy as Pinned
        except ImportError:
            raise UsageError(advice("ray")) from None
        try:
            if host:  # Ray itself would keep trying for minutes
                socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS).close()
            ray.init(self._address, log_to_driver=False, logging_level=logging.ERROR)
        except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise TykeError(f"Cannot join a Ray cluster at {self._address}: {cause}") from error
        # The header's functions were trusted here, and a node has nobody to ask.
        own = build.function_files(session.agent, session.options)
        files = [*(file.path for file in own), *session.options.functions]
        options = replace(
            session.modes.inherited_options(),
            cwd=session.workspace.root,
            model=session.model_choice[0],
            functions=tuple(path.resolve() for path in files),
        )
        kind: Any = ray.remote(Node)
        for node in ray.nodes():  # type: ignore[no-untyped-call]
            if node["Alive"] and node["Resources"].get("CPU"):
                place = Pinned(node["NodeID"], soft=False)
                how = kind.options(max_concurrency=self._jobs + 1, scheduling_strategy=place)
                name = f"{node['NodeManagerAddress']} ({node['NodeID'][:6]})"
                self.members.append(_Member(name, how.remote()))
        starts = {m: m.actor.start.remote(options, session.agent, max_cost) for m in self.members}
        for member, start in starts.items():
            try:
                ray.get(start)
            except ray.exceptions.RayError as error:
                self._drop(member, f"is left out: {_cause(error)}")
        if not self.members:
            raise TykeError("No node of the cluster can run this batch.")

    def run(self, parts: Sequence[Part], spent: float) -> FinishedItem:
        import ray

        with self._changed:
            while self.members and not (member := self._free()):
                self._changed.wait(1)
            if not self.members:
                return FinishedItem(
                    RunEnd("interrupted", error="Every node is lost.", error_kind="deserted")
                )
            assert member
            if self._stopped:
                return FinishedItem(RunEnd("interrupted"))
            member.busy += 1
        try:
            outcome, packed = ray.get(member.actor.run.remote(parts, spent))
            if outcome.error_kind == "outage" and len(self.members) > 1:
                member.rests_until = time.monotonic() + REST_SECONDS
                outcome = replace(
                    outcome, error=f"{member.name}: {outcome.error}", error_kind="node"
                )
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None
        except ray.exceptions.RayError:
            self._drop(member, "is lost. Its items go to the others.")
            return FinishedItem(
                RunEnd("failed", error=f"Node {member.name} was lost.", error_kind="node")
            )
        finally:
            with self._changed:
                member.busy -= 1
                self._changed.notify()
        if not packed:
            return FinishedItem(outcome)
        folder = Path(tempfile.mkdtemp(prefix="tyke-item-"))
        with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
            archive.errorlevel = 0  # a link that leads out of the folder is passed over
            archive.extractall(folder, filter="data")
        return FinishedItem(outcome, folder)

    def stop(self) -> None:
        self._stopped = True
        for member in self.members[:]:
            member.actor.stop.remote()

    def _free(self) -> _Member | None:
        awake = [m for m in self.members if m.rests_until < time.monotonic()] or self.members
        idlest = min(awake, key=lambda member: member.busy)
        return idlest if idlest.busy < self._jobs else None

    def _drop(self, member: _Member, why: str) -> None:
        with self._changed:
            if member in self.members:
                self.members.remove(member)
                self._emit(Notice(f"Node {member.name} {why}", "warn"))
            self._changed.notify_all()


def _cause(error: Exception) -> str:
    return str(getattr(error, "cause", None) or error).strip().rpartition("\n")[2]
