"""The sources for documents.py, and the programs that turn them into files.

In their text, `^2` is a footnote mark and `{old/new}` a tracked change.
"""

import random
import re
import shutil
import subprocess
from itertools import product
from typing import NamedTuple

from playwright.sync_api import sync_playwright

chance = random.Random(27)
ENGLISH = (
    "The harbour authority|A well-known contractor|Our regional administration|Every participant",
    " reconsidered| independently documented| never acknowledged| substantially underestimated",
    " the long-term maintenance of| the transportation of| the insurance for",
    " # containers before the winter.| # refrigerators, despite considerable opposition.",
)
GERMAN = (
    "Die Stadtverwaltung|Der Aufsichtsrat|Unsere Versicherungsgesellschaft|Das Prüfungsamt",
    " genehmigte| überprüfte gestern| verzögerte unerwartet",
    " die Instandhaltung von| die Beschaffung von| die Rückerstattung für",
    " # Straßenlaternen im Gewerbegebiet.| # Fahrrädern für die Beschäftigten.",
)
JAPANESE = (
    "市の図書館は|当社の営業部は|港の管理組合は",
    "昨年の秋に|予算の見直しを経て|住民の要望に応えて",
    "#冊の資料を|#台のコンピューターを",
    "新しい倉庫へ移しました。|点検すると発表しました。",
)
CHINESE = (
    "市图书馆|本公司销售部|港口管理局",
    "去年秋天|在调整预算之后",
    "检查了#台设备，",
    "并公布了结果。|但尚未付款。",
)
GOODS = (
    "Oak|Steel|Linen|Copper|Glass|Slate|Wool|Cork",
    " shelf| hinge| panel| lamp| tray| tile| mat| rail",
)
GOODS_CJK = "東京|大阪|札幌|福岡", "本店|支店|倉庫|工場"
ODF = "office text table draw style".split()
NAMESPACES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name.replace("draw", "drawing")}:1.0"'
    for name in ODF
)


class Source(NamedTuple):
    markup: str  # the body, in HTML or OpenDocument
    sentences: list = []  # noqa: RUF012
    table: list = []  # noqa: RUF012  # the header is first, and each row opens with its own label


def phrases(parts, count, mark=""):
    chosen = chance.sample(list(product(*(part.split("|") for part in parts))), count)
    return ["".join(each).replace("#", f"{chance.randint(12, 9000):,}{mark}") for each in chosen]


def amount(mark=""):
    return f"{chance.randint(3, 4000):,}.{chance.randint(0, 9)}{chance.randint(1, 9)}{mark}"


def prose(sentences):
    return "".join(f"<p>{' '.join(sentences[n : n + 4])}</p>" for n in range(0, len(sentences), 4))


def columns(count, sentences, table=()):
    text = re.sub(
        "(?<=[a-zäöü]{2}[aeiou])(?=[b-df-hj-np-tv-z][aeiou][a-z])", "\xad", prose(sentences)
    )
    text = text.replace("<p>", '<p align="justify">')
    markup = f'<h1>Notices</h1><div id="text" style="column-count: {count}">{text}</div>'
    return Source(markup + html_table(table), sentences, table)


def html_table(rows, border=0, groups=0):
    """With `groups`, a merged cell stands beside that many rows, and one over the figures."""
    lines = []
    for number, row in enumerate(rows):
        tag = "td" if number else "th"
        sides = ["right" if re.match(r"\d", cell) else "left" for cell in row]
        line = "".join(f"<{tag} align={s}>{c}</{tag}>" for s, c in zip(sides, row, strict=True))
        if groups and not number:
            line = f"<th rowspan=2>Depot</th><th rowspan=2>{row[0]}</th>"
            line += f"<th colspan={len(row) - 1}>Turnover</th></tr><tr><th>"
            line += "</th><th>".join(row[1:]) + "</th>"
        elif groups and number % groups == 1:
            line = f"<td rowspan={groups}>Depot {chr(65 + number // groups)}</td>{line}"
        lines.append(f"<tr>{line}</tr>")
    return (
        f'<table border={border} width="100%" cellpadding=3 cellspacing=0>{"".join(lines)}</table>'
    )


def report(table, sentences=(), **look):
    text = prose(sentences[:4]), html_table(table, **look), prose(sentences[4:])
    return Source("".join(text), sentences, table)


def statement(count):
    rows = [["Details", "Booked", "Paid out", "Paid in", "Balance"]]
    for label in phrases(GOODS, count):
        paid = chance.sample([amount(), ""], 2)
        rows.append([label, f"R{chance.randint(100, 999)}", *paid, amount()])
    return rows


def figures(names, labels, marks=("",)):
    cells = [[amount(chance.choice(marks)) for _ in names[1:]] for _ in labels]
    for row in cells[1::3]:
        row[chance.randrange(len(row))] = ""
    return [names, *([label, *row] for label, row in zip(labels, cells, strict=True))]


def invoice(count):
    texts = zip(phrases(GOODS, count), phrases(ENGLISH, count), strict=True)
    rows = [[label, text, chance.choice([amount(), ""]), amount()] for label, text in texts]
    return [["Article", "Remarks", "Discount", "Net"], *rows]


def clauses():
    sentences, items = [], []
    for number in range(3, 9):
        first, *rest = phrases(ENGLISH, 3)
        sentences += [f"{number}. {first}", f"a. {rest[0]}", f"b. {rest[1]}"]
        items.append(f"<li>{first}<ol type=a><li>{rest[0]}<li>{rest[1]}</ol>")
    return Source(f"<h1>Terms</h1><ol start=3>{''.join(items)}</ol>", sentences)


def tracked():
    sentences = [re.sub(r"\d[\d,]*", "{thirty/ninety}", each) for each in phrases(ENGLISH, 12)]
    regions, body = "", ""
    for n, sentence in enumerate(sentences):
        regions += f'<text:changed-region text:id="d{n}"><text:deletion><office:change-info/>'
        regions += "<text:p>thirty</text:p></text:deletion></text:changed-region>"
        regions += f'<text:changed-region text:id="i{n}"><text:insertion><office:change-info/>'
        regions += "</text:insertion></text:changed-region>"
        change = f'<text:change text:change-id="d{n}"/><text:change-start text:change-id="i{n}"/>'
        change += f'ninety<text:change-end text:change-id="i{n}"/>'
        body += f"<text:p>{sentence.replace('{thirty/ninety}', change)}</text:p>"
    return Source(f"<text:tracked-changes>{regions}</text:tracked-changes>{body}", sentences)


def slides(table, sentences):
    cell = "<table:table-cell><text:p>{}</text:p></table:table-cell>".format
    rows = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in table)
    frames = [f"<draw:text-box><text:p>{each}</text:p></draw:text-box>" for each in sentences]
    frames.append(f"<table:table>{'<table:table-column/>' * len(table[0])}{rows}</table:table>")
    page = '<draw:page><draw:frame svg:width="24cm" svg:height="12cm">{}</draw:frame></draw:page>'
    return Source("".join(map(page.format, frames)), sentences, table)


SEASONS = ["Article", "Spring", "Summer", "Autumn"]
BRANCHES = ["拠点", "売上高", "仕入額", "経費"]
PAGES = {
    "statement": report(statement(60), phrases(ENGLISH, 6)),
    "marks": report(figures(SEASONS, phrases(GOODS, 14), ("", "^2")), phrases(ENGLISH, 12, "^3")),
    "merged": report(figures(SEASONS, phrases(GOODS, 15)), phrases(ENGLISH, 4), border=1, groups=3),
    "invoice": report(invoice(12)),
    "two-columns": columns(2, phrases(ENGLISH, 80)),
    "three-columns": columns(3, phrases(GERMAN, 28), figures(SEASONS, phrases(GOODS, 6))),
    "clauses": clauses(),
    "japanese": report(figures(BRANCHES, phrases(GOODS_CJK, 12)), phrases(JAPANESE, 16), border=1),
    "chinese": columns(2, phrases(CHINESE, 12) + phrases(CHINESE, 12) + phrases(CHINESE, 12)),
}
SHEETS = {
    "ledger": report(statement(40)),
    "depots": report(figures(SEASONS, phrases(GOODS, 12)), groups=4),
    "branches": report(figures(BRANCHES, phrases(GOODS_CJK, 12))),
}
SLIDES = {
    "review": slides(statement(8), phrases(ENGLISH, 5)),
    "briefing": slides(figures(BRANCHES, phrases(GOODS_CJK, 8)), phrases(JAPANESE, 5)),
}
SOURCES = PAGES | SHEETS | SLIDES | {"tracked": tracked()}


def write_files(folder):
    def saved(name):
        markup, kind = SOURCES[name].markup, "presentation" if name in SLIDES else "text"
        if name in PAGES | SHEETS:
            markup = re.sub(r"\^(\d)", r"<sup>\1</sup>", markup)
            path = folder / f"{name}.html"
            markup = f'<!DOCTYPE html><html><meta charset="utf-8"><body>{markup}</body></html>'
        else:
            path = folder / f"{name}.fod{kind[0]}"
            markup = f"""<?xml version="1.0"?><office:document {NAMESPACES} office:version="1.3"
                xmlns:svg="urn:oasis:names:tc:opendocument:xmlns:svg-compatible:1.0"
                office:mimetype="application/vnd.oasis.opendocument.{kind}">
                <office:body><office:{kind}>{markup}</office:{kind}></office:body></office:document>"""
        path.write_text(markup, "utf-8")
        return path

    def run(*command):
        subprocess.run(command, check=True, capture_output=True)

    def convert(names, ending, *options):
        office = "soffice", f"-env:UserInstallation={(folder / '.office').as_uri()}", "--headless"
        target = "--convert-to", ending, "--outdir", folder / "libreoffice"
        run(*office, *options, *target, *map(saved, names))

    (folder / "chromium").mkdir(parents=True)
    convert(PAGES, "pdf", "--infilter=HTML (StarWriter)")
    convert(PAGES, "docx", "--infilter=HTML (StarWriter)")
    convert(SHEETS, "xlsx", "--infilter=HTML (StarCalc)")
    convert(SLIDES, "pptx")
    convert(["tracked"], "docx")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for name in PAGES:
            page.goto(saved(name).as_uri())
            margin = dict.fromkeys(("top", "bottom", "left", "right"), "2cm")
            page.pdf(path=folder / f"chromium/{name}.pdf", format="A4", margin=margin)
    return sorted(folder.glob("*/*.*[xf]"))
