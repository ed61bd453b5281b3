"""Takes short points from each portion of a text, and combines them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from tyke.core.errors import ToolError
from tyke.core.messages import Json
from tyke.core.text import listed
from tyke.documents.read.document import Block
from tyke.extensions.read_all.portions import Portion, place, portions, shown, size_of
from tyke.extensions.read_all.reader import (
    Overlong,
    PartReader,
    Unanswered,
    record,
)

KINDS = {
    "summary": "say what the text is about: a summary, an overview or the main points",
    "list": "find every item of some kind in the text",
    "question": "answer a question about something in the text",
}
SUMMARY = "Give the main points of the text above for this task: at most {most} short sentences."
FIND = (
    "List all that the text above states for this task, as short points, in its own words. "
    "If it states nothing for the task, give an empty list."
)
SAMPLE = "The Tern sails at 9:00. Tea is served on deck. The last boat leaves at 18:30."
FOUND: list[tuple[str, list[str]]] = [
    ("list the prices", []),
    ("list every time of sailing", ["The Tern sails at 9:00", "The last boat leaves at 18:30"]),
]
CONDENSE = "Merge the notes above into at most {most} short sentences. Keep what the task needs."
LANGUAGE = " Write in the language of the task."
FULL_LIST = 20  # a small model gives no more at once, or it may never stop
MOST_ROUNDS = 8


class Point(NamedTuple):
    name: str  # of its file
    text: str
    place: str = ""


@dataclass
class Gathered:
    points: list[Point] = field(default_factory=list)
    unread: dict[str, str] = field(default_factory=dict)  # by place, why


def gather(
    reader: PartReader, what: str, parts: Sequence[Portion], task: str, summary: bool
) -> Gathered:
    """The points of all `parts`, in order. One that a file repeats is given once."""
    most = None
    if summary:  # a short text gets more for each part
        least, greatest = (2, 6) if reader.small else (8, 20)
        most = max(least, min(greatest, 3 * greatest // len(parts)))
    whole = Gathered()
    for each in reader.each(f"Reading {what}", lambda p: _read(reader, p, task, most), parts):
        whole.points += each.points
        whole.unread |= each.unread
    if len(whole.unread) >= len(parts) and not whole.points:
        raise ToolError(f"The model gave no usable reply for any part of {what}.")
    whole.points = _distinct(whole.points)
    return whole


def _read(reader: PartReader, part: Portion, task: str, most: int | None) -> Gathered:
    smaller = part.halves()
    order = SUMMARY.format(most=most) + LANGUAGE if most else FIND
    capped = reader.small and reader.strict and smaller and not most
    try:
        if reader.small:
            texts = _sentences(reader, part.text, task, order, FULL_LIST if capped else most)
            points = [Point(part.name, text, _place_of(text, part)) for text in texts]
        else:
            points = _placed(reader, part, task, order)
        if capped and len(points) == FULL_LIST:
            raise Overlong  # there may be more
        return Gathered(points)
    except Unanswered as error:
        if not (isinstance(error, Overlong) and smaller):
            return Gathered(unread={f"{part.place} of {part.name}": "got no usable reply."})
    halves = [_read(reader, half, task, most) for half in smaller]
    unread = {where: why for half in halves for where, why in half.unread.items()}
    return Gathered([point for half in halves for point in half.points], unread)


def _sentences(reader: PartReader, text: str, task: str, order: str, most: int | None) -> list[str]:
    """Those that are not empty, each once."""
    points: Json = {"type": "array", "items": {"type": "string"}}
    if most and reader.strict:
        points["maxItems"] = most
    examples = []
    if order == FIND:  # with none, a small model finds the empty list too easy
        examples = [(_prompt(SAMPLE, asked, order), {"points": said}) for asked, said in FOUND]
    asked = _prompt(text, task, order)
    found = reader.ask(asked, record(points=points), examples=examples)["points"]
    return list(dict.fromkeys(filter(None, map(_one_line, found))))


def _placed(reader: PartReader, part: Portion, task: str, order: str) -> list[Point]:
    """A large model reads many pages at once, so it says which block each point is from."""
    blocks = dict(enumerate(part.blocks, 1))
    text = part.opening + "\n\n".join(f"[{n}] {shown(block)}" for n, block in blocks.items())
    item = record(point={"type": "string"}, block={"type": "integer"})
    order += " With each point, give the number in brackets of the block that it comes from."
    reply = reader.ask(_prompt(text, task, order), record(points={"type": "array", "items": item}))
    points = []
    for each in reply["points"]:
        within = Portion(part.name, [blocks[each["block"]]]) if each["block"] in blocks else part
        if text := _one_line(each["point"]):
            points.append(Point(part.name, text, _place_of(text, within)))
    return points


def _prompt(text: str, task: str, order: str) -> str:
    return f"<text>\n{text}\n</text>\n\nTask: {task}\n\n{order}"


def _one_line(text: str) -> str:
    return " ".join(text.split()).removeprefix("- ")


def _place_of(text: str, part: Portion) -> str:
    """Where the point is, if it is a quotation. Else the place of the whole portion."""
    for block in part.blocks:
        if (at := block.text.find(text)) >= 0:
            return place([block._replace(text="", line=block.line + block.text.count("\n", 0, at))])
    return part.place


def _distinct(points: Iterable[Point]) -> list[Point]:
    same: dict[tuple[str, str], list[Point]] = {}
    for point in points:
        same.setdefault((point.name, point.text.casefold().rstrip(".。")), []).append(point)
    return [
        group[0]._replace(place=listed(list(dict.fromkeys(each.place for each in group)), 3))
        for group in same.values()
    ]


def condensed(reader: PartReader, points: Sequence[Point], task: str, room: int) -> list[Point]:
    """Fewer points, which fit in `room` bytes. They no longer have a file or a place."""
    most = 5 if reader.small else 30
    order = CONDENSE.format(most=most) + LANGUAGE
    several = len({point.name for point in points}) > 1
    lines = [f"{point.name}: {point.text}" if several else point.text for point in points]
    for _ in range(MOST_ROUNDS):
        notes = [Block(line, "paragraph", None, 1) for line in lines]
        parts = [part.text for part in portions("", notes, reader.size)]
        merged = reader.each(
            "Condensing the points", lambda text: _sentences(reader, text, task, order, most), parts
        )
        shorter = list(dict.fromkeys(line for each in merged for line in each))
        if not shorter or size_of("".join(shorter)) >= size_of("".join(lines)):
            break
        lines = shorter
        points = [Point("", line) for line in lines]
        if size_of(bulleted(points)) <= room:
            return points
    raise ToolError("The model could not condense what it found. Ask about less at a time.")


def bulleted(points: Iterable[Point], named: bool = False) -> str:
    """A Markdown list. With `named`, each file's points stand under its name."""
    lists = []
    for name, group in groupby(points, lambda point: point.name if named else ""):
        lines = [f"{name}:"] if name else []
        lines += [f"- {p.text} ({p.place})" if p.place else f"- {p.text}" for p in group]
        lists.append("\n".join(lines))
    return "\n\n".join(lists)
