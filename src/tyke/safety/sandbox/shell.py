"""Finds the sandbox that works here, and runs a workspace's commands in it."""

import os
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

from tyke.core.cancel import CancelToken
from tyke.core.errors import ToolError, UsageError
from tyke.safety import process
from tyke.safety.programs import installed
from tyke.safety.sandbox import bubblewrap, landlock, seatbelt
from tyke.safety.sandbox.rules import PrivateNetwork, Rules, Sandbox, rules_for
from tyke.safety.sandbox.watch import Watch
from tyke.safety.workspace import Workspace

NAMES = ("bubblewrap", "sandlock", "sandbox-exec", "none")
KEY_NAME = (
    r"(?i)(?!GIT_CONFIG_KEY_)(.*(KEYS?|TOKENS?|SECRETS?|PASS(WORD|WD|PHRASE)|CREDENTIALS?)"
    r"|(.*_)?(AUTH|AUTHORIZATION|PASS|PAT|DSN|COOKIE|WEBHOOK)|.+_PWD)\d*(_.*)?"
)
KEY_VALUE = r"(?i)://[^/\s:@]*:[^/\s@]+@|PRIVATE KEY-----|authorization:"
# These tools fail if they cannot write their cache, which is in the read-only home folder.
CACHES = ("GOCACHE", "UV_CACHE_DIR", "PIP_CACHE_DIR", "npm_config_cache")
PROXIES = ("http_proxy", "https_proxy", "all_proxy")
WATCH_SECONDS = 1.0  # between looks at the protected paths, while a job runs
# By setting: the file that git reads when it is unset, and the line that we add to a copy.
GIT_FILES = {
    "core.excludesFile": ("ignore", "{}"),  # an untracked .env is not staged
    "core.attributesFile": ("attributes", "{} filter=tyke"),  # a tracked one counts as unchanged
}
GIT_FILTER = {"filter.tyke.clean": "git cat-file blob :%f"}


@dataclass(frozen=True)
class Ended:
    code: int | None  # None after a time-out
    blocked: tuple[str, ...] = ()  # protected paths that it changed, and that were put right

    @property
    def taken_back(self) -> str:
        names = ", ".join(self.blocked)
        return names and f"Protected, so the change was taken back: {names}"


class Shell:
    """Lasts for a session, so that its commands and jobs share a temp folder and a network."""

    def __init__(
        self,
        workspace: Workspace,
        *,
        sandbox: bool = True,
        allow_net: bool = False,
        redact: Callable[[str], str] = lambda text: text,
    ) -> None:
        self.workspace, self.allow_net, self._redact = workspace, allow_net, redact
        self.sandbox = probe(workspace.root) if sandbox else None
        self.wanted = sandbox
        self._lock, self._cleanup = threading.RLock(), ExitStack()
        self._temp: Path | None = None
        self._network: PrivateNetwork | None = None
        self._git_masks: dict[tuple[Path, ...], dict[str, str]] = {}

    @property
    def confined(self) -> bool:
        return self.sandbox is not None

    def run(
        self,
        argv: Sequence[str],
        listener: process.OutputListener,
        cancel: CancelToken,
        *,
        timeout: float | None = None,
        feed: str | None = None,
        net: bool = False,
        git: bool = False,
        readonly: bool = False,
        job: bool = False,
    ) -> Ended:
        """`net` and `git` grant this one command the network, or writing to the repository.

        With `readonly` it writes only to $TMPDIR. A `job` may run for hours, on its own thread.
        """
        root, net = self.workspace.root, net or self.allow_net
        lifeline = job and not (self.sandbox and self.sandbox.ends_with_tyke)
        run = partial(process.run, timeout=timeout, feed=feed, lifeline=lifeline)
        if not self.sandbox:
            return Ended(run(argv, root, self._environment({}), listener, cancel))
        with self._lock:
            temp = self._temp = self._temp or self._new_folder()
            rules = rules_for(self.workspace, temp, net=net, git=git, readonly=readonly)
            rules = replace(rules, join=self._network.join) if self._network and not net else rules
            env = self._environment(self._git_mask(rules))
        # A proxy is out of reach without the network, and would be tried even for localhost.
        env = {name: value for name, value in env.items() if net or name.lower() not in PROXIES}
        env |= {"TMPDIR": str(temp)} | {name: str(temp / name.lower()) for name in CACHES}
        watch, over = Watch(rules), threading.Event()
        if job:
            threading.Thread(target=self._patrol, args=(watch, over, listener), daemon=True).start()
        try:
            with self.sandbox.wrap(argv, rules) as (line, fds):
                code = run(line, root, env, listener, cancel, fds=fds)
        finally:
            over.set()
            blocked = watch.put_right()
        return Ended(code, tuple(map(self.workspace.show, blocked)))

    def share_network(self) -> bool:
        """Give all later commands one private loopback address. False if this sandbox cannot."""
        with self._lock:
            if self.sandbox and not self._network and (network := self.sandbox.private_network()):
                self._cleanup.callback(network.close)
                self._network = network if _works(self.sandbox, network.join) else None
            return self._network is not None

    def close(self) -> None:
        """Remove the private temp folder and network. The next command gets a new folder."""
        with self._lock:
            self._cleanup.close()
            self._temp, self._network, self._git_masks = None, None, {}

    def _new_folder(self) -> Path:
        folder = tempfile.TemporaryDirectory(prefix="tyke-", ignore_cleanup_errors=True)
        return Path(self._cleanup.enter_context(folder)).resolve()

    def _git_mask(self, rules: Rules) -> dict[str, str]:
        root = self.workspace.root
        hidden = tuple(p for p in rules.hidden if p.is_relative_to(root) and os.path.isfile(p))
        if hidden not in self._git_masks:
            git = installed("git", root) if hidden else None
            mask = _git_mask(git, root, hidden, self._new_folder()) if git else {}
            self._git_masks[hidden] = mask
        return self._git_masks[hidden]

    def _patrol(
        self, watch: Watch, over: threading.Event, listener: process.OutputListener
    ) -> None:
        while not over.wait(WATCH_SECONDS):
            if blocked := tuple(map(self.workspace.show, watch.put_right())):
                listener(f"\n{Ended(None, blocked).taken_back}\n")

    def _environment(self, git: dict[str, str]) -> dict[str, str]:
        env = {
            name: value
            for name, value in os.environ.items()
            if not re.fullmatch(KEY_NAME, name)
            and not re.search(KEY_VALUE, value)
            and self._redact(value) == value
        }
        # Counted anew even with nothing to add: git refuses to run if a value was left out.
        return env | _git_environment(git, env)


def probe(workspace: Path | None = None) -> Sandbox | None:
    """The first sandbox in which a real command runs. TYKE_SANDBOX names the only one to try."""
    wanted = os.environ.get("TYKE_SANDBOX")
    if wanted and wanted not in NAMES:
        raise UsageError(f"TYKE_SANDBOX is {wanted!r}. Unset it, or use {', '.join(NAMES)}.")
    if not (found := _first(workspace or Path.cwd(), wanted, os.environ.get("PATH"))):
        _first.cache_clear()  # a failure may pass
    return found


@lru_cache(8)  # a server makes a shell for each request
def _first(workspace: Path, wanted: str | None, path: str | None) -> Sandbox | None:
    found = _candidates(workspace)
    return next((each for each in found if wanted in (None, "", each.name) and _works(each)), None)


def _candidates(workspace: Path) -> Iterator[Sandbox]:
    if sys.platform == "linux" and (program := installed("bwrap", workspace)):
        yield bubblewrap.sandbox(program, installed("nsenter", workspace))
    if sys.platform == "linux" and (sandlock := landlock.sandbox()):
        yield sandlock
    if sys.platform == "darwin":
        yield seatbelt.sandbox()


def _works(sandbox: Sandbox, join: tuple[str, ...] = ()) -> bool:
    # Being installed is not enough: AppArmor and container runtimes often forbid namespaces.
    root = Path("/")
    try:
        with sandbox.wrap(["/bin/sh", "-c", ":"], Rules(root, join=join)) as (line, fds):
            return process.run(line, root, {}, len, CancelToken(), timeout=20, fds=fds) == 0
    except ToolError:
        return False


def _git_mask(git: str, root: Path, hidden: Sequence[Path], temp: Path) -> dict[str, str]:
    """Settings that keep git from taking the stand-in for a hidden file to be the real file.

    They name files written into `temp`, which no command may have written to.
    """
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    names = (path.relative_to(top).as_posix() for path in hidden)
    patterns = ["/" + re.sub(r"[ *?\[\\\n]", "?", name) for name in names]
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git")
    for key, (name, line) in GIT_FILES.items():
        # Not the repository's own setting, which could name a file that is meant to be hidden.
        asked = subprocess.run([git, "config", "--global", "--path", key], capture_output=True)
        theirs = b""
        with suppress(OSError):
            theirs = Path(os.fsdecode(asked.stdout.strip()) or usual / name).read_bytes()
        ours = "\n".join(["", *map(line.format, patterns), ""])
        (temp / f"git-{name}").write_bytes(theirs + os.fsencode(ours))
    return {key: str(temp / f"git-{name}") for key, (name, _) in GIT_FILES.items()} | GIT_FILTER


def _git_environment(settings: dict[str, str], env: dict[str, str]) -> dict[str, str]:
    """The variables that add `settings` to those that `env` already passes to git."""
    pairs = [
        (env[name], env[value])
        for name in env
        if name.startswith("GIT_CONFIG_KEY_") and (value := name.replace("KEY", "VALUE")) in env
    ]
    pairs += settings.items()
    added = {"GIT_CONFIG_COUNT": str(len(pairs))}
    for number, (key, value) in enumerate(pairs):
        added |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return added
