"""The IDE, under Textual's pilot."""

import asyncio
import os
import re
import subprocess
import time
from functools import wraps
from importlib.resources import files

from scripted import call, stall
from textual.widget import Widget

from tyke.agent.session import Session
from tyke.config.options import Options
from tyke.frontends.chat import commands
from tyke.frontends.chat.controller import ChatController
from tyke.frontends.ide.app import Ide
from tyke.frontends.ide.choice import ChoiceDialog


def piloted(test):
    return wraps(test)(lambda **fixtures: asyncio.run(test(**fixtures)))


class Person:
    def __init__(self, ws, mode="auto"):
        session = Session(Options(agent="coder", cwd=ws, mode=mode))
        self.ide = Ide(ChatController(session, commands.run))
        self.editor = self.ide.editor

    async def __aenter__(self):
        self.running = self.ide.run_test(size=(80, 24))
        self.pilot = await self.running.__aenter__()
        self.press = self.pilot.press
        return self

    async def __aexit__(self, *error):
        await self.running.__aexit__(*error)
        self.ide.shut()

    async def until(self, condition):
        end = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < end, self.ide.chat.feed.text
            await asyncio.sleep(0.02)

    async def enter(self, line):
        self.ide.focused.insert(line)
        await self.press("enter")

    async def open(self, name):
        await self.press("ctrl+p")
        self.editor.opener.value = name
        await self.press("enter")

    def tree(self):
        files = self.ide.files
        return "\n".join(files.render_line(y).text.rstrip() for y in range(files.size.height))


def edit(old, new):
    return call("edit_file", path="a.py", old_text=old, new_text=new)


@piloted
async def test_find_edit_undo_and_save_keep_the_file_s_form(ws, server):
    (file := ws / "real.py").write_bytes(b"if a:\r\n\tb = 1\r\n\tB = 2\r\n")
    file.chmod(0o755)
    (ws / "link.py").symlink_to(file)
    async with Person(ws) as person:
        await person.open("link")
        assert person.editor.current.is_syntax_aware
        await person.press("ctrl+f", "b", "enter")
        assert person.editor.border_subtitle == "2 of 2"
        await person.press("escape", "c", "end", "enter", "d", "enter", "ctrl+z", "ctrl+s")
    assert file.read_bytes() == b"if a:\r\n\tb = 1\r\n\tc = 2\r\n\td\r\n"
    assert file.stat().st_mode & 0o777 == 0o755 and (ws / "link.py").is_symlink()


@piloted
async def test_the_editor_follows_the_agent_and_undo(ws, server):
    (ws / "a.py").write_text("pass\n" * 50 + "x = 1\n")
    server.script(edit("x = 1", "x = 2"), "Done.")
    async with Person(ws) as person:
        await person.enter("change it")
        await person.until(lambda: (b := person.editor.current) and b.cursor_location == (50, 0))
        assert person.editor.current.text.endswith("x = 2\n")
        assert person.ide.chat.has_focus_within
        await person.enter("/undo")
        await person.until(lambda: person.editor.current.text.endswith("x = 1\n"))
        assert not person.editor.unsaved


@piloted
async def test_neither_side_overwrites_the_other_unasked(ws, server):
    (file := ws / "a.py").write_text("x = 1\n")
    server.script(edit("x = 1", "x = 2"), "Done.")
    async with Person(ws) as person:
        await person.open("a.py")
        await person.press("#", "escape")
        await person.enter("change it")
        await person.until(lambda: "changed on disk" in person.editor.border_title)
        await person.press("f2", "ctrl+s")
        assert isinstance(person.ide.screen, ChoiceDialog)
        await person.press("escape")
        assert (person.editor.current.text, file.read_text()) == ("#x = 1\n", "x = 2\n")
        await person.press("ctrl+s", "r", "enter")
        assert person.editor.current.text == "x = 2\n"
        await person.press("ctrl+z")
        file.write_text("x = 3\n")
        await person.press("ctrl+s")
        await person.press(*"oops", "enter")
        assert file.read_text() == "x = 3\n"
        await person.press("ctrl+s", "o", "enter")
        assert file.read_text() == "#x = 1\n"


@piloted
async def test_unsaved_work_outlasts_other_files_and_holds_up_quitting(ws, server):
    (ws / "a.py").write_text("a\n")
    async with Person(ws) as person:
        await person.open("a.py")
        await person.press("1")
        await person.open("new/b.py")
        await person.press("2", "ctrl+q", *"don't", "enter")
        await person.until(lambda: "● a.py" in person.tree())
        await person.press("ctrl+q", "s", "enter")
    assert ((ws / "a.py").read_text(), (ws / "new/b.py").read_text()) == ("1a\n", "2")


@piloted
async def test_binary_huge_and_special_files_are_declined(ws, server):
    (ws / "[b].png").write_bytes(b"\x89PNG\0")
    (ws / "big.log").write_bytes(b"line\n" * 300_000)
    os.mkfifo(ws / "pipe")
    async with Person(ws) as person:
        for name, why in {"[b].png": "binary", "big.log": "too large", "pipe": "ordinary"}.items():
            await person.open(name)
            assert person.editor.current is None
            assert name in person.editor.note.content and why in person.editor.note.content


@piloted
async def test_the_tree_is_live_and_marks_what_git_sees(ws, server):
    (ws / "src").mkdir()
    for name in ("src/a.py", "old.txt", "same.txt"):
        (ws / name).write_text("one\n")
    git = "git init -q; git add .; git -c user.name=t -c user.email=t@example.com commit -qm a"
    subprocess.run(git, shell=True, cwd=ws, check=True)
    async with Person(ws) as person:
        await person.until(lambda: "src" in person.tree())
        await person.press("f1", "down", "right")
        (ws / "src/a.py").write_text("two\n")
        (ws / "old.txt").rename(ws / "[new].txt")
        expected = ["▾ src", "└ M a.py", "+ [new].txt", "  same.txt"]
        await person.until(lambda: person.tree().rstrip().split("\n") == expected)
        await person.press("down", "enter")
        assert person.editor.current.text == "two\n" and person.editor.current.has_focus


@piloted
async def test_the_shell_works_while_the_model_is_busy(ws, server):
    (ws / "inner").mkdir()
    server.script(stall())
    async with Person(ws) as person:
        shell = person.ide.shell
        await person.enter("think")
        await person.press("f3", *"cd in", "tab", "enter")
        await person.enter("echo in ${PWD##*/}; sleep 600")
        await person.until(lambda: "in inner" in shell.feed.text and server.stalled.is_set())
        await person.press("ctrl+c")
        await person.until(lambda: "Interrupted." in shell.feed.text)
        assert person.ide.controller.worker.busy and shell.border_title == "F3 Shell: inner"
        await person.press("up", "up")
        assert shell.entry.text == "cd inner/"


@piloted
async def test_a_question_takes_no_key_from_another_pane(ws, server):
    (file := ws / "a.py").write_text("x = 1\n")
    todos = [{"content": "Fix [it]", "status": "in_progress"}]
    server.script(call("todo", todos=todos), edit("x = 1", "x = 2"), "Done.")
    async with Person(ws, "ask") as person:
        chat = person.ide.chat
        await person.enter("change it")
        await person.press("f3")
        await person.until(lambda: chat.has_class("asking"))
        await person.press("y")
        assert person.ide.controller.question and "+x = 2" in chat.feed.text
        await person.press("f4", "y", "enter")
        await person.until(lambda: "Done." in chat.feed.text)
        assert file.read_text() == "x = 2\n" and "▸ Fix [it]" in chat.todos.content.plain


@piloted
async def test_a_secret_is_hidden_and_kept_out_of_the_history(ws, server):
    server.script(call("set_secret", name="KEY"), "Kept.")
    async with Person(ws, "yolo") as person:
        chat = person.ide.chat
        controller = person.ide.controller
        controller.session = controller.session.with_options(tools=("set_secret",))
        await person.enter("ask me")
        await person.until(lambda: chat.reply.has_focus)
        await person.press(*"hunter22")
        assert "••••••••" in chat.reply.render_line(0).text
        await person.press("enter")
        await person.until(lambda: "Kept." in chat.feed.text and chat.entry.has_focus)
        assert chat.entry.earlier == ["ask me"] and "hunter" not in chat.feed.text
        assert person.ide.controller.session.secrets.all()["KEY"].value == "hunter22"


@piloted
async def test_the_far_end_of_a_long_file_is_highlighted(ws, server):
    (ws / "a.py").write_text("x = 1\n" * 2_000 + "import far\n")
    async with Person(ws) as person:
        await person.open("a.py")
        await person.press("ctrl+f", *"far", "escape")
        buffer = person.editor.current

        def styles():
            lines = map(buffer.render_line, range(buffer.size.height))
            return {piece.text: piece.style for line in lines for piece in line}

        await person.until(lambda: "import" in styles())
        assert styles()["import"].color.name == "magenta"


@piloted
async def test_output_is_followed_unless_the_person_scrolls_away(ws, server):
    async with Person(ws) as person:
        shell, feed = person.ide.shell, person.ide.shell.feed
        await person.press("f3")
        await person.enter("seq 50; until [ -e go ]; do sleep 0.05; done; seq 100 150")
        await person.until(lambda: feed.text.endswith("\n50") and feed.scroll_y > 40)
        await person.press("pageup")
        await person.until(lambda: not feed.following)
        held = feed.scroll_y
        (ws / "go").touch()
        await person.until(lambda: feed.text.endswith("150") and not shell.worker.busy)
        assert feed.scroll_y == held
        await person.press(*["pagedown"] * 9)
        await person.until(lambda: feed.following)


def test_every_selector_names_a_widget_that_exists():
    def names(kind):
        return {kind.__name__}.union(*map(names, kind.__subclasses__()))

    sheet = (files("tyke.frontends.ide") / Ide.CSS_PATH).read_text()
    selectors = re.sub(r"(?s)/\*.*?\*/|\{.*?\}", " ", sheet) + Ide.AUTO_FOCUS
    assert set(re.findall(r"\b[A-Z]\w+", selectors)) <= names(Widget)
