"""The macOS sandbox: sandbox-exec, with a profile made for each command."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from tyke.safety.sandbox.rules import ConfinedCommand, Rules, Sandbox

PROGRAM = "/usr/bin/sandbox-exec"
GAPS = (
    "Its profile has never been run on a Mac by tyke's tests.",
    "A process that detaches itself outlives its command, though still confined.",
    "A command may be able to read the arguments and environment of your other processes.",
    "With no network, a command cannot reach its own loopback server either.",
    "A command can write the files of mktemp and xcrun in your own temporary folder.",
)
DARWIN_USER_TEMP_DIR = 65537  # for confstr, from unistd.h
# Apple's mktemp, and xcrun, which starts Apple's git, write there whatever TMPDIR says.
APPLE_TEMP_NAMES = ("tmp.", "xcrun_db")
POINTERS = {
    ".gitconfig": "GIT_CONFIG_GLOBAL",
    ".npmrc": "npm_config_userconfig",
    "pip.conf": "PIP_CONFIG_FILE",
}
# Of the rules that match, the last one counts.
BASE = """(version 1)
(deny default)
(allow process-fork process-exec file-read* sysctl-read ipc-posix-sem ipc-posix-shm)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.bsd.dirhelper") (global-name "com.apple.system.logger"))
(allow user-preference-read)
(allow mach-lookup (global-name "com.apple.cfprefsd.daemon")
  (global-name "com.apple.cfprefsd.agent") (local-name "com.apple.cfprefsd.agent"))
(allow file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))"""
NETWORK = """(allow system-socket)
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip "*:*"))
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.networkd")
  (global-name "com.apple.SecurityServer") (global-name "com.apple.ocspd")
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration"))"""


def sandbox() -> Sandbox:
    return Sandbox("sandbox-exec", GAPS, _wrap, ends_with_tyke=False)


def _apple_temp_prefixes() -> list[Path]:
    with suppress(OSError, ValueError):
        if folder := os.confstr(DARWIN_USER_TEMP_DIR):
            return [Path(os.path.realpath(folder), name) for name in APPLE_TEMP_NAMES]
    return []


@contextmanager
def _wrap(argv: Sequence[str], rules: Rules) -> Iterator[ConfinedCommand]:
    paths: list[Path] = []

    def each(action: str, match: str, these: Iterable[Path]) -> Iterator[str]:
        for path in these:
            paths.append(path)  # a parameter, so that no file name is read as part of the profile
            yield f'({action} ({match} (param "P{len(paths) - 1}")))'

    def existing(these: Iterable[Path]) -> Iterable[Path]:
        return filter(Path.exists, these)  # or `git init` could not make its config

    def reading(path: Path) -> str:
        return "deny file-read-data" if path in shut else "allow file-read-data"

    shut = [path for path in rules.closed if path not in rules.writable]
    copies = {path: rules.stand_ins[path] for path in rules.settings if path in rules.stand_ins}
    profile = [
        BASE,
        *([NETWORK] if rules.net else []),
        *each("allow file-write*", "prefix", _apple_temp_prefixes()),
        *each("deny file-write*", "subpath", [rules.cwd]),  # which mktemp may have made
        *each("allow file-write*", "subpath", rules.writable),
        *each("deny file-write-unlink", "literal", (*rules.writable, *existing(rules.pinned()))),
        *each("deny file-write*", "subpath", existing(rules.readonly)),
        # Metadata stays readable, as pytest and git stat all that they list.
        *(
            rule
            for path in sorted({*rules.closed, *rules.shown, *rules.writable})  # outermost first
            for rule in each(reading(path), "subpath", [path])
        ),
        *each("deny file-write*", "subpath", (p for p in shut if p.is_relative_to(rules.cwd))),
        *each("deny file-read-data file-write*", "subpath", (*rules.hidden, *copies)),
    ]
    defines = [f"-DP{number}={path}" for number, path in enumerate(paths)]
    # Nothing can be mounted here, so a program is told where its settings' copy is.
    told = [f"{POINTERS[path.name]}={copies[path]}" for path in copies if path.name in POINTERS]
    start = ["/usr/bin/env", *told] if told else []
    yield [PROGRAM, "-p", "\n".join(profile), *defines, "--", *start, *argv], ()
