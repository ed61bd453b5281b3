"""The script that runs one command under sandlock. It imports nothing of tyke's.

Landlock only adds rights, so it cannot keep a path read-only inside the writable workspace. The
calls that change files are therefore stopped and judged here first.
"""

import ctypes
import errno
import json
import os
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

AT_FDCWD, AT_SYMLINK_NOFOLLOW = -100, 0x100
PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/shm")
OUTPUT = "/dev/././null"  # sandlock would buffer all output: opening this gives our stdout instead

# By kind of change: the calls, and which arguments hold each folder descriptor and path.
PLAIN, AT, FD = (None, 0), (0, 1), (0, None)
CALLS: dict[str, dict[str, list[tuple[int | None, int | None]]]] = {
    "content": {"open": [PLAIN], "openat": [AT], "creat": [PLAIN], "truncate": [PLAIN]},
    "unjudged": {"openat2": []},
    "name": {
        **{name: [PLAIN] for name in ("unlink", "rmdir", "mkdir", "mknod")},
        **{name: [AT] for name in ("unlinkat", "mkdirat", "mknodat")},
        **{name: [PLAIN, (None, 1)] for name in ("rename", "link")},
        **{name: [AT, (2, 3)] for name in ("renameat", "renameat2", "linkat")},
        "symlink": [(None, 1)],
        "symlinkat": [(1, 2)],
    },
    "metadata": {  # Landlock does not cover these at all
        **{name: [PLAIN] for name in ("chmod", "chown", "lchown", "utime", "utimes")},
        **{name: [AT] for name in ("fchmodat", "fchmodat2", "fchownat", "utimensat")},
        **{name: [FD] for name in ("fchmod", "fchown")},
    },
}
X86_ONLY = (
    "open creat unlink rmdir mkdir mknod rename link symlink chmod chown lchown utime utimes"
).split()
OPEN_FLAGS = {"open": 1, "openat": 2}
LINK_FLAGS = {"fchmodat2": 3, "fchownat": 4, "utimensat": 3}


def refusal(orders: dict[str, Any], kind: str, name: str, call: Any) -> int:
    """The errno with which a call must fail, or 0."""
    if kind == "unjudged":
        return errno.ENOSYS  # callers fall back to the older call
    if name in OPEN_FLAGS and not call.args[OPEN_FLAGS[name]] & WRITING:
        return 0
    flags = call.args[LINK_FLAGS[name]] if name in LINK_FLAGS else 0
    of_link = name == "lchown" or flags & AT_SYMLINK_NOFOLLOW
    for folder, text in CALLS[kind][name]:
        path = target(
            call, folder, text, follow=name == "linkat" or (kind != "name" and not of_link)
        )
        if name.startswith("mkdir") and os.path.lexists(path):
            return errno.EEXIST
        if under(path, orders["readonly"]) or (kind == "name" and path in orders["pinned"]):
            return errno.EROFS
        if kind == "metadata" and not under(path, [*orders["writable"], *DEVICES, "/proc"]):
            return errno.EROFS
    return 0


def opened_for(orders: dict[str, Any], name: str, call: Any) -> int | None:
    """A descriptor to answer with: of settings without their logins, or of a folder above home.

    Landlock cannot let a folder be listed without opening all that it holds.
    """
    flags = call.args[OPEN_FLAGS[name]]
    if flags & WRITING or not (orders["copies"] or flags & os.O_DIRECTORY):
        return None
    path = target(call, *CALLS["content"][name][0], follow=True)
    if path in orders["copies"] or path in orders["listable"]:
        with suppress(OSError):
            return os.open(orders["copies"].get(path, path), os.O_RDONLY)
    return None


def target(call: Any, folder: int | None, text: int | None, follow: bool) -> str:
    own = f"/proc/{call.pid}"
    fd = AT_FDCWD if folder is None else ctypes.c_int(call.args[folder]).value
    name = "" if text is None or not call.args[text] else call.read_path(text) or ""
    path = os.path.join(f"{own}/cwd" if fd == AT_FDCWD else f"{own}/fd/{fd}", name).rstrip("/")
    for alias, real in (("/proc/self/", f"{own}/"), ("/dev/fd/", f"{own}/fd/")):
        path = real + path.removeprefix(alias) if path.startswith(alias) else path
    parent, last = os.path.split(path)
    if follow or not name or last in (".", ".."):
        return os.path.realpath(path or "/")
    return os.path.join(os.path.realpath(parent), last)


def under(path: str, folders: list[str]) -> bool:
    return any(f"{path}/".startswith(f"{folder.rstrip('/')}/") for folder in folders)


def confine(orders: dict[str, Any], argv: list[str]) -> int:
    sys.path.append(orders["library"])
    from sandlock import Handler, NotifAction, Sandbox

    started = threading.Event()

    class Judge(Handler):  # type: ignore[misc]
        def __init__(self, kind: str, name: str) -> None:
            self.kind, self.name = kind, name

        def handle(self, call: Any) -> Any:
            if self.name == "openat" and call.read_path(1) == OUTPUT:
                started.set()
                return NotifAction.inject_fd_send(os.dup(1))
            if self.name in OPEN_FLAGS and (fd := opened_for(orders, self.name, call)):
                return NotifAction.inject_fd_send(fd, os.O_CLOEXEC)
            code = refusal(orders, self.kind, self.name, call)
            return NotifAction.errno(code) if code else NotifAction.continue_()

    disks = [str(device) for device in Path("/dev").iterdir() if device.is_block_device()]
    sandbox = Sandbox(
        fs_readable=orders["readable"],
        fs_writable=[*orders["writable"], *filter(os.path.exists, DEVICES)],
        fs_denied=[*orders["hidden"], *disks, "/dev/pts"],
        net_allow=["*:*"] if orders["net"] else [],
        net_allow_bind=["*"] if orders["net"] else [],
    )
    absent = () if os.uname().machine == "x86_64" else X86_ONLY
    known = [(n, Judge(kind, n)) for kind in CALLS for n in CALLS[kind] if n not in absent]
    result = sandbox.run_with_handlers(
        ["/bin/sh", "-c", f'exec "$@" >{OUTPUT} 2>&1', "sh", *argv], known
    )
    there = list(filter(os.path.exists, orders["readable"]))
    if not started.is_set() and there != orders["readable"]:  # a path went as it was granted
        return confine(orders | {"readable": there}, argv)
    os.write(1, result.stderr + (result.error or "").encode())
    killer = result.signal if result.signal > 0 else signal.SIGKILL  # which it does not name
    return int(result.exit_code if result.exit_code >= 0 else 128 + killer)


def finish(code: int) -> NoReturn:
    """End every process of the command. As their reaper, we inherit those that detach."""
    while children := own_children():
        for pid in children:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
    os._exit(code)


def own_children() -> list[int]:
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as file:
            if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(pid))
    return found


def main() -> None:
    with open(int(sys.argv[1]), "rb") as file:  # closed, so that the command does not inherit it
        orders = json.load(file)
    # tyke stops a command by killing this process, and nothing can be done about SIGKILL. So the
    # work is done in a child, outside our group, that hears of our death through a pipe.
    death, life = os.pipe()
    libc = ctypes.CDLL(None)
    libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL)  # go when tyke goes
    if worker := os.fork():
        os._exit(os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1]) & 0xFF)
    os.close(life)
    os.setpgid(0, 0)
    libc.prctl(PR_SET_CHILD_SUBREAPER, 1)
    threading.Thread(target=lambda: os.read(death, 1) or finish(1), daemon=True).start()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, which would be inherited
    finish(confine(orders, sys.argv[2:]))


if __name__ == "__main__":
    main()
