"""Undo brings back a repository's commits, branches, index and stashes, but for later work."""

import shutil
import signal

import pytest
from trees import call, forked, git, picture, run, sh

from tyke.core.events import RunIO
from tyke.safety.undo import UndoHistory, UndoStep, contents, reftable
from tyke.safety.workspace import Workspace


@pytest.fixture(scope="module", params=["files", "reftable"])
def template(tmp_path_factory, request):
    folder = tmp_path_factory.mktemp("template")
    sh(folder, f"GIT_DEFAULT_REF_FORMAT={request.param} git init -q --template= -b main")
    if request.param == "reftable" and not (folder / ".git/reftable").exists():
        pytest.skip("needs git 2.45 or later")
    sh(
        folder,
        """echo 1 >a; git add a; git commit -qm one
        git checkout -qb side; echo side >a; git commit -qam side; git checkout -q main
        echo 2 >a; git commit -qam two; echo stashed >a; git stash -q""",
    )
    return folder


@pytest.fixture
def repo(ws, template):
    return shutil.copytree(template, ws, dirs_exist_ok=True)


def subjects(root, *which):
    git(root, "fsck", "--no-dangling")
    return git(root, "log", "--format=%s", *which).split()


@pytest.mark.parametrize(
    "script",
    [
        "find . -delete",
        "rm -rf .git",
        "git reset -q --hard HEAD~; git branch -qD side; git stash clear; git gc -q --prune=now",
        "git checkout -qb new; echo 3 >a; git commit -qam three",
        "mv .git old.git; git init -q",
        "git clone -q . copy; git worktree add -q tree",
    ],
)
def test_a_repository_comes_back_byte_for_byte_and_redo_reverses_that(repo, script):
    first = picture(repo)
    assert ".git" in run(repo, script)
    last, report = picture(repo), UndoHistory(repo).undo()
    assert (picture(repo), report.left) == (first, {})
    assert not [path for path in report.restored if ".git/" in path]
    UndoHistory(repo).redo()
    assert picture(repo) == last


@pytest.mark.parametrize("first", ["true", "git pack-refs --all"])
def test_the_diff_and_the_report_say_how_branches_moved(repo, first):
    sh(repo, first)
    old = git(repo, "rev-parse", "HEAD")[:7]
    run(repo, "echo 3 >a; git commit -qam three")
    new = git(repo, "rev-parse", "HEAD")[:7]
    assert UndoHistory(repo).diff().endswith(f"+3\n.git: main {old} -> {new}, the index\n")
    assert f"In .git: main {new} -> {old}, the index." in str(UndoHistory(repo).undo())


@pytest.mark.parametrize("hash", ["sha1", "sha256"])
def test_reftables_of_many_blocks_are_read_as_git_reads_them(ws, hash):
    sh(ws, f"GIT_DEFAULT_REF_FORMAT=reftable git init -q -b main --object-format={hash}")
    if not (ws / ".git/reftable").exists():
        pytest.skip("needs git 2.45 or later")
    sh(
        ws,
        """git commit -q --allow-empty -m one; git tag -am tag v1
        seq 900 | sed 's|.*|create refs/heads/a-rather-long-name-&/é HEAD|' | git update-ref --stdin
        git branch -qD a-rather-long-name-7/é""",
    )
    stack = (ws / ".git/reftable/tables.list").read_text().split()
    found = reftable.refs((ws / ".git/reftable" / name).read_bytes() for name in stack)
    shown = git(ws, "for-each-ref", "--format=%(refname) %(objectname)").splitlines()
    assert found == {"HEAD": "ref: refs/heads/main", **dict(map(str.split, shown))}


@pytest.mark.parametrize("version", "234")
def test_git_status_is_no_change_and_stands_in_no_undos_way(repo, version):
    sh(
        repo,
        f"mkdir d; echo | tee d/x d/y; git add -N d; git update-index --index-version {version}",
    )
    assert run(repo, "touch -d 2020-01-01 a; git status -s") == ()
    run(repo, "echo 3 >a; git commit -qam three")
    index = (repo / ".git/index").read_bytes()
    sh(repo, "touch -d 2021-01-01 a; git status -s")
    assert (repo / ".git/index").read_bytes() != index
    assert UndoHistory(repo).undo().left == {}
    assert subjects(repo) == ["two", "one"]


@pytest.mark.parametrize(
    "script",
    [
        "echo 3 >a; git commit -qam run",
        "echo 3 >a; git add a",
        "git checkout -qb new",
        "git reset -q --hard HEAD~",
        "git gc -q",
        "rm -rf .git; git init -q",
    ],
)
def test_a_later_commit_of_the_users_is_never_thrown_away(repo, script):
    run(repo, script)
    sh(repo, "echo mine >mine; git add mine; git commit -qm mine")
    mine = picture(repo / ".git")
    assert "git was used there since" in UndoHistory(repo).undo().left[".git"]
    assert picture(repo / ".git") == mine


def test_a_later_branch_keeps_the_commit_that_undo_takes_off_another(repo):
    run(repo, "echo 3 >a; git commit -qam run")
    sh(repo, "git branch mine")
    left = UndoHistory(repo).undo().left
    assert subjects(repo, "mine")[0] == "run"
    if (repo / ".git/reftable").exists():  # both branches are in the same files
        assert ([*left], subjects(repo)[0]) == ([".git"], "run")
    else:
        assert (left, subjects(repo)) == ({}, ["two", "one"])


def test_a_deleted_branch_comes_back_after_git_has_dropped_its_commits(repo):
    run(repo, "git branch -qD side")
    if not (repo / ".git/reftable").exists():  # where that rewrites the branches too
        sh(repo, "git reflog expire --expire=now HEAD; git prune")
    assert UndoHistory(repo).undo().left == {}
    assert subjects(repo, "side") == ["side", "one"]


def test_a_commit_between_two_calls_is_the_users(repo):
    step = UndoStep(Workspace(repo), "two calls")
    call(step, repo, "echo 3 >a; git commit -qam first")
    sh(repo, "git commit -q --allow-empty -m mine")
    call(step, repo, "rm -rf .git")
    step.close()
    assert "someone else" in str(UndoHistory(repo).undo())
    assert subjects(repo) == ["mine", "first", "two", "one"]


def test_a_commit_during_a_command_that_could_not_write_to_git_is_the_users(repo):
    step = UndoStep(Workspace(repo), "tests")
    step.before(None, RunIO())
    sh(repo, "echo >log; git commit -q --allow-empty -m mine")
    assert step.after(git=False) == ("log",)
    step.close()
    UndoHistory(repo).undo()
    assert subjects(repo)[0] == "mine"


def test_a_commit_after_a_run_was_killed_stays(repo):
    assert forked(lambda: run(repo, "echo >b; sleep 0.05; kill -9 $PPID")) == -signal.SIGKILL
    sh(repo, "sleep 0.05; git commit -q --allow-empty -m mine")
    assert UndoHistory(repo).undo().restored == ("b",)
    assert subjects(repo)[0] == "mine"


@pytest.mark.parametrize("make", ["git worktree add -q ../tree", "mkdir tree"])
def test_a_repository_outside_the_workspace_is_covered(repo, make):
    sh(repo, make)
    root = (repo.parent if "worktree" in make else repo) / "tree"
    first = picture(repo), picture(root)
    run(root, "echo b >b; git add b; git commit -qm run; git branch -qD side; git stash clear")
    UndoHistory(root).undo()
    assert (picture(repo), picture(root)) == first


def test_a_commit_made_meanwhile_in_another_work_tree_stays(repo):
    sh(repo, "git worktree add -q ../tree")
    tree = repo.parent / "tree"
    script = "echo >b; git commit -q --allow-empty -m run"
    run(tree, f"{script}; cd {repo}; echo 3 >a; git commit -qam mine")
    assert UndoHistory(tree).undo().left == {}
    assert subjects(repo)[0] == "mine"
    assert subjects(tree)[0] == ("run" if (repo / ".git/reftable").exists() else "two")
    assert git(repo, "status", "-s") == ""


def test_gc_in_one_work_tree_is_not_taken_for_work_in_another(repo):
    sh(repo, "git worktree add -q ../tree")
    first = picture(repo)
    run(repo.parent / "tree", "git reflog expire --expire=now --all; git gc -q --prune=now")
    UndoHistory(repo.parent / "tree").undo()
    assert picture(repo) == first


def test_the_lock_of_a_git_that_was_running_does_not_come_back(repo):
    (repo / ".git/index.lock").touch()
    assert run(repo, "rm .git/index.lock") == ()


def test_a_large_pack_is_kept_by_a_hard_link_and_no_other_file_is(repo, tmp_path, monkeypatch):
    monkeypatch.setattr(contents, "SMALLEST_LINKED", 1_000_000)
    sh(repo, "head -c 1100000 /dev/urandom >big; git add big; git commit -qm big; git gc -q")
    run(repo, "true")
    (pack,) = repo.glob(".git/objects/pack/*.pack")
    assert (pack.stat().st_nlink, (repo / "big").stat().st_nlink) == (2, 1)
    run(repo, "echo >>big; rm -rf .git")
    UndoHistory(repo).undo()
    assert (subjects(repo)[0], git(repo, "status", "-s")) == ("big", "")


def test_no_program_of_a_repositorys_is_run(repo, tmp_path):
    sh(
        repo,
        f"""mkdir .git/hooks; echo '#!/bin/sh
        touch {tmp_path}/ran' >.git/hooks/reference-transaction; chmod +x .git/hooks/*
        echo '* filter=x' >.gitattributes
        for key in core.fsmonitor filter.x.clean filter.x.smudge diff.external; do
            git config $key {repo}/.git/hooks/reference-transaction; done""",
    )
    run(repo, "rm -f a .git/refs/heads/side .git/info/exclude .git/ORIG_HEAD")
    history = UndoHistory(repo)
    assert history.diff() and history.undo() and history.redo()
    assert not (tmp_path / "ran").exists()
    sh(repo, "git branch proof")
    assert (tmp_path / "ran").exists()
