"""Random real commands on random trees, in each sandbox: undo loses nothing that it did not name.

The cases are seeded. UNDO_CASES=0-2000 runs two thousand in place of the quick set.
"""

import os
import random
import shlex
import shutil
import subprocess
import tempfile
from functools import cache

import pytest
from trees import GIT_ENV, git, picture, sh

from tyke.core.cancel import CancelToken
from tyke.core.events import RunIO
from tyke.safety.sandbox import Shell, probe
from tyke.safety.undo import UndoHistory, UndoStep, contents, snapshot
from tyke.safety.workspace import Workspace

FIRST, LAST = map(int, os.environ.get("UNDO_CASES", "0-20").split("-"))
RARE = [1569]  # moves a file to the name of a dependency folder
LARGE = 3000  # bytes: the limits are scaled down, so that a case is cheap
NAMES = ["a.txt", "b c.txt", "big.log", "é.jpg", "-n", "old.log"]
FOLDERS = [".", ".", "d", "d/e", "lib", "node_modules"]
# In these, {f} is a file that was there at first, {d} a folder, {p} either, and {new} any name.
COMMANDS = [
    "rm -rf {p}",
    "rm -f {d}/*",
    "find . -delete",
    "find {d} -name '*.log' -delete",
    "mv {p} {new}",
    "mv {f} {d}",
    "cp -r {p} {new}",
    "gzip {f}",
    "gzip -c {f} >{new} && : >{f}",
    "split -b 2000 {f} part && rm {f}",
    "tar czf all.tgz {d} && rm -rf {d}/*",
    "sed -i s/1/one/ {f}",
    "seq 900 >>{f}",
    "truncate -s 10 {f}",
    "chmod -R go-rwx {p}",
    "ln -sf {f} {new}",
    "ln {f} {new}",
    "rm {f}; mkdir {f}; echo x >{f}/x",
]
GIT_COMMANDS = [
    "git reset --hard HEAD~",
    "git clean -ffdx",
    "git add -A",
    "git add -A; git commit -m run",
    "git commit --amend -m amended",
    "git stash -u",
    "git stash clear",
    "git checkout -f side",
    "git branch -D side",
    "git branch -D side; git reflog expire --expire=now --all; git gc --prune=now",
    "git status",
    "git init -q new; git -C new commit --allow-empty -m new",
    "rm -rf .git",
    "rm -rf .git/objects",
]


@pytest.fixture(scope="module")
def repositories(tmp_path_factory):
    """Two to copy, each with two branches and a stash: one of loose objects, and one packed."""
    folder = tmp_path_factory.mktemp("repositories")
    sh(
        folder,
        """git init -q --template= -b main loose; cd loose
        echo '*.log' >.gitignore; seq 5 >a.txt; seq 3000 >kept; git add -A; git commit -qm one
        git checkout -qb side; seq 6 >a.txt; git commit -qam side; git checkout -q main
        seq 7 >a.txt; git commit -qam two; seq 8 >a.txt; git stash -q
        cp -r . ../packed; git -C ../packed gc -q""",
    )
    return [folder / "loose", folder / "packed"]


def grow(case, root, repositories):
    """Fill `root`, which may be a repository or a linked work tree. Returns git's work trees."""
    kind, trees = case.choice(["plain", "repository", "repository", "linked"]), []
    if kind != "plain":
        main = root if kind == "repository" else root.with_name("main")
        shutil.copytree(case.choice(repositories), main)
        if kind == "linked":
            git(main, "worktree", "add", "-q", root)
        trees.append(root)
    if case.random() < 0.4:
        trees.append(shutil.copytree(case.choice(repositories), root / "lib"))
    for _ in range(case.randint(2, 9)):
        path = root / case.choice(FOLDERS) / case.choice(NAMES)
        path.parent.mkdir(parents=True, exist_ok=True)
        if os.path.lexists(path):
            path.unlink()
        if case.random() < 0.15:
            path.symlink_to(case.choice(["a.txt", "d", "nowhere"]))
        else:
            size = case.choice([0, 40, 40, LARGE * 2, LARGE * 3]) // 2
            path.write_text(case.randbytes(size).hex())
            path.chmod(case.choice([0o644, 0o600, 0o755]))
    return trees


def command(case, root, trees, first):
    if trees and case.random() < 0.45:
        where = shlex.quote(os.path.relpath(case.choice(trees), root))
        return f"cd {where} && {{ {case.choice(GIT_COMMANDS)}; }}"
    names = [key.removeprefix("ws/") for key in first if key[:3] == "ws/" and ".git" not in key]
    files = [name for name in names if first[f"ws/{name}"][0][0] != "d"]
    folders = [name for name in names if name not in files] or ["."]
    new = f"{case.choice(FOLDERS[:4])}/{case.choice([*NAMES, 'd', 'z'])}"
    picks = {
        "f": case.choice(files),
        "d": case.choice(folders),
        "p": case.choice(names),
        "new": new,
    }
    quoted = {key: shlex.quote(f"./{name}") for key, name in picks.items()}
    return case.choice(COMMANDS).format(**quoted)


@cache
def probed(name):
    return probe()


class Index(bytes):
    """Git rewrites an index at will, so two are equal if they stage the same."""

    __hash__ = bytes.__hash__

    def __eq__(self, other):
        return isinstance(other, Index) and (self[:] == other[:] or self.staged() == other.staged())

    def staged(self):
        with tempfile.TemporaryDirectory() as folder:
            git(folder, "init", "-q", "--template=")
            with open(f"{folder}/.git/index", "wb") as file:
                file.write(self)
            return git(folder, "ls-files", "-s")


def view(top):
    return {
        key: (mode, Index(content) if key.endswith("/index") else content)
        for key, (mode, content) in picture(top).items()
    }


def fsck(trees):
    done = (
        subprocess.run(["git", "fsck"], cwd=tree, env=os.environ | GIT_ENV, capture_output=True)
        for tree in trees
    )
    return [(each.returncode, each.stdout, each.stderr) for each in done]


def under(key, names):
    return any(f"{key}/".startswith(f"ws/{name}/") for name in names)


@pytest.mark.parametrize("seed", sorted({*range(FIRST, LAST), *RARE}))
def test_undo_loses_nothing_unannounced(tmp_path, monkeypatch, repositories, seed):
    case, top = random.Random(seed), tmp_path.resolve() / "top"
    sandbox = "bubblewrap" if seed % 5 else "sandlock"  # which takes several times as long
    monkeypatch.setenv("TYKE_SANDBOX", sandbox)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(top))
    for name, value in GIT_ENV.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(contents, "SMALL_FILE", LARGE)
    monkeypatch.setattr(contents, "SMALLEST_LINKED", LARGE)
    monkeypatch.setattr(snapshot, "MOST_LARGE_BYTES", case.choice([10**9, 10**9, LARGE * 4]))
    trees = grow(case, root := top / "ws", repositories)
    shell = Shell(Workspace(root), sandbox=False)
    shell.sandbox = probed(sandbox)
    if not shell.confined:
        pytest.skip(f"{sandbox} cannot start here")
    first = view(top)
    step, named, events = UndoStep(Workspace(root), "random"), set(), []
    for _ in range(case.randint(1, 3)):
        print(line := command(case, root, trees, first))
        named |= step.before(None, RunIO(events.append)).keys()
        shell.run(["bash", "-c", line], len, CancelToken(), timeout=120, git=True)
        step.after()
    step.close()
    shell.close()
    named |= {"node_modules"} if any("node_modules" in event.text for event in events) else set()
    last, history = view(top), UndoHistory(root)
    if trees and case.random() < 0.25 and commit_by_the_user(tree := case.choice(trees)):
        mine, healthy = git(tree, "rev-parse", "HEAD").strip(), fsck([tree])[0][0]
        print(history.undo())
        assert mine in git(tree, "rev-list", "--all")
        assert fsck([tree])[0][0] <= healthy
        return
    print(report := history.undo(), step.irreversible)
    now = view(top)
    # Undo does not look into dependency folders, so it cannot know what a command did in one.
    seen = [key for key in first.keys() | now.keys() if not under(key, {"node_modules"} & named)]
    if step.irreversible:
        lost = {key for key in first if now.get(key) != first[key]}
        held = {f"{key}/" for key, why in report.left.items() if "only copy" in why}
        assert not [k for k in lost if not under(k, named | report.left.keys()) and not held]
        # Whatever file is gone for good, all that the run wrote is still there.
        kept = {content for _, content in now.values()}
        gone = [k for k in seen if k in lost and first[k][0][0] == "-" and k not in last]
        if any(first[key][1] not in kept for key in gone):
            written = [k for k in last if last[k] != first.get(k) and last[k][0][0] == "-"]
            assert not [k for k in written if ".git" not in k and last[k][1] not in kept | {b""}]
    else:
        assert {key: now.get(key) for key in seen} == {key: first.get(key) for key in seen}
        assert fsck(trees) == [(0, b"", b"")] * len(trees)  # as it was: nothing missing or dangling
        assert not (report and report.left)
        print(redone := history.redo())
        # If a dependency folder cannot be put back, redo keeps what may be its only copy.
        spared = {
            "node_modules",
            *(redone.left if redone and "node_modules" in redone.left else ()),
        }
        assert {k: v for k, v in view(top).items() if not under(k, spared)} == {
            k: v for k, v in last.items() if not under(k, spared)
        }


def commit_by_the_user(tree):
    if not os.path.exists(tree / ".git"):
        return False
    script = "export GIT_DIR=.git; git log -1 && git commit --allow-empty -m mine"
    return not subprocess.run(["bash", "-c", script], cwd=tree, capture_output=True).returncode
