"""Merges two edits of one text by lines, keeping each new line under its own heading."""

import re
from collections import Counter
from itertools import accumulate
from typing import NamedTuple

from tyke.safety.diff import LineMatcher

HEADING = re.compile(r"(#{1,6})\s")
LABEL = re.compile(r"\*\*.+\*\*|[^\s*+-].*:|\[.+\]")  # what people use for a heading
UNDERLINE = re.compile(r"={3,}|-{3,}")
ITEM = re.compile(r"([-*+]|\d+[.)])\s")
LABEL_DEPTH, TEXT_DEPTH = 7, 8  # below the six levels of heading


class Merged(NamedTuple):
    text: str
    doubt: str = ""  # why a person must look at it before it is saved


class OutlineLine(NamedTuple):
    text: str
    depth: int
    under: str  # the heading, label or list item that it belongs to


def merge(base: str, ours: str, theirs: str, *, independent: bool = False) -> Merged:
    """Where both changed the same lines, both versions stay whole, ours first.

    One side's lines that recur among the other's are taken as copies, and kept once, unless the
    edits are `independent`: neither writer saw the other's.
    """
    if ours == base or (ours == theirs and not independent):
        return Merged(theirs)
    if theirs == base:
        return Merged(ours)
    old, left, right = map(_outline, (base, ours, theirs))
    mine, others = _new(old, left), _new(old, right)
    copies = None if independent else _places([*mine.values()], [*others.values()])
    if copies is None:
        return _merged(old, left, right, independent)
    # Theirs was made from ours, but may have put a heading between a new line and its own.
    moved = Counter(mine.values()) - Counter(others.values())
    headings = {line.text.strip() for line in right} | {""}
    if orphans := [line for line in moved if line.under not in headings]:
        line = orphans[0]
        return Merged(theirs, f'"{line.text.strip()}" would no longer stand under "{line.under}".')
    if not moved and _unchanged(old, right).keys() <= _unchanged(old, left).keys():
        return Merged(theirs)
    numbers = [*others]
    copied = {numbers[at] for at in copies}
    rest = _joined([line for at, line in enumerate(right) if at not in copied])
    return _merged(old, left, _outline(rest), independent)


def _merged(
    old: list[OutlineLine], left: list[OutlineLine], right: list[OutlineLine], independent: bool
) -> Merged:
    in_left, in_right = _unchanged(old, left), _unchanged(old, right)
    # The lines that neither side touched cut the three texts into chunks that correspond.
    anchors = [(at, in_left[at], in_right[at]) for at in in_left if at in in_right]
    merged: list[OutlineLine] = []
    doubts: list[str] = []
    o = a = b = 0
    for next_o, next_a, next_b in [*anchors, (len(old), len(left), len(right))]:
        lines, doubt = _chunk(old[o:next_o], left[a:next_a], right[b:next_b], independent)
        merged += lines
        doubts.append(doubt)
        if next_o < len(old):  # it belongs wherever either side has put it
            moved = left[next_a].under != old[next_o].under
            merged.append(left[next_a] if moved else right[next_b])
        o, a, b = next_o + 1, next_a + 1, next_b + 1
    text = _joined(merged)
    for meant, landed in zip(merged, _outline(text), strict=True):
        if meant.under != landed.under:
            place = f'under "{landed.under}"' if landed.under else "under no heading"
            doubts.append(f'With both changes, "{meant.text.strip()}" would stand {place}.')
    return Merged(text, next(filter(None, doubts), ""))


def _chunk(
    old: list[OutlineLine], ours: list[OutlineLine], theirs: list[OutlineLine], independent: bool
) -> tuple[list[OutlineLine], str]:
    if _texts(ours) == _texts(old):
        return theirs, ""
    if _texts(theirs) == _texts(old):
        return ours, ""
    # A line of the base that is still on one side was changed or deleted by the other.
    both_replaced = all(len(_unchanged(old, side)) < len(old) for side in (ours, theirs))
    ours, theirs = [*_added(old, ours).values()], [*_added(old, theirs).values()]
    shorter, longer = sorted((ours, theirs), key=len)
    copies = _places(shorter, longer)
    if copies is not None and (both_replaced or not independent):
        pairs = dict(zip(copies, shorter, strict=True))
        return [pairs.get(at, line) for at, line in enumerate(longer)], ""
    others = set(theirs)
    twice = [line.text.strip() for line in ours if line.text.strip() and line in others]
    doubt = f'You both added "{twice[0]}". With both changes, it stands twice.' if twice else ""
    return _interleaved(ours, theirs), doubt


def _interleaved(ours: list[OutlineLine], theirs: list[OutlineLine]) -> list[OutlineLine]:
    """What goes on with the open list or section comes before either side's next heading."""
    ranked = [
        pair
        for side in (ours, theirs)
        for pair in zip(accumulate((line.depth for line in side), min), side, strict=True)
    ]
    return [line for _, line in sorted(ranked, key=lambda pair: -pair[0])]


def _outline(text: str) -> list[OutlineLine]:
    texts = text.removesuffix("\n").split("\n") if text else []
    lines: list[OutlineLine] = []
    parents: list[OutlineLine] = []
    for line, following in zip(texts, [*texts[1:], ""], strict=False):
        if not line.strip():
            lines.append(OutlineLine(line, 0, ""))
            continue
        depth = _depth(line, following)
        while parents and parents[-1].depth >= depth:
            parents.pop()
        parents.append(OutlineLine(line, depth, parents[-1].text.strip() if parents else ""))
        lines.append(parents[-1])
    for at in reversed(range(len(lines))):  # an empty line goes with what follows it
        if not lines[at].depth and at + 1 < len(lines):
            lines[at] = lines[at]._replace(depth=lines[at + 1].depth)
    return lines


def _depth(line: str, following: str) -> int:
    if heading := HEADING.match(line):
        return len(heading[1])
    depth = TEXT_DEPTH + 2 * (len(line) - len(line.lstrip()))
    if ITEM.match(line.lstrip()):
        return depth + 1
    if LABEL.fullmatch(line.rstrip()) or UNDERLINE.fullmatch(following.rstrip()):
        return LABEL_DEPTH
    return depth


def _unchanged(old: list[OutlineLine], new: list[OutlineLine]) -> dict[int, int]:
    """For each line of `old` that `new` kept, its index in `new`."""
    blocks = LineMatcher(_texts(old), _texts(new)).get_matching_blocks()
    return {block.a + n: block.b + n for block in blocks for n in range(block.size)}


def _added(old: list[OutlineLine], new: list[OutlineLine]) -> dict[int, OutlineLine]:
    kept = set(_unchanged(old, new).values())
    return {at: line for at, line in enumerate(new) if at not in kept}


def _new(old: list[OutlineLine], new: list[OutlineLine]) -> dict[int, OutlineLine]:
    """By index, the added lines that are not empty."""
    return {at: line for at, line in _added(old, new).items() if line.text.strip()}


def _places(part: list[OutlineLine], whole: list[OutlineLine]) -> list[int] | None:
    """Where the lines of `part` recur in `whole`, if they all do, and in their order."""
    places: list[int] = []
    for at, line in enumerate(whole):
        if len(places) < len(part) and line.text == part[len(places)].text:
            places.append(at)
    return places if len(places) == len(part) else None


def _joined(lines: list[OutlineLine]) -> str:
    return "".join(f"{line.text}\n" for line in lines)


def _texts(lines: list[OutlineLine]) -> list[str]:
    return [line.text for line in lines]
