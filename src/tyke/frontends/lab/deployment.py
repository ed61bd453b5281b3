"""Describes where a lab runs: its folders, its user, and its platform's threads and network."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from tyke.agent.packaging import PackedFile
from tyke.config.options import Options
from tyke.core import paths
from tyke.core.cancel import CancelToken
from tyke.core.errors import Wordings, worded
from tyke.extensions import journey
from tyke.models.http import Transport

DeploymentKind = Literal["local", "workshop", "hosted"]

MADE_BY_LAB = ".tyke/made-by-lab"  # a marker file, in a folder that no tool writes unasked
BLANK_AGENT = {"AGENT.md": PackedFile(journey.BLANK.encode())}

GO_ON = "Send another message to go on."
WORDINGS: Wordings = {
    "model": " in Settings.{}",
    "fallback": " in Settings.",
    "key": " in Settings.",
    "ollama_host": "give its address, or choose in Settings.",
    "tool_mode": "Choose another model in Settings.",
    "window": "choose another model in Settings.",
    "offline": "The lab was started offline, which rules out {}. Choose a local model in Settings.",
    "download": "the lab was started offline. Choose another model in Settings.",
    "max_turns": GO_ON,
    "max_cost": GO_ON,
    "timeout": GO_ON,
    "mode": "The calls marked ? were not run: they need approval. This lab only previews changes.",
    "allow_hosts": 'add {} in Settings, under Addresses, to "Local hosts that skills may reach".',
    "allow_net": "",
    "secret": "open Settings and add the secret {} under Secrets.",
    "command": "",
}
FOR_VISITORS: Wordings = {
    **WORDINGS,
    "ollama_host": "tell the workshop's host, or choose in Settings.",
    "allow_hosts": "ask the workshop's host to allow {}.",
}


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
    tell_host: Callable[[str], None] = lambda text: None  # of what only a workshop's host can mend

    spawn: Callable[[Callable[[], None]], object] = _on_thread
    token: Callable[[], CancelToken] = CancelToken
    transport: Transport | None = None

    @property
    def agent_id(self) -> str:
        """How a page names its agent. A cookie cannot, as all of a browser's tabs share it."""
        return hashlib.sha256(bytes(self.private)).hexdigest()[:16]

    @property
    def guest(self) -> bool:
        """Whether the person is a stranger to the machine that runs the engine."""
        return self.kind != "local"

    @property
    def wordings(self) -> Wordings:
        """Advice that names the page's controls, or the host where only the host can act."""
        return FOR_VISITORS if self.kind == "workshop" else WORDINGS

    def for_the_page(self, said: object) -> str:
        """An error or a notice, with files named as the page lists them."""
        return worded(said, self.wordings).replace(f"{self.home}/", "")

    @property
    def made_here(self) -> bool:
        """Only an agent that the lab made may be wiped."""
        return self.guest or (self.home / MADE_BY_LAB).is_file()
