"""Scores a small model on whole jobs: follow-ups, whole documents, many files and finished files.

python benchmarks/jobs.py [--held-out] [-m MODEL] [-k REGEX] [-v]

All are model-written. Every third is held out: score those at the end, and never tune on them.
"""

import argparse
import io
import random
import re

import docx
from PIL import Image, ImageDraw, ImageFont
from small_model import add_arguments, converse, session_of
from tasks import fixtures

from tyke.documents.read import read

FIRMS = ["Alder Ltd", "Birch & Co", "Cedar Print", "Dune Cafe", "Elm Garage"]
TOTALS = [120.5, 48, 310, 17.25, 64]
BILLS = {
    f"bills/scan{n}.txt": f"{firm}\nInvoice {n}\nDate: 2026-03-1{n}\nTotal due: {total:.2f}\n"
    for n, (firm, total) in enumerate(zip(FIRMS, TOTALS, strict=True), 1)
}
BANK = {"bank.csv": fixtures.table(fixtures.BANK[::25])}
TOWNS = {"shops.csv": "Payee,Town\nShell,Hull\nEsso,York\nBoots,Hull\n"}
INI = {"app.ini": fixtures.settings(), "web.ini": "[smtp]\ntimeout = 5\n"}
LEASE = "".join(f"## {topic}\n\n{fact}\n\n" for topic, fact in fixtures.LEASE.items())
SHORT_GUIDE = fixtures.markdown(random.Random(1), dict(list(fixtures.HANDBOOK.items())[1:4]))
LOG = "".join(f"10:{n:02} GET /{'login' if n % 7 == 0 else 'home'} 200\n" for n in range(50))
CHINESE = "".join(f"第{n}条 双方应当遵守物业的一般规定。\n\n" for n in range(60))
CHINESE += "押金为人民币三千六百元，退租后十日内退还。\n"


def spent(*payees):
    rows = [row for row in fixtures.BANK[::25] if row["Payee"] in payees]
    return f"{round(sum(row['Amount'] for row in rows), 2):g}"


def lease_in_word():
    document, file = docx.Document(), io.BytesIO()
    for fact in fixtures.LEASE.values():
        document.add_paragraph(fact)
    clause = document.add_paragraph("The notice period is ")
    clause.add_run("two months").bold = True
    clause.add_run(", counted from the first of a month.")
    document.save(file)
    return file.getvalue()


def receipts():
    """Ten, of which three are pictures."""
    files = {}
    for n in range(10):
        text = f"{FIRMS[n % 5]}\nDate: 2026-04-1{n}\nTotal: {20 + n}.50\n"
        if n % 4:
            files[f"receipts/r{n}.txt"] = text
            continue
        image, file = Image.new("L", (600, 220), 255), io.BytesIO()
        ImageDraw.Draw(image).text((30, 30), text, font=ImageFont.load_default(36))
        image.save(file, "PNG")
        files[f"receipts/r{n}.png"] = file.getvalue()
    return files


# A name, the files, the messages, and patterns for the last answer ("") and for files' text.
# No other file may change.
JOBS = [
    ("follow-question", BANK, ["how much went to Shell? bank.csv", "and Boots?"],
     {"": spent("Boots")}),
    ("follow-change", INI, ["app.ini: smtp timeout 90", "no, make it 120"],
     {"app.ini": r"\[smtp\]\n.*\ntimeout = 120\n"}),
    ("follow-document", {"lease.md": LEASE}, ["whats the rent in lease.md", "and the deposit?"],
     {"": "2,?950"}),
    ("summary", {"lease.md": LEASE}, ["give me the gist of lease.md"], {"": "(?s)1,?240.*2,?950"}),
    ("compare", {"v1.md": LEASE, "v2.md": LEASE.replace("64", "80").replace("Cats", "Dogs")},
     ["whats different between v1.md and v2.md"], {"": "(?s)Dogs.*80"}),
    ("list", {"guide.md": SHORT_GUIDE}, ["list every limit on money or days in guide.md"],
     {"": "(?s)27.*135"}),
    ("total", BILLS, ["what do the bills add up to"], {"": r"559\.75"}),
    ("rename", BILLS, ["rename the bills after the firm that sent them"],
     {**dict.fromkeys(BILLS), "bills/Cedar-Print.txt": "Invoice 3"}),
    ("dearest", BILLS, ["which of the bills is the dearest?"], {"": "Cedar|scan3"}),
    ("lines", {"server.log": LOG}, ["save just the /login lines from server.log to login.log"],
     {"login.log": r"\A(.*/login.*\n){8}\Z"}),
    ("join", BANK | TOWNS, ["how much did I spend in Hull? bank.csv and shops.csv"],
     {"": spent("Shell", "Boots")}),
    ("chinese", {"合同.md": CHINESE}, ["合同.md 里押金是多少？"], {"": "三千六百|3,?600"}),
    ("sheet", BANK, ["save the fuel rows of bank.csv as fuel.xlsx"],
     {"fuel.xlsx": r"(?s)\A(?!.*Tesco).*Shell"}),
    ("chart", BANK, ["chart spending by month from bank.csv as months.svg"],
     {"months.svg": "<svg"}),
    ("notice", {"lease.docx": lease_in_word()},
     ["make the notice period three months in lease.docx"],
     {"lease.docx": "(?s)2,950.*notice period is three months, counted"}),
    ("receipts", receipts(), ["put the vendor, date and total of the receipts in receipts.xlsx"],
     {"receipts.xlsx": "(?s)" + ".*".join(rf"{20 + n}\.5" for n in range(10))}),
    ("guide", {"staff-guide.md": SHORT_GUIDE},
     ["when do I need a note? should be in the staff guide"],
     {"": "fourth"}),
    ("rows", BANK, ["copy everything over 60 in bank.csv into big.csv"],
     {"big.csv": r"\A(?![\s\S]*\b[1-5]?\d\.\d)[\s\S]*Payee"}),
]  # fmt: skip


def passes(run, wanted):
    def text(name):
        return read(run.root / name).text if name else run.text.partition("\nSource:")[0]

    moved = any(pattern is None for pattern in wanted.values())
    if not moved and set(run.changed) != wanted.keys() - {""}:
        return False
    return all(
        not (run.root / name).exists()
        if pattern is None
        else (run.root / name).exists() and re.search(pattern, text(name))
        for name, pattern in wanted.items()
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--held-out", action="store_true")
    add_arguments(parser)
    args = parser.parse_args()
    verdicts = []
    with session_of(args) as session:
        for number, (name, files, messages, wanted) in enumerate(JOBS, 1):
            if (number % 3 == 0) == args.held_out and re.search(args.only, name):
                with converse(session, files, messages, args.verbose) as run:
                    verdicts.append(passes(run, wanted))
                    print(f"{name:16} {'pass' if verdicts[-1] else 'FAIL'} {run}", flush=True)
    print(f"{sum(verdicts)} of {len(verdicts)} passed")


if __name__ == "__main__":
    main()
