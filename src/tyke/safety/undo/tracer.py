"""Tells which paths a job is about to change, through seccomp's user notification on Linux.

Only so can a job's writes be told from those of a person who edits beside it. It is no barrier:
every call goes on as it was made. See seccomp_unotify(2).
"""

import ctypes
import errno
import os
import select
import struct
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from stat import S_IWUSR
from typing import NamedTuple


class Syscall(NamedTuple):
    numbers: tuple[int | None, int | None]  # on each of MACHINES
    targets: tuple[tuple[int | None, int | None], ...]  # the arguments with a folder and a path
    flags: int | None = None  # the argument that says whether an open may write
    moves: bool = False


PLAIN, AT = (None, 0), (0, 1)
SYSCALLS = {
    "open": Syscall((2, None), (PLAIN,), flags=1),
    "openat": Syscall((257, 56), (AT,), flags=2),
    "openat2": Syscall((437, 437), (AT,)),
    "creat": Syscall((85, None), (PLAIN,)),
    "truncate": Syscall((76, 45), (PLAIN,)),
    "rename": Syscall((82, None), (PLAIN, (None, 1)), moves=True),
    "renameat": Syscall((264, 38), (AT, (2, 3)), moves=True),
    "renameat2": Syscall((316, 276), (AT, (2, 3)), moves=True),
    "mkdir": Syscall((83, None), (PLAIN,)),
    "mkdirat": Syscall((258, 34), (AT,)),
    "rmdir": Syscall((84, None), (PLAIN,)),
    "unlink": Syscall((87, None), (PLAIN,)),
    "unlinkat": Syscall((263, 35), (AT,)),
    "link": Syscall((86, None), ((None, 1),)),
    "linkat": Syscall((265, 37), ((2, 3),)),
    "symlink": Syscall((88, None), ((None, 1),)),
    "symlinkat": Syscall((266, 36), ((1, 2),)),
    "chmod": Syscall((90, None), (PLAIN,)),
    "fchmod": Syscall((91, 52), ((0, None),)),
    "fchmodat": Syscall((268, 53), (AT,)),
    "fchmodat2": Syscall((452, 452), (AT,)),
}
# By machine: its AUDIT_ARCH value, and the number of seccomp itself.
MACHINES = {"x86_64": (0xC000003E, 317), "aarch64": (0xC00000B7, 277)}
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
AT_FDCWD, PATH_MAX, PR_SET_NO_NEW_PRIVS = -100, 4096, 38
# linux/seccomp.h
SET_MODE_FILTER, NEW_LISTENER, WAIT_KILLABLE_RECV, CONTINUE = 1, 8, 32, 1
RECEIVE, SEND = 0xC0502100, 0xC0182101
NOTIFICATION, RESPONSE = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")

# Gets a path, and whether all that it holds goes with it. Says whether the call may go on.
OnTouch = Callable[[str, bool], bool]


class Tracer:
    def __init__(self, listener: int, calls: dict[int, Syscall]) -> None:
        self._listener, self._calls = listener, calls
        self._poll = select.poll()
        self._poll.register(listener, select.POLLIN)
        self._namespaces: set[str] = set()  # the sandbox's, which tell its processes from others

    def serve(self, on_touch: OnTouch, seconds: float) -> bool:
        """Answer the next call, if one comes in time. False once nothing is traced any more."""
        import fcntl

        events = self._poll.poll(seconds * 1000)
        if events and not events[0][1] & select.POLLIN:
            return False
        with suppress(OSError):  # the caller was killed meanwhile
            if events:
                received = fcntl.ioctl(self._listener, RECEIVE, bytes(NOTIFICATION.size))
                id, pid, _, number, _, _, *args = NOTIFICATION.unpack(received)
                call = self._calls[number]
                if all(on_touch(path, call.moves) for path in self._paths(pid, call, args)):
                    response = RESPONSE.pack(id, 0, 0, CONTINUE)
                else:
                    response = RESPONSE.pack(id, 0, -errno.ENOSPC, 0)
                fcntl.ioctl(self._listener, SEND, response)
        return True

    def open_files(self) -> set[str]:
        """What the job holds open for writing, and so can change with no further call."""
        found = set()
        for pid in filter(str.isdecimal, os.listdir("/proc")):
            with suppress(OSError):
                if os.readlink(f"/proc/{pid}/ns/pid") not in self._namespaces:
                    continue
                for link in Path(f"/proc/{pid}/fd").iterdir():
                    with suppress(OSError):
                        if link.lstat().st_mode & S_IWUSR:
                            found.add(os.readlink(link))
        return found

    def close(self) -> None:
        os.close(self._listener)

    def _paths(self, pid: int, call: Syscall, args: list[int]) -> set[str]:
        found: set[str] = set()
        with suppress(OSError, OverflowError, struct.error):  # the call itself will fail
            namespace = os.readlink(f"/proc/{pid}/ns/pid")
            if namespace == os.readlink("/proc/self/ns/pid"):
                return found  # tyke's own thread, or the sandbox being set up
            self._namespaces.add(namespace)
            if call is SYSCALLS["openat2"]:  # its flags are in memory, where no filter can look
                (flags,) = struct.unpack("Q", _read(pid, args[2], 8))
                if not flags & WRITING:
                    return found
            for folder, name in call.targets:
                fd = AT_FDCWD if folder is None else ctypes.c_int(args[folder]).value
                path = "" if name is None else _text(pid, args[name])
                if not os.path.isabs(path):
                    start = "cwd" if fd == AT_FDCWD else f"fd/{fd}"
                    path = os.path.join(os.readlink(f"/proc/{pid}/{start}"), path)
                if not path.startswith(("/dev/std", "/dev/fd/", "/proc/")):  # ours are not its
                    above, last = os.path.split(path.rstrip("/"))
                    found |= {os.path.join(os.path.realpath(above), last), os.path.realpath(path)}
        return found


def trace_this_thread() -> Tracer | None:
    """Trace this thread, for good, and all that it starts. Another thread must `serve` at once."""
    if sys.platform != "linux" or (machine := os.uname().machine) not in MACHINES:
        return None
    if struct.calcsize("P") != 8:  # a 32-bit system on a 64-bit kernel
        return None
    (arch, seccomp), column = MACHINES[machine], list(MACHINES).index(machine)
    calls = {n: call for call in SYSCALLS.values() if (n := call.numbers[column]) is not None}
    code = _filter(arch, calls)
    program = ctypes.create_string_buffer(code, len(code))
    header = struct.pack("HP", len(code) // 8, ctypes.addressof(program))
    libc, long = ctypes.CDLL(None), ctypes.c_long
    libc.prctl(PR_SET_NO_NEW_PRIVS, long(1), long(0), long(0), long(0))
    # Before Linux 5.19, a signal would interrupt a call that waits for its snapshot.
    flags = NEW_LISTENER | WAIT_KILLABLE_RECV
    listener = libc.syscall(long(seccomp), long(SET_MODE_FILTER), long(flags), header)
    return Tracer(listener, calls) if listener >= 0 else None


def _filter(arch: int, calls: dict[int, Syscall]) -> bytes:
    """Classic BPF over seccomp_data. Each step is an operation, two jumps and an operand."""
    load, if_equal, if_any_bit = 0x20, 0x15, 0x45
    allow, notify = (0x06, 0, 0, 0x7FFF0000), (0x06, 0, 0, 0x7FC00000)
    steps = [(load, 0, 0, 4), (if_equal, 1, 0, arch), allow, (load, 0, 0, 0)]
    for number, call in calls.items():
        body = [notify]
        if call.flags is not None:
            body = [(load, 0, 0, 16 + 8 * call.flags), (if_any_bit, 0, 1, WRITING), notify, allow]
        steps += [(if_equal, 0, len(body), number), *body]
    return b"".join(struct.pack("HBBI", *step) for step in (*steps, allow))


def _text(pid: int, address: int) -> str:
    return os.fsdecode(_read(pid, address, PATH_MAX).partition(b"\0")[0])


def _read(pid: int, address: int, size: int) -> bytes:
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), size, address)
