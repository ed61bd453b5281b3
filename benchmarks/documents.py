"""Scores the cells and sentences that tyke, markitdown and the bare libraries read rightly.

    python benchmarks/documents.py [FOLDER]

LibreOffice and Chromium write the files, from sources that give the right answer. They stay in
FOLDER, each with what the readers made of it. markitdown is installed once, in an environment of
its own under the user's cache folder.
"""

import re
import subprocess
import sys
import tempfile
from bisect import bisect
from collections import Counter, defaultdict
from pathlib import Path
from unicodedata import normalize

import anydoc
import platformdirs
from document_sources import SOURCES, write_files
from pdf import bare

from tyke.documents.read import read

MARKITDOWN = """
import logging, pathlib, sys, markitdown
logging.disable()
reader = markitdown.MarkItDown()
for name in sys.argv[1:]:
    pathlib.Path(name + ".markitdown").write_text(reader.convert(name).markdown, "utf-8")
"""


def run_markitdown(files):
    home = platformdirs.user_cache_path("tyke-peers") / "markitdown"
    uv = [sys.executable, "-m", "uv", "-q"]
    if not home.exists():
        subprocess.run([*uv, "venv", "-p", sys.executable, home], check=True)
    subprocess.run(
        [*uv, "pip", "install", "-p", home, "markitdown[pdf,docx,pptx,xlsx]"], check=True
    )
    subprocess.run([home / "bin/python", "-c", MARKITDOWN, *files], check=True)


def bare_text(file):
    data = file.read_bytes()
    return bare(data) if file.suffix == ".pdf" else anydoc.to_markdown_bytes(data, ocr="reject")


def plain(text):
    """Takes out what no reader is blamed for: styles, escapes, marks of pages and split words."""
    text = re.sub(r"\[Page \d+]", "", text)
    text = re.sub("[*\\\\\x02\ufffe]|\xad\\s*", "", text.replace("<br>", " "))
    text = re.sub(r"(?<=\d),(?=\d{3})|(?<=\d)\.0+\b", "", re.sub("[¹²³⁰-⁹]+", "^", text))
    text = " ".join(normalize("NFKC", text).split())
    return re.sub(" (?=[\u2e80-\u9fff])|(?<=[\u2e80-\u9fff]) ", "", text)


def pattern(wanted):
    """A footnote mark may take any form that is no further digit, and so may a tracked change."""
    text = re.escape(plain(wanted))
    text = re.sub(r"\\\^\d", lambda _: r"(?![0-9]) ?\S{0,24}?", text)
    return re.sub(r"\\\{(\w+)/(\w+)\\\}", r"(?:[\\[~][^]]*\1[]~]+ ?)?(?:\\[[^]]*)?\2]?", text)


def right_sentences(text, sentences):
    """The most that are whole, and in their order."""
    text, ends = plain(text), []
    for sentence in sentences:
        if found := re.search(pattern(sentence), text):
            at = bisect(ends, found.start())
            ends[at : at + 1] = [found.start()]
    return len(ends)


def right_cells(text, table):
    """A cell must be in its label's row, under its column's name. With no grid, its place in the
    line tells the column, provided that the row has no empty cell."""
    (_, *names), *rows = table
    grid = [list(map(plain, line.split("|"))) for line in text.splitlines() if "|" in line]
    flat, right = plain(text.replace("|", " ")), 0
    for label, *values in rows:
        if all(values) and re.search(pattern(" ".join([label, *values])) + r"(?!\S)", flat):
            right += len(values)
            continue
        at = next((at for at, cells in enumerate(grid) if plain(label) in cells), None)
        for name, value in zip(names, values, strict=True) if at else ():
            header = next((cells for cells in grid[at::-1] if plain(name) in cells), None)
            if value and header:
                cell = dict(enumerate(grid[at])).get(header.index(plain(name)), "")
                right += bool(re.fullmatch(pattern(value), cell))
    return right


def main(folder):
    files = sorted(folder.glob("*/*.*[xf]")) or write_files(folder)
    if not all(Path(f"{file}.markitdown").exists() for file in files):
        run_markitdown(files)
    scores = defaultdict(Counter)
    for file in files:
        source, line = SOURCES[file.stem], f"{file.parent.name}/{file.name}".ljust(28)
        Path(f"{file}.tyke").write_text(read(file).text, "utf-8")
        Path(f"{file}.bare").write_text(bare_text(file), "utf-8")
        cells = sum(bool(cell) for row in source.table[1:] for cell in row[1:])
        found = {"all": Counter(cells=cells, sentences=len(source.sentences))}
        for reader in ("tyke", "markitdown", "bare"):
            text = Path(f"{file}.{reader}").read_text("utf-8")
            found[reader] = Counter(sentences=right_sentences(text, source.sentences))
            found[reader]["cells"] = right_cells(text, source.table) if cells else 0
        for reader, score in found.items():
            scores["PDF" if file.suffix == ".pdf" else "Office", reader].update(score)
            line += f"  {reader} {score['cells']:3} {score['sentences']:3}"
        print(line)
    print(len(files), "files")
    for (kind, reader), score in sorted(scores.items()):
        print(f"{kind}, {reader}: {score['cells']} cells, {score['sentences']} sentences")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch).resolve())
