"""Real installs, outside the checkout. They fetch tyke's libraries from the package index."""

import ast
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from scripted import call
from tmux import Terminal, needs_tmux

from tyke.core.parts import PARTS
from tyke.frontends.ide.buffer import LANGUAGES
from tyke.tools.builtin.syntax import GRAMMARS

ROOT = Path(__file__).parents[1]
AT_START = dict(os.environ)  # with the user's package index and cache, which a test's home lacks
UV = [sys.executable, "-m", "uv", "-q"]
# Without one of these, tyke does the same job more plainly.
OPTIONAL = {"ddgs", "rapidfuzz", "regex", "sandlock", "trafilatura"}


def uv(*args, **env):
    subprocess.run([*UV, *map(str, args)], env=AT_START | env, check=True)


def names(requirements):
    return {canonicalize_name(Requirement(each).name) for each in requirements}


def declared(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())["project"]["dependencies"]


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A repository of the files as they are now."""
    clone = tmp_path_factory.mktemp("clone")
    for name in ("src", "slim"):
        shutil.copytree(ROOT / name, clone / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, clone)
    git = ["git", "-C", clone, "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    for words in ("init -q", "add .", "commit -q --no-gpg-sign -m now"):
        subprocess.run([*git, *words.split()], check=True)
    return clone


def install(source, folder, *flags):
    """As the README says to. Returns the environment."""
    places = {"UV_TOOL_DIR": str(folder), "UV_TOOL_BIN_DIR": str(folder / "bin")}
    uv("tool", "install", "--python", sys.executable, *flags, source, **places)
    return folder / "tyke"


@pytest.fixture(scope="module")
def slim(clone, tmp_path_factory):
    return install(clone / "slim", tmp_path_factory.mktemp("slim"), "--compile-bytecode")


@pytest.fixture
def sh(ws):
    shutil.copytree(ROOT / "examples", ws / "examples")

    def sh(environment, line):
        env = os.environ | {"PATH": f"{environment / 'bin'}{os.pathsep}{os.defpath}"}
        line = ["bash", "-o", "pipefail", "-c", line]
        options = {"capture_output": True, "text": True, "start_new_session": True}
        return subprocess.run(line, cwd=ws, env=env, input="", **options)

    return sh


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_readmes_job_runs_from(source, clone, sh, server, tmp_path):
    if source == "wheel":
        uv("build", "--python", sys.executable, "-o", tmp_path, clone)  # by way of the sdist
    where = next(tmp_path.glob("*.whl"), f"git+{clone.as_uri()}")
    environment = install(where, tmp_path / "tools")
    job = re.search(r"install -q \. && (.*)", (ROOT / "README.md").read_text())[1]
    server.script(call("read_file", path="examples/travel-policy.docx"), "A sum.")
    done = sh(environment, job.replace(".venv/bin/", ""))
    assert (done.returncode, done.stdout) == (0, "A sum.\n"), done.stderr
    assert "€140 a night" in server.requests[1]["messages"][-1]["content"]
    (package,) = environment.glob("lib/*/site-packages/tyke")
    assert files_in(package) == files_in(clone / "src/tyke")


def files_in(folder):
    return {p.relative_to(folder) for p in folder.rglob("*.*") if "__pycache__" not in p.parts}


def test_slim_is_under_30_mb_with_all_of_tykes_files(slim, clone):
    installed = [path for path in slim.rglob("*") if path.suffix != ".pyc"]  # as in the README
    assert sum(path.lstat().st_size for path in installed) < 30_000_000
    assert files_in(next(slim.glob("lib/*/site-packages/tyke"))) == files_in(clone / "src/tyke")


def test_slim_codes_undoes_searches_batches_and_exports(slim, sh, server, ws):
    (ws / "a.csv").write_text("fruit,n\npear,20\nplum,22\n")
    (ws / "use.py").write_text("import tyke; r = tyke.Agent('Be brief.').run('hi'); print(r.text)")
    server.script(
        call("write_file", path="b.txt", content="pear\n"),
        call("bash", command="tr a-z A-Z < b.txt"),
        call("search_files", query="plum"),
        call("query_table", path="a.csv", sql="select sum(n) * 101 from a"),
        *["Done."] * 5,
    )
    done = sh(
        slim,
        "tyke -y -m openai:gpt-4o 'do it' && tyke undo && python use.py && tyke batch bob a.csv"
        " --prompt '{fruit}' -o out.csv && tyke export bob && ./bob.pyz hi"
        " && tyke log && tyke doctor",
    )
    assert done.returncode == 0 and done.stdout.count("Done.\n") == 3, done.stderr
    results = [m["content"] for m in server.requests[4]["messages"] if m["role"] == "tool"]
    assert all(map(str.__contains__, results[1:], ("PEAR", "plum,22", "4242"))), results
    assert not (ws / "b.txt").exists() and (ws / "out.csv").read_text().count("Done.") == 2


@pytest.mark.parametrize(
    ("line", "library"),
    [
        ("ide", "'textual[syntax]' rich"),
        ("lab --no-open --port 0", "starlette"),
        ("serve --port 0", "uvicorn"),
        ("acp", "agent-client-protocol"),
        ("mcp bob", "mcp"),
        ("./linked.agent hi -y", "mcp"),
        ("bob hi -m local:", "xllamacpp huggingface-hub"),
        ("models --pull local:some/model", "huggingface-hub"),
        ("read:a.rtf", "firecrawl-anydoc"),
        ("batch bob a.xls", "xlrd"),
        ("bob hi -m openai:gpt-4o --max-cost 1", "genai-prices"),
    ],
)
def test_a_part_that_slim_lacks_names_its_command(slim, sh, server, ws, line, library):
    (ws / "a.xls").write_bytes(b"\xd0\xcf\x11\xe0")
    (ws / "a.rtf").write_text(r"{\rtf1 Hi}")
    (ws / "linked.agent").write_text("---\nmcpServers: {m: {command: 'true'}}\n---\nHi.")
    done = sh(slim, f"tyke {line}")
    command = done.stderr.partition(f"Add it with: uv pip install --python {slim}/bin/python")[2]
    assert done.returncode in (1, 2) and library in command, done.stderr
    assert "Unexpected" not in done.stderr and not server.requests


@needs_tmux
def test_slim_chats_plainly_until_the_command_that_it_names_is_run(clone, server, ws, tmp_path):
    program = install(clone / "slim", tmp_path / "tools") / "bin/tyke"
    server.script("**One**", "**Two**")
    with Terminal(ws, (400, 24)) as terminal:
        command = re.search("Add it with: uv (.*)", terminal.start(program, "bob").wait("Chatting"))
        terminal.enter("hi")
        terminal.wait("**One**")
    uv(*shlex.split(command[1]))
    with Terminal(ws) as terminal:
        assert "**" not in terminal.start(program, "bob", "hi").wait("[exit 0")


def test_what_is_imported_is_declared_and_what_is_declared_is_needed():
    modules = {f"tree_sitter_{name}" for name in (*LANGUAGES.values(), *GRAMMARS.values())}
    modules.add("regex")  # like the grammars, it is imported by name
    for path in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse("" if "templates" in path.parts else path.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                modules.add(node.module)
    tops = {name.partition(".")[0] for name in modules} - {*sys.stdlib_module_names}
    owners = metadata.packages_distributions()
    used = names(owners.get(top, [top])[0] for top in tops - {"tyke", "pyodide", "ray"})
    assert used == names(declared(ROOT))


def test_each_library_is_in_slim_or_in_a_part_or_optional():
    full, slim = declared(ROOT), declared(ROOT / "slim")
    in_parts = names(each for part in PARTS.values() for each in part.values()) - {"ray"}
    rest = {name for name in names(full) - names(slim) if not name.startswith("tree-sitter-")}
    assert {*slim} <= {*full} and rest == in_parts | OPTIONAL
