import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest
import samples
from scripted import call
from tmux import Terminal, needs_tmux
from website import Website

from tyke.frontends.cli.export import LIBRARIES

BARE = [sys.executable, "-I", "-S"]  # no site-packages, so no tyke and no library
SKILL = "---\ndescription: Get a quote.\nrequest:\n  url: {}\nresult: '{{{{reply.quote}}}}'\n---\n"


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def results(request):
    return [message["content"] for message in request["messages"] if message["role"] == "tool"]


@pytest.fixture
def export(tyke, tmp_path, ws):
    """Exports an agent made of `files`, removes them, and gives a function that runs it."""

    def export(agent, files=None):
        write(source := tmp_path / "source", {"unused": ""} | (files or {}))
        done = tyke("export", agent, "-o", run.path, cwd=source)
        assert (done.returncode, done.stdout) == (0, ""), done.stderr
        shutil.rmtree(source)
        run.said = done.stderr
        return run

    def run(*args, stdin=""):
        options = {"capture_output": True, "text": True, "start_new_session": True, "timeout": 120}
        return subprocess.run([*BARE, run.path, *args], input=stdin, cwd=ws, **options)

    run.path = tmp_path / "it.pyz"
    return export


def test_it_is_one_small_executable_that_is_the_same_each_time(export, server, ws, monkeypatch):
    run = export("pirate")
    first = run.path.read_bytes()
    assert len(first) < 2_750_000 and export("pirate").path.read_bytes() == first
    assert "embedded model, MCP" in run.said
    licences = {n.split("/")[2] for n in zipfile.ZipFile(run.path).namelist() if "/licences/" in n}
    assert {"tyke", "PyYAML", "urllib3", "filelock"} <= licences and len(licences) == len(
        LIBRARIES
    ) + 1
    server.script(*["Arr."] * 4)
    monkeypatch.setenv("PATH", f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}")
    pipes = {"stdout": subprocess.PIPE, "cwd": ws, "start_new_session": True}
    at_once = [subprocess.Popen([run.path, "hi", "--no-stdin"], **pipes) for _ in range(3)]
    assert [each.communicate()[0] for each in at_once] == [b"Arr.\n"] * 3
    assert run("Sum up", stdin="the text").stdout == "Arr.\n"
    assert "<input>\nthe text" in server.requests[-1]["messages"][-1]["content"]
    assert "usage: it.pyz [PROMPT]" in run("--help").stdout


def test_every_module_in_it_imports_with_python_alone(export, tmp_path):
    zipfile.ZipFile(export("bob").path).extractall(tmp_path / "out")
    script = (
        "import pkgutil, sys; sys.path.insert(0, '.'); import tyke\n"
        "for module in pkgutil.walk_packages(tyke.__path__, 'tyke.'):\n"
        "    try: __import__(module.name)\n"
        # These readers and writers are used only where their libraries are.
        "    except ImportError:\n"
        "        assert any(part in module.name for part in ('.read.pdf.', '.ocr.', '.write.'))"
    )
    subprocess.run([*BARE, "-c", script], cwd=tmp_path / "out/runtime", check=True)


@pytest.mark.parametrize("model", ["ollama:mock", "anthropic:mock", "openai:gpt-4o"])
def test_files_shell_calc_new_tools_and_undo_work(export, server, ws, monkeypatch, model):
    for name in ("OLLAMA_HOST", "ANTHROPIC_BASE_URL"):
        monkeypatch.setenv(name, server.url)
    write(ws, {".env": "ANTHROPIC_API_KEY=k\n", ".gitignore": "*.log\n", "old.log": "pear"})
    run = export("doer", {"doer.agent": "---\nname: doer\n---\nDo it."})
    server.script(
        call("write_file", path="a.txt", content="pear\n"),
        call("grep", pattern="pear"),
        call("bash", command="tr a-z A-Z < a.txt | tee b.txt"),
        call("calc", expression="1234*3"),
        call("define_tool", name="twice", code='def twice(n: int):\n    "2n."\n    return 2 * n'),
        call("twice", n=4321),
        "Done.",
    )
    done = run("go", "-y", "-m", model, "--tool-mode", "native")
    assert (done.returncode, done.stdout) == (0, "Done.\n"), done.stderr
    last = json.dumps(server.requests[-1])
    assert all(text in last for text in ("a.txt:1", "PEAR", "3702", "8642"))
    assert "old.log" not in last and "(it.pyz undo takes it back)" in done.stderr
    assert run("undo").returncode == 0 and not list(ws.glob("*.txt"))
    assert model in run("log").stdout + run("-c", "--dry-run").stdout


@pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
def test_its_shell_is_confined(export, server, ws, tmp_path):
    server.script(call("bash", command=f"touch in {tmp_path}/home/out"), "Done.")
    assert export("coder")("go", "--mode", "auto").returncode == 0
    assert (ws / "in").exists() and not (tmp_path / "home/out").exists()


def test_web_tools_and_skills_work_and_what_it_learns_stays(export, server, ws, monkeypatch):
    with Website() as site:
        page = site.page("/", "<script>x()</script><p>Pears are ripe.</p>", kind="text/html")
        site.page("/search", {"results": [{"title": "Pear news", "url": page, "content": "."}]})
        monkeypatch.setenv("SEARXNG_URL", site.url)
        run = export(
            "pip",
            {
                "pip/AGENT.md": "---\ntools: [+remember]\n---\nYou are Pip.",
                "pip/USER.md": "Likes pears.",
                "pip/MEMORY.md": "- old fact\n",
                "pip/skills/quote.md": SKILL.format(site.page("/q", {"quote": "Eat."})),
                "pip/skills/jam/SKILL.md": "---\ndescription: Jam\n---\nBoil them.",
                "pip/skills/jam/stir.sh": "#!/bin/sh\n",
                "pip/tools/one.py": 'def one():\n    "One."\n    return "uno"\n',
            },
        )
        assert "pip/USER.md" in run.said and "pip/MEMORY.md" in run.said
        server.script(
            [call("scrape_page", url=page), call("search_web", query="pear"), call("quote")],
            [call("load_skill", name="jam"), call("one"), call("remember", fact="new fact")],
            [call("download_file", url=page, path="p.html"), call("fetch_url", url=page)],
            "Done.",
            "Again.",
        )
        assert run("go", "-y", "--allow-host", "127.0.0.1").stdout == "Done.\n"
    got = results(server.requests[-1])
    wanted = ["Pears are ripe.", "Pear news", "Eat.", "Boil them.", "uno", "", "", "<p>Pears"]
    assert all(text in result for text, result in zip(wanted, got, strict=True)), got
    assert "x()" not in got[0] and (ws / "p.html").exists()
    assert os.access(next(ws.parent.glob("tyke/exported/**/stir.sh")), os.X_OK)
    assert run("hello").stdout == "Again.\n" and "quote()" in run("tools").stdout
    assert "- old fact\n- new fact" in server.requests[-1]["messages"][0]["content"]


def test_sub_agents_and_a_schema_file_travel_from_wherever_they_are(export, server, ws):
    run = export(
        "boss",
        {
            "boss.agent": "---\ntools: []\nagents: [kid, ./x/far.md]\nschema: n.json\n---\nBoss.",
            "n.json": '{"type": "object", "required": ["n"]}',
            ".claude/agents/a.md": "---\nname: kid\ntools: []\nagents: critic\n---\nI am the kid.",
            "x/far.md": "I am far.",
        },
    )
    write(ws, {"kid.agent": "An impostor."})
    server.script(call("kid", task="t"), "k", call("far", task="t"), "f", "{}", '{"n": 1}')
    assert run("go").stdout == '{"n": 1}\n'
    prompts = [request["messages"][0]["content"] for request in server.requests]
    assert (prompts[1], prompts[3]) == ("I am the kid.", "I am far.")
    assert server.requests[1]["tools"][0]["function"]["name"] == "critic"
    server.script("[]")
    assert run("go", "--schema", '{"type": "array"}').stdout == "[]\n"


def test_no_secret_goes_in(export, tyke, tmp_path):
    tyke("secret", "set", "MINE", stdin="stored-secret")
    token = "ghp_" + "a1" * 18
    write(
        tmp_path / "source", {".env": "OPENAI_API_KEY=dotenv-secret", "pip/skills/a/SKILL.md": ""}
    )
    (tmp_path / "source/pip/LINK.md").symlink_to("../.env")
    write(tmp_path, {"far.md": "linked-secret"})
    (tmp_path / "source/pip/skills/a/far.md").symlink_to(tmp_path / "far.md")
    header = "description: stored-secret\nmcpServers: {m: {command: x, env: {K: server-secret}}}"
    run = export(
        "pip",
        {
            "pip/AGENT.md": f"---\n{header}\n---\nUse dotenv-secret.",
            "pip/MEMORY.md": f"stored-secret and {token}",
            "pip/.env": "K=folder-secret",
            "pip/skills/a/.env": "K=skill-secret",
            "pip/notes.txt": "stray-secret",
        },
    )
    with zipfile.ZipFile(run.path) as archive:
        everything = b"".join(map(archive.read, archive.namelist()))
    names = ["stored", "dotenv", "server", "folder", "skill", "stray", "linked"]
    assert not [s for s in [token, *(f"{n}-secret" for n in names)] if s.encode() in everything]
    assert all(text in run.said for text in ("MEMORY.md is masked", "MCP servers: m", "LINK.md"))


def test_it_previews_with_no_terminal_and_says_what_it_lacks(export, server, ws, monkeypatch):
    run = export("coder")
    write(ws, {".mcp.json": '{"mcpServers": {"m": {"command": "x"}}}'})
    server.script(call("write_file", path="a", content="x"))
    done = run("go")
    assert done.returncode == 3 and "+x" in done.stderr and not (ws / "a").exists()
    assert ".mcp.json" not in done.stderr and run("go", "--dry-run").returncode == 0
    assert "is unknown" in run("go", "--max-cost", "1").stderr
    assert run("secret", "set", "KEY", stdin="abcdefgh").returncode == 0
    monkeypatch.delenv("TYKE_MODEL")
    done = run("go")
    assert done.returncode == 1 and "no embedded model. Start Ollama" in done.stderr
    monkeypatch.setenv("TYKE_HOME", str(ws / ".mcp.json"))
    assert "Set TYKE_HOME to a writable folder" in run("go").stderr


def test_it_reads_a_pdf(export, server, ws):
    (ws / "a.pdf").write_bytes(samples.pdf("Ripe pears"))
    assert "Ripe pears" in export("bob")("-f", "a.pdf", "--dry-run").stdout


@needs_tmux
def test_it_chats_and_asks_on_a_terminal(export, server, ws):
    server.script(call("write_file", path="a", content="x"), "Written \x1b[2J.", "Still here.")
    with Terminal(ws) as terminal:
        terminal.start(*BARE, export("coder").path)
        terminal.wait("Ctrl-D leaves")
        terminal.enter("write it")
        terminal.wait("[y]es")
        terminal.enter("y")
        terminal.wait("Written \\x1b[2J.")
        terminal.wait("undo takes it back)\n>")
        terminal.enter("and now?")
        terminal.wait("Still here.\n>")
        terminal.press("C-d")
        assert terminal.ended() == 0
    assert (ws / "a").read_text() == "x" and "write it" in str(server.requests[-1])


def test_it_overwrites_only_an_export_and_refuses_a_circle(tyke, ws):
    write(ws, {"a.agent": "---\nagents: [a]\n---\nA.", "notes.txt": "mine"})
    assert tyke("export", "bob", "-o", "notes.txt").returncode == 2
    assert (ws / "notes.txt").read_text() == "mine"
    assert "circle" in tyke("export", "a").stderr and not (ws / "a.pyz").exists()


def test_it_carries_its_functions_with_their_neighbours_and_runs_none_of_them(export, server, ws):
    code = "from shelf.fruit import PEARS\nopen('ran', 'w')\n"
    code += 'def stock(item: str):\n    "How many."\n    return PEARS\n'
    code += "def _later():\n    import requests\n"
    header = "---\nprompt: Count.\nfunctions: [../lib/tools.py]\n---\nMind the shop."
    files = {"a/shop.agent": header, "lib/tools.py": code, "lib/shelf/fruit.py": "PEARS = 37"}
    run = export("a/shop.agent", files)
    assert "imports requests, which" in run.said
    server.script(call("stock", item="pears"), "Plenty.")
    assert run().stdout == "Plenty.\n" and results(server.requests[-1]) == ["37"]


def test_it_reads_word_and_excel_and_says_first_what_it_cannot(export, server, ws):
    import docx
    import xlsxwriter

    (document := docx.Document()).add_paragraph("Pears keep well.")
    document.save(ws / "a.docx")
    with xlsxwriter.Workbook(ws / "b.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([["item", "count"], ["pears", 4000], ["figs", 711]]):
            sheet.write_row(number, 0, row)
    run = export("doer", {"doer.agent": "---\ntools: [read_file, query_table]\n---\nDo it."})
    assert run.said.index("cannot read .doc") < run.said.index("Wrote")
    server.script(
        call("read_file", path="a.docx"),
        call("query_table", path="b.xlsx", sql="select sum(count) from b"),
        "Done.",
    )
    assert run("Go.").stdout == "Done.\n"
    text, total = results(server.requests[-1])
    assert "Pears keep well." in text and "4711" in total
