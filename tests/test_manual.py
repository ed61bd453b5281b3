"""The manual is true: its examples run, its links lead somewhere, and its flags exist."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from manual import run_blocks

from tyke.extensions.coding import NOT_OFFERED
from tyke.frontends.cli.main import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SCRIPTED = ("tutorial.md", "cookbook.md")  # test_tutorial.py runs these


def blocks(page, kind):
    return re.findall(rf"(?ms)^```{kind}\n(.*?)^```", page.read_text())


def flags(text):
    return {*re.findall(r"(?<![\w-])--?[a-z][\w-]*", text)}


def runnable(kind):
    found = [page for page in PAGES[1:] if blocks(page, kind) and page.name not in SCRIPTED]
    return pytest.mark.parametrize("page", found, ids=lambda page: page.name)


@pytest.fixture
def obliging(server):
    server.default = lambda body: '{"n": 14}' if "JSON alone" in str(body) else "Here you are."


@runnable("sh")
def test_the_shell_examples_run(page, ws, obliging):
    (ws / page.name).write_text(page.read_text())
    assert any(run_blocks(ws / page.name))


@runnable("python")
def test_the_python_examples_run(page, ws, obliging):
    for block in blocks(page, "python"):
        done = subprocess.run([sys.executable, "-c", block], cwd=ws, capture_output=True, text=True)
        assert done.returncode == 0, block + done.stderr


def test_the_reference_and_the_other_examples_agree_with_help(tyke):
    reference = (ROOT / "docs/reference.md").read_text()
    sections = dict(re.findall(r"(?s)## tyke ?(\w*)\n(.*?)(?=\n## |\Z)", reference))
    known = {name: flags(tyke(name or "run", "--help").stdout) for name in sections}
    assert {*sections} == {*COMMANDS} - {"run"} | {""}
    shared = flags(sections[""].partition("the model:")[2])
    for name, text in sections.items():
        assert flags(text) | (shared if "also takes" in text else set()) == known[name], name
    for block in (block for page in PAGES for block in blocks(page, "console")):
        for word, rest in re.findall(r"(?m)^(?:\$ )?tyke (\S*)([^|#\n]*)", block):
            used = flags(re.sub(r"'.*?'|\".*?\"", "", f"{word} {rest}"))
            assert used <= known.get(word, known[""]), block


def test_the_list_of_tools_is_the_codes():
    page = (ROOT / "docs/tools.md").read_text()
    assert runpy.run_path(ROOT / "scripts/reference.py")["with_tools"](page) == page
    hidden = re.search(r"(?s)brings back one of these:(.*?)\.\n", page)[1]
    assert {*re.findall(r"`(\w+)`", hidden)} == NOT_OFFERED


@pytest.mark.parametrize(
    "page",
    [*PAGES, ROOT / "CHANGELOG.md", ROOT / "examples/README.md"],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
            assert anchors.count(anchor) == 1, f"{path}#{anchor}"


def test_the_readme_lists_every_page_and_ci_runs_its_test_command():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
    command = re.search(r"(?m)^python3 -m venv.*pytest.*", readme)[0]
    assert command in (ROOT / ".ci/run").read_text().splitlines()
