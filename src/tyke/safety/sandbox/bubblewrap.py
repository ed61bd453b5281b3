"""The Linux sandbox: bubblewrap's namespaces, and a seccomp filter for Unix sockets."""

import errno
import os
import struct
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from tyke.safety.sandbox.rules import ConfinedCommand, Rules, Sandbox

# By machine: its AUDIT_ARCH value, and the numbers of socket and socketpair.
MACHINES = {"x86_64": (0xC000003E, 41, 53), "aarch64": (0xC00000B7, 198, 199)}
IO_URING_SETUP = 425
NO_FILTER = "On this processor, a command can reach Unix sockets, such as Docker's."


def sandbox(program: str, nsenter: str | None) -> Sandbox:
    gaps = () if os.uname().machine in MACHINES else (NO_FILTER,)
    wrap, network = partial(_wrap, program), partial(_network, program, nsenter)
    # Linux drops the mount that hides a file when a program outside renames another over it.
    return Sandbox("bubblewrap", gaps, wrap, network, hides_by_name=False)


class _Namespaces:
    """A network namespace and the user namespace that owns it, kept alive by open descriptors."""

    def __init__(self, nsenter: str, pid: int) -> None:
        with ExitStack() as stack:
            kinds = ("user", "net")
            files = {k: stack.enter_context(open(f"/proc/{pid}/ns/{k}", "rb")) for k in kinds}
            self._files = stack.pop_all()
        # By path, so that the command inherits neither descriptor.
        held = (f"--{kind}=/proc/{os.getpid()}/fd/{file.fileno()}" for kind, file in files.items())
        self.join: tuple[str, ...] = (nsenter, *held, "--preserve-credentials", "--")

    def close(self) -> None:
        self._files.close()


def _network(program: str, nsenter: str | None) -> _Namespaces | None:
    """bubblewrap cannot join a network namespace, so util-linux's nsenter starts it inside one."""
    if not nsenter:
        return None
    # bubblewrap brings the loopback interface up. The shell lives until its input is closed.
    line = [program, "--unshare-user", "--unshare-net", "--ro-bind", "/", "/"]
    line += ["/bin/sh", "-c", "echo $$; read -r _"]
    pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
    with (
        suppress(OSError, ValueError),
        subprocess.Popen(line, stdin=pipe, stdout=pipe, stderr=quiet, env={}, cwd="/") as first,
    ):
        assert first.stdout
        return _Namespaces(nsenter, int(first.stdout.readline()))
    return None


@contextmanager
def _wrap(program: str, argv: Sequence[str], rules: Rules) -> Iterator[ConfinedCommand]:
    fds: list[int] = []
    with ExitStack() as stack:

        def holding(data: bytes) -> str:
            source, sink = os.pipe()
            stack.callback(os.close, source)
            os.write(sink, data)
            os.close(sink)
            fds.append(source)
            return str(source)

        # No --new-session: the caller starts one, and so its kill reaches the namespace's init.
        line = [*rules.join, program, "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
        line += ["--share-net"] if rules.net or rules.join else []
        line += ["--bind" if rules.inside(Path("/")) else "--ro-bind", "/", "/"]
        line += ["--dev", "/dev", "--proc", "/proc"]
        line += _mounts(rules)
        if machine := MACHINES.get(os.uname().machine):
            line += ["--seccomp", holding(socket_filter(*machine))]
        yield [*line, "--chdir", str(rules.cwd), "--", *argv], fds


def _mounts(rules: Rules) -> list[str]:
    sealed = _outermost(rules.readonly)
    # A mount point cannot be renamed.
    pinned = [f for f in _real(rules.pinned()) if not any(map(f.is_relative_to, sealed))]
    kinds = dict.fromkeys(_real(rules.shown), "--ro-bind")
    kinds |= dict.fromkeys({*rules.writable, *pinned} - {Path("/")}, "--bind")
    kinds |= dict.fromkeys(sealed, "--ro-bind")
    kinds |= {path: "--tmpfs" for path in rules.closed if path not in rules.writable}

    def above(path: Path) -> str:
        return next((kinds[folder] for folder in path.parents if folder in kinds), "")

    line: list[str] = []
    emptied: list[Path] = []
    for path, kind in sorted(kinds.items()):  # a folder comes before what it holds
        if kind != "--tmpfs":
            line += [kind, str(path), str(path)]
        elif above(path) != "--tmpfs":
            line += [kind, str(path)]
            emptied.append(path)
    for link in rules.links:
        if above(link) == "--tmpfs":
            line += ["--symlink", os.readlink(link), str(link)]
    for path in _outermost([*rules.hidden, *rules.stand_ins]):
        if path not in kinds and above(path) == "--tmpfs" and not path.is_dir():
            continue  # it is out of sight already
        if not path.is_dir():
            # Dotenv libraries pass over a device, and it cannot be opened on this mount.
            line += ["--ro-bind", str(rules.stand_ins.get(path, os.devnull)), str(path)]
        elif above(path) != "--tmpfs" or any(each.is_relative_to(path) for each in kinds):
            line += ["--tmpfs", str(path), "--remount-ro", str(path)]
    for path in emptied:
        if not any(map(path.is_relative_to, rules.hidden)):
            line += ["--remount-ro", str(path)]
    return line


def _real(paths: Sequence[Path]) -> list[Path]:
    """Only what exists is mounted on: bubblewrap would make the rest, in the real folder."""
    return [p for p in paths if os.path.exists(p) and os.path.realpath(p) == str(p)]


def _outermost(paths: Sequence[Path]) -> list[Path]:
    real = set(_real(paths))
    return sorted(path for path in real if real.isdisjoint(path.parents))


def socket_filter(arch: int, socket: int, socketpair: int) -> bytes:
    """Classic BPF that refuses each way to a Unix socket, which a read-only mount leaves open."""
    load, mask, if_equal, if_at_least, give = 0x20, 0x54, 0x15, 0x35, 0x06
    af_unix, af_vsock, stream, seqpacket = 1, 40, 1, 5
    # Each step is: its label, operation and operand, and where to go if true and if false.
    steps = [
        ("", load, 4, "", ""),  # seccomp_data.arch
        ("", if_equal, arch, "", "refuse"),
        ("", load, 0, "", ""),  # .nr
        ("", if_at_least, 0x40000000, "refuse", ""),  # the x32 calls
        ("", if_equal, IO_URING_SETUP, "refuse", ""),  # a ring can open sockets unseen
        ("", if_equal, socketpair, "pair", ""),
        ("", if_equal, socket, "", "allow"),
        ("", load, 16, "", ""),  # .args[0], the family
        ("", if_equal, af_vsock, "refuse", ""),  # it leads to a virtual machine's host
        ("", if_equal, af_unix, "refuse", "allow"),
        ("pair", load, 24, "", ""),  # .args[1], the type: a datagram pair can send to any path
        ("", mask, 0xF, "", ""),
        ("", if_equal, stream, "allow", ""),
        ("", if_equal, seqpacket, "allow", "refuse"),
        ("allow", give, 0x7FFF0000, "", ""),
        ("refuse", give, 0x00050000 | errno.EPERM, "", ""),
    ]
    labels = [step[0] for step in steps]
    return b"".join(
        struct.pack("HBBI", code, *(labels.index(to) - at - 1 if to else 0 for to in jumps), value)
        for at, (_, code, value, *jumps) in enumerate(steps)
    )
