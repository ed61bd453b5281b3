"""Reads what Word and PowerPoint both embed: equations, charts and diagrams."""

from xml.etree.ElementTree import Element

from tyke.documents.read.formatted.package import Package, value
from tyke.documents.read.formatted.pieces import BodyPiece, TableCell, paragraph, table
from tyke.documents.read.formatted.spans import TextRun, grouped


def equation(element: Element) -> str:
    """On one line, such as `(a+b)/2`."""
    if element.tag == "t":
        return element.text or ""
    parts = [(child.tag, equation(child)) for child in element if not child.tag.endswith("Pr")]
    texts = [text for _, text in parts]
    part = dict(parts)
    lowered = f"_{grouped(part['sub'])}" if part.get("sub") else ""
    raised = f"^{grouped(part['sup'])}" if part.get("sup") else ""
    base = part.get("e", "")
    match element.tag:
        case "f":
            return "/".join(map(grouped, texts))
        case "sSup" | "sSub" | "sSubSup":
            return grouped(base) + lowered + raised
        case "nary":
            return f"{value(element, 'naryPr/chr') or '∫'}{lowered}{raised} {base}"
        case "rad":
            return f"({base})^(1/{part['deg']})" if part.get("deg") else f"√({base})"
        case "d":
            opening, closing = value(element, "dPr/begChr"), value(element, "dPr/endChr")
            return f"{opening or '('}{', '.join(texts)}{closing or ')'}"
        case "m" | "eqArr":
            return "; ".join(texts)
        case "mr" | "func" | "limLow" | "limUpp":
            return " ".join(texts)
    return "".join(texts)


def graphic(package: Package, part: str, element: Element) -> list[BodyPiece]:
    """A chart's figures or a diagram's words, for a `chart` or `relIds` element of `part`."""
    root = package.xml(package.target(part, element.get("r:id") or element.get("r:dm")))
    if element.tag == "chart":
        return _chart(root)
    return [piece for each in root.iter("p") for piece in paragraph([TextRun(_words(each))], "-")]


def _chart(root: Element) -> list[BodyPiece]:
    rows: list[list[str]] = [["Category"]]
    for column, series in enumerate(root.iter("ser"), 1):
        labels = _points(series, "cat") or _points(series, "xVal")
        rows[0].append(" ".join(_points(series, "tx").values()) or f"Series {column}")
        for index, figure in (_points(series, "val") or _points(series, "yVal")).items():
            label = labels.get(index, str(index + 1))
            row = next((r for r in rows[1:] if r[0] == label and len(r) <= column), None)
            if row is None:
                rows.append(row := [label])
            row += [""] * (column - len(row)) + [figure]
    title = root.find("chart/title")
    caption = "[Chart]" if title is None else f"[Chart: {_words(title)}]"
    cells = [[TableCell(paragraph([TextRun(text)])) for text in row] for row in rows]
    return [BodyPiece(caption), *(table(cells) if rows[1:] else ())]


def _points(series: Element, tag: str) -> dict[int, str]:
    """The values that were saved with the chart, the innermost labels first."""
    points: dict[int, str] = {}
    for point in series.findall(f"{tag}//pt"):
        points.setdefault(int(point.get("idx", 0)), point.findtext("v", ""))
    return points


def _words(element: Element) -> str:
    return "".join(each.text or "" for each in element.iter("t"))
