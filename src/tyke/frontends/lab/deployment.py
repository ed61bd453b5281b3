"""Describes where a lab runs: its folders, its user, and its platform's threads and network."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from tyke.agent.packaging import PackedFile
from tyke.config.options import Options
from tyke.core import paths
from tyke.core.cancel import CancelToken
from tyke.extensions import journey

if TYPE_CHECKING:
    from tyke.models.http import Transport
    from tyke.tools.http.exchange import Http

DeploymentKind = Literal["local", "workshop", "hosted"]

MADE_BY_LAB = ".tyke/made-by-lab"  # a marker file, in a folder that no tool writes unasked
BLANK_AGENT = {"AGENT.md": PackedFile(journey.BLANK.encode())}


def private_folder(home: Path) -> Path:
    """Where the local lab keeps an agent's chat and settings. No tool can read under secrets/."""
    return paths.config_dir() / "secrets/lab" / hashlib.sha256(bytes(home)).hexdigest()[:16]


def _on_thread(job: Callable[[], None]) -> None:
    threading.Thread(target=job, daemon=True).start()


@dataclass(frozen=True)
class Deployment:
    kind: DeploymentKind
    home: Path  # the agent's folder, resolved
    private: Path  # its chat and settings, and a guest's secrets: out of every tool's reach
    options: Options
    starter: Mapping[str, PackedFile] = field(
        default_factory=BLANK_AGENT.copy
    )  # a new agent's files
    recovery_code: str = ""  # with which a workshop's visitor signs in from another browser

    spawn: Callable[[Callable[[], None]], object] = _on_thread
    token: Callable[[], CancelToken] = CancelToken
    transport: Transport | None = None
    http: Http | None = None

    @property
    def guest(self) -> bool:
        """Whether the person is a stranger to the machine that runs the engine."""
        return self.kind != "local"

    @property
    def made_here(self) -> bool:
        """Only an agent that the lab made may be wiped."""
        return self.guest or (self.home / MADE_BY_LAB).is_file()
