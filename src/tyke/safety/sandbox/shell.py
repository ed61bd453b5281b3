"""Finds the sandbox that works here, and runs a workspace's commands in it."""

import hashlib
import os
import re
import sys
import tempfile
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Literal

from tyke.core.cancel import Cancelled, CancelToken
from tyke.core.errors import ToolError, UsageError
from tyke.safety import known_secrets, process
from tyke.safety.private import in_home
from tyke.safety.programs import installed
from tyke.safety.sandbox import bubblewrap, landlock, seatbelt
from tyke.safety.sandbox import git as git_settings
from tyke.safety.sandbox.history import CommittedDotenvs
from tyke.safety.sandbox.home import plantable
from tyke.safety.sandbox.rules import PrivateNetwork, Rules, Sandbox, ruled, rules_for
from tyke.safety.sandbox.watch import Replacements, Watch
from tyke.safety.workspace import Workspace, project_folders

NAMES = ("bubblewrap", "sandlock", "sandbox-exec", "none")
KEY_NAME = rf"(?i)(?!GIT_CONFIG_KEY_){known_secrets.KEY_NAME}(_.*)?"
KEY_VALUE = r"(?i)://[^/\s:@]*:[^/\s@]+@|PRIVATE KEY-----|authorization:"
# These tools fail if they cannot write their cache, which is in the read-only home folder.
CACHES = ("GOCACHE", "UV_CACHE_DIR", "PIP_CACHE_DIR", "npm_config_cache")
PROXIES = ("http_proxy", "https_proxy", "all_proxy")
WATCH_SECONDS = 1.0  # between looks at the protected paths, while a job runs
HISTORY_SECONDS = 30.0  # for reading a repository's history, newest first
STAND_IN = "# Hidden by the sandbox.\n"  # not empty, or git would not apply its filter
REPLACED = (
    "Stopped, because {} was replaced while it ran, and the sandbox could no longer hide it. "
    "Start it again."
)

# What bubblewrap puts in the place of a hidden file. No one thing suits every program.
StandIn = Literal[
    "device",  # dotenv libraries pass over it, and it cannot be read or copied
    "locked",  # a file that cannot be read, for archivers, which would store a device in silence
    "for git",  # git must be able to read the files that it tracks; a filter then mends them
]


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
        allow_read: Sequence[Path] = (),
        redact: Callable[[str], str] = lambda text: text,
    ) -> None:
        self.workspace, self.allow_net, self._redact = workspace, allow_net, redact
        self.sandbox = probe(workspace.root) if sandbox else None
        self.wanted, self._allow_read = sandbox, allow_read
        self.last_rules: Rules | None = None  # those of the latest command
        self._lock, self._cleanup = threading.RLock(), ExitStack()
        self._temp: Path | None = None
        self._exhibits: Path | None = None  # files that commands may read, and not write
        self._network: PrivateNetwork | None = None
        self._git_masks: dict[tuple[Path, ...], dict[str, str]] = {}
        self._committed = [CommittedDotenvs(root) for root in workspace.roots]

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
        stand_in: StandIn = "device",
        agreed: Collection[object] = (),
    ) -> Ended:
        """`net` and `git` grant this one command the network, or writing to the repository.

        With `readonly` it writes only to $TMPDIR. A `job` may run for hours, on its own thread.
        """
        root, net = self.workspace.root, net or self.allow_net
        lifeline = job and not (self.sandbox and self.sandbox.ends_with_tyke)
        run = partial(process.run, timeout=timeout, feed=feed, lifeline=lifeline)
        if not self.sandbox:
            return Ended(run(argv, root, self._environment({}), listener, cancel))
        roots = self.workspace.roots
        tops = [project_folders(each)[0] for each in roots]
        with self._lock:
            temp = self._temp = self._temp or self._new_folder()
            rules = rules_for(
                self.workspace,
                temp,
                net=net,
                git=git,
                readonly=readonly,
                allow_read=[path for path in self._allow_read if not plantable(path, roots)],
                agreed=agreed,
            )
            files = filter(os.path.isfile, rules.hidden)
            masked = [path for path in files if any(map(path.is_relative_to, tops))]
            rules = self.last_rules = self._with_stand_ins(rules, masked, stand_in)
            rules = replace(rules, join=self._network.join) if self._network and not net else rules
            env = self._environment(self._git_mask(tuple(masked))) | _cargo_home(temp, net)
        # A proxy is out of reach without the network, and would be tried even for localhost.
        env = {name: value for name, value in env.items() if net or name.lower() not in PROXIES}
        env |= {"TMPDIR": str(temp)} | {name: str(temp / name.lower()) for name in CACHES}
        watch, over, stop = Watch(rules), threading.Event(), CancelToken()
        replacements = Replacements([] if self.sandbox.hides_by_name else masked)

        def check() -> None:
            if path := replacements.first():
                stop.cancel(ToolError(REPLACED.format(self.workspace.show(path))))

        def listen(text: str) -> object:
            check()  # before any output is passed on, as it may hold the new file
            stop.check()
            return listener(text)

        if job:
            threading.Thread(
                target=self._patrol, args=(watch, over, listener, check), daemon=True
            ).start()
        try:
            with cancel.hook(stop.cancel), self.sandbox.wrap(argv, rules) as (line, fds):
                code = run(line, root, env, listen, stop, fds=fds)
        except Cancelled:
            if stop.reason:
                raise stop.reason from None
            raise
        finally:
            over.set()
            if not job and not readonly:  # no mount can cover a name that is yet to come
                found = filter(rules.inside, ruled(self.workspace, "write", agreed))
                watch.add([path for path in found if path not in rules.readonly])
            blocked = watch.put_right()
        return Ended(code, tuple(map(self.workspace.show, blocked)))

    def committed_dotenvs(self, cancel: CancelToken) -> list[tuple[str, str]]:
        def output_of(argv: Sequence[str]) -> str:
            # Confined, as a command may have written the settings of a nested repository.
            parts: list[str] = []
            with suppress(ToolError):  # there is no git
                self.run(argv, parts.append, cancel, timeout=HISTORY_SECONDS, readonly=True)
            return "".join(parts)

        return [found for each in self._committed for found in each.texts(output_of)]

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
            self._exhibits = None

    def _new_folder(self) -> Path:
        folder = tempfile.TemporaryDirectory(prefix="tyke-", ignore_cleanup_errors=True)
        return Path(self._cleanup.enter_context(folder)).resolve()

    def _exhibit_folder(self) -> Path:
        self._exhibits = self._exhibits or self._new_folder()
        return self._exhibits

    def _exhibit(self, text: str, mode: int = 0o400) -> Path:
        """A file that holds `text`."""
        data = text.encode(errors="replace")
        path = self._exhibit_folder() / f"{hashlib.sha256(data).hexdigest()}-{mode}"
        if not path.exists():
            path.write_bytes(data)
            path.chmod(mode)
        return path

    def _with_stand_ins(self, rules: Rules, masked: Sequence[Path], kind: StandIn) -> Rules:
        stand_ins = {}
        for path in set(rules.settings) - set(rules.hidden):
            text = known_secrets.read_settings(path)
            if (bare := known_secrets.without_logins(text)) != text:
                stand_ins[path] = self._exhibit(bare)
        if kind == "locked":
            stand_ins |= dict.fromkeys(masked, self._exhibit("", 0))
        elif kind == "for git":
            files = git_settings.tracked(self.workspace.root, masked)
            stand_ins |= dict.fromkeys(files, self._exhibit(STAND_IN))
        return replace(rules, stand_ins=stand_ins, shown=(*rules.shown, self._exhibit_folder()))

    def _git_mask(self, hidden: tuple[Path, ...]) -> dict[str, str]:
        if hidden and hidden not in self._git_masks:
            folder = Path(tempfile.mkdtemp(dir=self._exhibit_folder()))
            self._git_masks[hidden] = git_settings.masking(self.workspace, hidden, folder)
        return self._git_masks.get(hidden, {})

    def _patrol(
        self,
        watch: Watch,
        over: threading.Event,
        listener: process.OutputListener,
        check: Callable[[], None],
    ) -> None:
        while not over.wait(WATCH_SECONDS):
            check()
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
        return env | git_settings.environment(git, env)


def _cargo_home(temp: Path, net: bool) -> dict[str, str]:
    """cargo downloads into its home, which is read-only. Until it has, the user's crates serve."""
    own, theirs = temp / "cargo", in_home(".cargo")[-1]
    if not net and not os.path.exists(own / "registry") and not os.path.exists(own / "git"):
        return {}
    if not os.path.lexists(own):
        own.mkdir()
        for name in ("config", "config.toml"):
            if os.path.exists(theirs / name):
                (own / name).symlink_to(theirs / name)
    return {"CARGO_HOME": str(own)}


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
