# tyke tool, version 1
# ruff: noqa: F821 (tyke provides `file`)
import csv
import io
import re
from html import escape
from pathlib import Path
from statistics import fmean, median
from typing import Literal

MOST_BARS, MOST_ROWS = 20, 100
MEASURES = {"sum": sum, "mean": fmean, "median": median, "min": min, "max": max, "count": len}
DATE = r"\d{4}(-\d\d.*)?"
# Numbers as spreadsheets show them, by their decimal mark. 007 is a code, not a number.
NUMBERS = {
    ".": r"[-+]?(?!0\d)(\d{1,3}(,\d{3})+|\d+|(?=\.))(\.\d+)?([eE][-+]?\d\d?)?",
    ",": r"[-+]?(?!0\d)(\d{1,3}(\.\d{3})+|\d+)(,\d+)?([eE][-+]?\d\d?)?",
}


def analyse_csv(
    path: str,
    value: str = "",
    by: str = "",
    how: Literal["sum", "mean", "median", "min", "max", "count"] = "sum",
) -> str:
    """Analyse a CSV file, and write a report and a chart.

    `value` is the column to measure and `by` the one to group by. Both are guessed if left out.
    """
    columns, mark = _read(path)
    figures = {name: found for name, cells in columns.items() if (found := _numbers(cells, mark))}
    value, by = _choose(columns, figures, value, by, how)
    how = how if value else "count"
    amounts = [1] * len(columns[by]) if how == "count" else figures[value]
    groups = {}
    for label, amount in zip(columns[by], amounts, strict=True):
        if amount is not None:
            groups.setdefault(label or "(blank)", []).append(amount)
    results = [(label, MEASURES[how](each)) for label, each in groups.items()]
    ranked = sorted(results, key=lambda result: -result[1])
    dated = len(groups) > 1 and all(re.fullmatch(DATE, label) for label in groups)
    results = sorted(results) if dated else ranked

    title = f"Rows by {by}" if how == "count" else f"{how.capitalize()} of {value} by {by}"
    kept = [amount for amount in amounts if amount is not None]
    facts = [
        f"Highest: {ranked[0][0]}, {_shown(ranked[0][1])}.",
        f"Lowest: {ranked[-1][0]}, {_shown(ranked[-1][1])}.",
        f"Overall {how}: {_shown(MEASURES[how](kept))}, from {len(kept):,} rows.",
    ]
    if len(kept) < len(amounts):
        facts.append(f"Rows left out, with no number in {value}: {len(amounts) - len(kept):,}.")
    name = re.sub(r"\W+", "-", f"{Path(path).stem[:25]} {title[:55]}".lower())
    chart, report = (Path(path).with_name(name + end).as_posix() for end in (".svg", ".md"))
    profile = [_profile(column, cells, figures.get(column)) for column, cells in columns.items()]
    sections = [
        f"# {_plain(title)}",
        "\n".join(f"- {_plain(fact)}" for fact in facts),
        f"![Chart]({name}.svg)",
        _table([(by, how), *((label, _shown(figure)) for label, figure in results)]),
        f"## The columns of {_plain(path)}",
        _table([("column", "missing", "distinct", "min", "median", "mean", "max"), *profile]),
    ]
    file.write(chart, _svg(title, results, dated))
    file.write(report, "\n\n".join(sections) + "\n")
    return f"{title}. {' '.join(facts)}\nColumns: {', '.join(columns)}\nWrote {report} and {chart}."


def _read(path):
    """The cells by column, and the decimal mark that the file's delimiter suggests."""
    try:
        text = re.sub(r"^(sep=.)?\n*", "", file.read(path))  # Excel reads such a first line
    except UnicodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None
    delimiter = max(",;\t|", key=re.sub(r'"[^"]*"', "", text[:9999]).partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows = [[" ".join(cell.split()) for cell in row] for row in reader if "".join(row).strip()]
    if len(rows) < 2:
        raise ValueError(f"{path} needs a row of column names, and data under it.")
    header, columns = rows.pop(0), {}
    if long := next((row for row in rows if any(row[len(header) :])), None):
        raise ValueError(f"The row {long} has more cells than the first row has column names.")
    for at, name in enumerate(header):
        unique = name if name and name not in columns else f"{name or 'column'} {at + 1}"
        columns[unique] = [row[at] if at < len(row) else "" for row in rows]
    return columns, "," if delimiter == ";" else "."


def _numbers(cells, usual_mark):
    """A column's numbers, with None for its other cells; or nothing, if it is mostly text."""
    bare = [re.sub(r"^\((.*)\)$", r"-\1", re.sub(r"[$€£¥% ]", "", cell)) for cell in cells]
    bare = [cell.replace("−", "-") for cell in bare]
    fits = {mark: [bool(re.fullmatch(form, c)) for c in bare] for mark, form in NUMBERS.items()}
    mark = max(fits, key=lambda mark: (sum(fits[mark]), mark == usual_mark))
    if 2 * sum(fits[mark]) <= sum(map(bool, cells)):
        return []
    plain = (cell.replace("," if mark == "." else ".", "").replace(",", ".") for cell in bare)
    return [float(cell) if fit else None for cell, fit in zip(plain, fits[mark], strict=True)]


def _choose(columns, figures, value, by, how):
    names = {name.lower(): name for name in columns} | {name: name for name in columns} | {"": ""}
    asked = [names.get(name, names.get(name.strip().lower())) for name in (value, by)]
    if None in asked:
        raise ValueError(f"No such column. There are: {', '.join(columns)}.")
    value, by = asked
    if value and value not in figures and how != "count":
        raise ValueError(f"{value} holds no numbers. These do: {', '.join(figures) or 'none'}.")
    amounts = [name for name in figures if not re.search(r"(?i)(\b|_)(id|year|zip)$", name)]
    value = value or next((name for name in reversed(amounts) if name != by), "")

    def unfit(name):  # best is a text column with a few values that recur
        distinct = len(set(columns[name]))
        return name == value, name in amounts, distinct == 1, distinct

    return value, by or min(columns, key=unfit)


def _profile(name, cells, figures):
    kept = [figure for figure in figures or () if figure is not None]
    missing = len(cells) - len(kept) if kept else cells.count("")
    spread = [_shown(each(kept)) if kept else "" for each in (min, median, fmean, max)]
    return name, f"{missing:,}", f"{len(set(cells) - {''}):,}", *spread


def _shown(number):
    return f"{number:,.2f}".removesuffix(".00") if abs(number) >= 1 else f"{number:.3g}"


def _plain(text):
    """Text that Markdown shows as it is."""
    return re.sub(r"[\\`*_|\[\]!~$]", r"\\\g<0>", escape(text, quote=False))


def _table(rows):
    lines = [f"| {' | '.join(map(_plain, row))} |" for row in rows[: MOST_ROWS + 1]]
    rest = f"\n\nAnd {len(rows) - len(lines):,} more." if len(rows) > len(lines) else ""
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]]) + rest


def _svg(title, results, dated):
    """Bars, or a line for more dates than bars would hold."""
    line = dated and len(results) > MOST_BARS
    if not line and len(results) > MOST_BARS:
        title, results = f"{title} (top {MOST_BARS} of {len(results):,})", results[:MOST_BARS]
    figures = [figure for _, figure in results]
    low, high = min(0, *figures), max(0, *figures)
    shares = [(figure - low) / (high - low or 1) for figure in (0, *figures)]
    height = 360 if line else 60 + 26 * len(results)
    shapes = (_line if line else _bars)(results, shares.pop(0), shares)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 760 {height}" width="760" '
        'font-family="sans-serif" font-size="13">\n<rect width="100%" height="100%" fill="#fff"/>\n'
        f'<g font-size="16" font-weight="bold">{_text(380, 26, title, "middle", 75)}</g>\n'
        + "\n".join(shapes)
        + "\n</svg>\n"
    )


def _bars(results, zero, shares):
    for at, ((label, figure), share) in enumerate(zip(results, shares, strict=True)):
        y, (left, right) = 46 + 26 * at, sorted(210 + 430 * each for each in (zero, share))
        yield _text(202, y + 15, label, "end")
        yield f'<rect x="{left:.1f}" y="{y}" width="{right - left:.1f}" height="20" fill="#37b"/>'
        yield _text(right + 6, y + 15, _shown(figure), "start")


def _line(results, zero, shares):
    ys = [320 - 270 * share for share in shares]
    times = [_days(label) for label, _ in results]
    xs = [120 + 620 * (time - min(times)) / (max(times) - min(times) or 1) for time in times]
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True))
    top, bottom = max(0, *(r[1] for r in results)), min(0, *(r[1] for r in results))
    yield f'<path d="M120 50V320M120 {320 - 270 * zero:.1f}H740" stroke="#999"/>'
    yield f'<polyline points="{points}" fill="none" stroke="#37b" stroke-width="2"/>'
    yield _text(112, 55, _shown(top), "end") + _text(112, 324, _shown(bottom), "end")
    yield _text(120, 342, results[0][0], "start") + _text(740, 342, results[-1][0], "end")


def _days(date):
    """Near enough to place a year, a month, a day or a time on an axis."""
    sizes = (365.25, 365.25 / 12, 1, 1 / 24, 1 / 1440, 1 / 86400)
    return sum(int(n) * size for n, size in zip(re.findall(r"\d+", date), sizes, strict=False))


def _text(x, y, words, anchor, most=26):
    words = "".join(filter(str.isprintable, words))  # XML has no way to write a control character
    short = words if len(words) <= most else words[: most - 1] + "…"
    whole = "" if short == words else f"<title>{escape(words)}</title>"
    return f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}">{escape(short)}{whole}</text>'
