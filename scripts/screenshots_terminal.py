"""Photographs the chat and the IDE, running in tmux against the scripted model server."""

import argparse
import io
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright
from rich.console import Console
from rich.text import Text

from tyke.frontends.ide.colours import palette

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from scripted import Server, call, reply  # noqa: E402
from tmux import Terminal  # noqa: E402

PAGE = """<meta charset="utf-8"><style>html {{ background: {background} }}
span {{ display: inline-block }}</style>
<pre style="width: COLUMNSch; margin: 0; padding: 12px; font: 15px/17px 'DejaVu Sans Mono';
color: {foreground}; background: {background}">{code}</pre>"""

FILES = {
    "shop/__init__.py": "",
    "shop/basket.py": '''\
"""What a basket of goods costs."""

FREE_POST_FROM = 50
POST = 4.95


def subtotal(items: dict[str, float]) -> float:
    return sum(items.values())


def total(items: dict[str, float]) -> float:
    goods = subtotal(items)
    post = 0 if goods > FREE_POST_FROM else POST
    return round(goods + post, 2)
''',
    "test_basket.py": """\
import unittest
from shop.basket import total


class Basket(unittest.TestCase):
    def test_free_post(self):
        self.assertEqual(total({"kettle": 50}), 50)
""",
    "README.md": "# Shop\n",
}
TASK = "A basket of exactly 50 is charged for post. Fix it."
READ = call("read_file", path="shop/basket.py")
EDIT = call("edit_file", path="shop/basket.py", old_text="goods > FREE", new_text="goods >= FREE")
ANSWER = """\
Post was free only **above** 50. `total` now uses `>=`:

```python
assert total({"kettle": 50}) == 50  # was 54.95
```"""


def plan(*statuses: str) -> object:
    steps = ("Find the comparison", "Fix it", "Add a test for 49.99")
    return call(
        "todo", todos=[{"content": c, "status": s} for c, s in zip(steps, statuses, strict=True)]
    )


def chat(terminal: Terminal, server: Server) -> None:
    test = call("bash", command="python3 -m unittest")
    server.script(READ, EDIT, reply(ANSWER, usage=(1840, 60)), reply(test, usage=(1930, 20)))
    terminal.start("tyke", "--mode", "ask").wait("›")
    terminal.enter(TASK)
    terminal.wait("[y]es")
    terminal.enter("y")
    terminal.wait("Changed:")
    terminal.enter("Run the tests")
    terminal.wait("[y]es")


def ide(terminal: Terminal, server: Server) -> None:
    todos = plan("completed", "completed", "in_progress")
    server.script(READ, EDIT, todos, reply(ANSWER, usage=(1840, 60)))
    terminal.start("tyke", "ide")
    terminal.click("shop")
    terminal.press("F3")
    terminal.wait("basket.py")
    terminal.press("F4")
    terminal.enter(TASK)
    terminal.wait("Changed:")
    terminal.click("Your own")
    terminal.enter("python3 -m unittest 2>&1 | tail -3")
    terminal.wait("OK")
    terminal.wait("M basket.py")
    terminal.click("Ask for")


def photograph(screen: str, columns: int, light: bool, to: Path) -> None:
    console = Console(file=io.StringIO(), record=True, width=columns)
    console.print(Text.from_ansi(screen.rstrip()), no_wrap=True)
    html = console.export_html(
        theme=palette("light" if light else "dark"),
        code_format=PAGE.replace("COLUMNS", str(columns)),
        inline_styles=True,
    )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-lcd-text"]
        )
        page = browser.new_page(viewport={"width": 2000, "height": 1200})
        page.set_content(html)
        page.locator("pre").screenshot(path=to)
    Image.open(to).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(to, optimize=True)


def main(top: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--light", action="store_true")
    parser.add_argument("--small", action="store_true", help="at 80x24")
    parser.add_argument("--to", type=Path, default=ROOT / "docs/images")
    args = parser.parse_args()
    args.to.mkdir(parents=True, exist_ok=True)
    for view, size in ((chat, (88, 34)), (ide, (140, 34))):
        ws, size = top / view.__name__, (80, 24) if args.small else size
        for name, text in FILES.items():
            (ws / name).parent.mkdir(parents=True, exist_ok=True)
            (ws / name).write_text(text)
        git = "git init -q; git add .; git -c user.name=t -c user.email=t@example.com commit -qm a"
        subprocess.run(git, shell=True, cwd=ws, check=True)
        with Server() as server, Terminal(ws, size) as terminal:
            # With this file in place the IDE has no first-run note, which would show a path.
            (top / "config.toml").write_text(f'base_url = "{server.url}"\nmodel = "scripted"\n')
            os.environ.update(
                TYKE_HOME=str(top), COLORTERM="truecolor", PYTHONDONTWRITEBYTECODE="1"
            )
            os.environ["COLORFGBG"] = "0;15" if args.light else "15;0"
            view(terminal, server)
            time.sleep(0.5)
            screen = terminal.tmux("capture-pane", "-p", "-e", "-N")
        assert str(top) not in screen
        photograph(screen, size[0], args.light, args.to / f"{view.__name__}.png")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder).resolve())
