"""Reads a MEMORY.md as facts, each with all that it stands under, and finds one by its words."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tyke.core.errors import ToolError

BULLET = r"\s*(?:[-*+](?:\s+|$))?"
LONGEST_HEADING = 60
LABEL = 7  # the level of a line such as **Ann** or Ann:, which is below that of any heading


class Fact(NamedTuple):
    line: int  # from 1
    owners: tuple[str, ...]  # its headings, and the bullets that it is indented under
    text: str

    def __str__(self) -> str:
        return f"- ({' > '.join(self.owners)}) {self.text}" if self.owners else f"- {self.text}"


def read_facts(lines: Sequence[str]) -> Iterator[Fact]:
    above: list[tuple[int, str]] = []  # each owner, after its level
    fenced = False
    for at, line in enumerate(lines):
        if line.lstrip().startswith("```"):
            fenced = not fenced
            continue
        if not line.strip(" \t-=*"):  # empty, a rule or an underline
            continue
        heading = None if fenced else _heading(line, lines[at + 1 : at + 2])
        indent = len(line.expandtabs(4)) - len(line.expandtabs(4).lstrip())
        level, text = heading or (LABEL + 1 + indent, bare(line))
        while above and above[-1][0] >= level:
            above.pop()
        if not heading:
            yield Fact(at + 1, tuple(name for _, name in above), text)
        if level > 1 or text.casefold() not in ("memory", "memory.md"):  # the file's own title
            above.append((level, text[:LONGEST_HEADING]))


def _heading(line: str, below: Sequence[str]) -> tuple[int, str] | None:
    if found := re.match(r" {0,3}(#{1,6})\s", line):
        return len(found[1]), bare(line[found.end() :]).rstrip(" #")
    if line[0].isspace() or line[:2] in ("- ", "* ", "+ "):
        return None
    if below and re.fullmatch(r"(=+|-{2,})\s*", below[0]):
        return 1 if below[0][0] == "=" else 2, bare(line)
    if len(line) <= LONGEST_HEADING and re.fullmatch(r"\*\*[^*.]+\*\*|.+:", line.rstrip()):
        return LABEL, bare(line).strip("*:")
    return None


def bare(line: str) -> str:
    """A fact on one line, without its bullet."""
    return " ".join(re.sub(BULLET, "", line, count=1).split())


def find(facts: Sequence[Fact], given: str) -> tuple[list[Fact], str]:
    """The copies of the one fact that `given` names, if any, and its words without the owners."""
    if not (given := bare(given)).rstrip("."):
        raise ToolError("old_fact is empty. Give the fact as you remember it.")
    words = given
    found = [fact for fact in facts if _plain(bare(str(fact))) == _plain(given)]
    if found:
        words = found[0].text
    else:
        found = _holding(facts, given)
    if not found and (owned := re.fullmatch(r"\((.+?)\) (.+)", given)):
        names, words = {_plain(name) for name in owned[1].split(">")}, owned[2]
        found = _holding([f for f in facts if names <= set(map(_plain, f.owners))], words)
    if len({_plain(str(fact)) for fact in found}) > 1:
        choices = "\n".join(list(dict.fromkeys(map(str, found)))[-10:])
        raise ToolError(f"Several facts have that text. Give one of these whole:\n{choices}")
    return found, words


def _holding(facts: Sequence[Fact], words: str) -> list[Fact]:
    pattern = _pattern(words)
    found = [fact for fact in facts if pattern.search(fact.text)]
    whole = [fact for fact in found if _plain(fact.text) == _plain(words)]
    return whole if whole and len({fact.owners for fact in found}) == 1 else found


def corrected(line: str, words: str, new: str) -> str:
    """`line` with `new` in place of `words`. It is empty if nothing remains."""
    text = re.sub(BULLET, "", line, count=1)
    bullet = line.removesuffix(text)
    if _plain(text) == _plain(words):
        return bullet + new if new else ""
    before, after, *more = _pattern(words).split(text)
    if more:
        raise ToolError(f"That text is in this fact more than once. Give it whole:\n{line}")
    if not new:
        if after.strip(" ."):
            rest = before + after.lstrip(" ,;.")
        else:
            rest = before.rstrip(" ,;.") + after.strip()
        return bullet + rest if rest.strip(" .") else ""
    # A model often names a part, and then gives the new fact with the words around it.
    pieces = new.rstrip(".").split() if after.strip() else new.split()
    sizes = range(len(pieces) - 1, 0, -1)
    start = next((n for n in sizes if _keys(pieces[:n]) == _keys(before.split()[-n:])), 0)
    end = next((n for n in sizes if _keys(pieces[-n:]) == _keys(after.split())[:n]), 0)
    middle = " ".join(pieces[start : len(pieces) - end])
    if not middle:
        return corrected(line, words, "")
    return bullet + before + (middle.rstrip(",;") if after.strip() else middle) + after


def _pattern(words: str) -> re.Pattern[str]:
    """Whole words only, in scripts that have spaces: `nuts` is not in `peanuts`."""
    letter = r"[0-9A-Za-zÀ-ԯ]"
    spaced = r"\s+".join(map(re.escape, words.rstrip(".").split()))
    return re.compile(f"(?<!{letter}){spaced}(?!{letter})", re.IGNORECASE)


def _keys(words: Sequence[str]) -> list[str]:
    return [key for word in words if (key := word.casefold().strip(",;."))]


def _plain(text: str) -> str:
    return " ".join(text.split()).casefold().rstrip(".")
