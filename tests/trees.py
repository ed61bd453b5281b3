"""Makes, changes and compares trees of files, for the tests of undo."""

import os
import stat
import subprocess
import traceback

from tyke.core.events import RunIO
from tyke.safety.undo import UndoStep, contents, snapshot
from tyke.safety.workspace import Workspace

GIT_ENV = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "Test"), ("EMAIL", "test@example.com"))
} | {"GIT_CONFIG_PARAMETERS": "'maintenance.auto=false'"}  # it would go on after git has ended


def sh(root, script):
    subprocess.run(["bash", "-ec", script], cwd=root, env=os.environ | GIT_ENV, check=True)


def git(root, *args):
    env = os.environ | GIT_ENV
    return subprocess.check_output(["git", *args], cwd=root, env=env, text=True)


def picture(root):
    """Every path with its mode and its bytes or target."""
    seen = {}
    for folder, folders, files in os.walk(root):
        for path in (os.path.join(folder, name) for name in (".", *folders, *files)):
            mode, content = os.lstat(path).st_mode, None
            if stat.S_ISLNK(mode):
                content = os.readlink(path)
            elif stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    content = file.read()
            seen[os.path.relpath(path, root)] = stat.filemode(mode), content
    return seen


def call(step, root, script, paths=None, events=None):
    step.before(paths, RunIO() if events is None else RunIO(events.append))
    sh(root, script)
    return step.after()


def run(root, script, paths=None, events=None, label="a run"):
    """A run of one call. Returns what it changed."""
    step = UndoStep(Workspace(root), label)
    changed = call(step, root, script, paths, events)
    step.close()
    return changed


def forked(work):
    """The exit code of a process that does `work`; negative for a signal."""
    if not (pid := os.fork()):
        try:
            work()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def only_small_files(monkeypatch):
    """Leave undo no room for a file of over 100 bytes."""
    monkeypatch.setattr(contents, "SMALL_FILE", 100)
    monkeypatch.setattr(snapshot, "MOST_LARGE_BYTES", 0)
