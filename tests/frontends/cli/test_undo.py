"""`tyke undo` and `tyke redo`, after real runs of the installed command."""

import time

from scripted import call
from trees import picture, run, sh


def test_a_run_of_file_tools_and_shell_is_shown_undone_and_redone(tyke, ws, server):
    sh(ws, "echo old | tee a.txt b.txt; mkdir empty node_modules")
    first = picture(ws)
    server.script(
        call("edit_file", path="a.txt", old_text="old", new_text="new"),
        call("write_file", path="deep/er/c.txt", content="c"),
        call("bash", command="rm b.txt; rmdir empty; ln -s a.txt link"),
        "Done.",
    )
    ran = tyke("-y", "tidy this up")
    assert ran.returncode == 0
    assert "node_modules" in ran.stderr
    last = picture(ws)
    assert "7 changed  tidy this up" in tyke("undo", "--list").stdout
    assert "-old\n+new\n" in tyke("undo", "--diff").stdout
    assert picture(ws) == last

    undone = tyke("undo", "--cwd", ws, cwd=ws.parent)
    assert (undone.returncode, picture(ws)) == (0, first)
    assert "restored b.txt" in undone.stdout
    assert "node_modules" in undone.stdout
    assert (tyke("redo").returncode, picture(ws)) == (0, last)


def test_a_run_that_only_reads_takes_no_snapshot(tyke, ws, server, tmp_path):
    (ws / "a.txt").write_text("a")
    server.script([call("read_file", path="a.txt"), call("list_files")], "Read.")
    assert tyke("-y", "look around").returncode == 0
    assert not (tmp_path / "tyke/undo").exists()


def test_a_run_killed_in_mid_command_is_undone(tyke, ws, server):
    (ws / "a.txt").write_text("a")
    first = picture(ws)
    server.script(call("bash", command="mv a.txt b.txt; sleep 20"), "Done.")
    with tyke.start("-y", "--no-stdin", "move it") as process:
        while not (ws / "b.txt").exists():
            assert process.poll() is None
            time.sleep(0.05)
        refused = tyke("undo")
        process.kill()
    assert (refused.returncode, "still running" in refused.stderr) == (1, True)
    time.sleep(0.1)
    sh(ws, "echo mine | tee x y")
    assert tyke("undo").returncode == 0
    sh(ws, "rm x y")
    assert picture(ws) == first


def test_nothing_to_do_and_a_wrong_folder_are_said_plainly(tyke):
    for command in ("undo", "redo"):
        result = tyke(command)
        assert (result.returncode, f"Nothing to {command}" in result.stderr) == (1, True)
        assert tyke(command, "--cwd", "missing").returncode == 2
    listed = tyke("undo", "--list")
    assert (listed.returncode, listed.stdout) == (0, "")


def test_names_and_contents_cannot_move_the_cursor(tyke, ws):
    run(ws, r"echo $'\e[2J' >$'\e[1Aname\xff'", label="\x1b[2K")
    for flags in (["--list"], ["--diff"], []):
        shown = tyke("undo", *flags).stdout
        assert "\\x1b[" in shown
        assert "\x1b" not in shown


def test_deleting_everything_under_yes_is_undone_with_the_commits(tyke, ws, server):
    sh(ws, "git init -q; echo 1 >a; git add a; git commit -qm one; truncate -s 40M video")
    first = picture(ws)
    server.script(call("bash", command="find . -delete"), "Done.")
    assert "takes it back" in tyke("-y", "start afresh").stderr
    assert not (ws / ".git/HEAD").exists()
    assert "restored .git\n" in tyke("undo").stdout
    assert picture(ws) == first


def test_the_summary_shows_renames_and_leaves_out_what_came_and_went(tyke, ws, server):
    sh(ws, "mkdir d; seq 9 | tee a d/x")
    server.script(
        call("write_file", path="scratch", content="x"),
        call("move_file", path="a", to="b"),
        call("bash", command="rm scratch; mv d e"),
        "Done.",
    )
    assert "Changed: a -> b, d -> e (" in tyke("-y", "tidy up").stderr
    server.script(call("bash", command="touch t"), call("bash", command="rm t"), "Done.")
    assert "takes it back" not in tyke("-y", "try it").stderr
    assert tyke("undo", "--diff").stdout == "renamed a -> b\nrenamed d -> e\n"


def test_with_no_log_no_word_of_the_prompt_is_stored(tyke, ws, server, tmp_path):
    server.script(call("write_file", path="a", content="a"), call("bash", command="touch b"), "Ok.")
    assert tyke("-y", "--no-log", "about my xylophone").returncode == 0
    stored = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert tmp_path / "tyke/undo/store.db" in stored
    assert not [path for path in stored if b"xylophone" in path.read_bytes()]
    assert tyke("undo").stdout.startswith("Undid: a run that was not logged")
