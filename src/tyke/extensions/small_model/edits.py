"""Shows a model the lines that an order may mean, and makes edits of those that it picks."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from tyke.core.errors import ToolError
from tyke.core.messages import Json
from tyke.documents.search.passages import SENTENCE
from tyke.extensions.small_model import mentions
from tyke.extensions.small_model.asking import TEXT, closed, one_of
from tyke.tools.builtin.syntax import broken_by

WHOLE_CHARS, WHOLE_LINES = 1000, 30  # a file up to this size is shown whole
MOST_LINES, MOST_JOINED, LONGEST_LINE = 10, 4, 200
LISTS = (".md", ".txt", ".csv")  # an edit of one of their lines must not take in its neighbours


class Piece(NamedTuple):
    line: int  # 0 for a sentence of prose, or for several lines
    text: str
    is_heading: bool  # it is shown only to place other lines, and may not be changed

    def indented(self, new: str) -> str:
        """A model miscounts spaces, so a changed line keeps its own."""
        if not (self.line and new.strip()) or "\n" in new or new.strip() == self.text.strip():
            return new
        return self.text.removesuffix(self.text.lstrip()) + new.lstrip()

    def replaced(self, whole: str, new: str) -> str:
        *above, rest = whole.split("\n", max(self.line - 1, 0))
        return "\n".join([*above, rest.replace(self.text, new, 1)])


class Lines:
    """The model names a line by its text, which it picks far better than a number."""

    def __init__(self, texts: Mapping[str, str], task: str, redact: Callable[[str], str]) -> None:
        self._texts, self._words = texts, mentions.stems(task)
        self._pieces = {name: _pieces(name, text, task, redact) for name, text in texts.items()}
        self.shown = "\n\n".join(
            "\n".join([f"{name}:", *(label for label in found if "\n" not in label)])
            for name, found in self._pieces.items()
        )

    def schema(self, *, removing: bool) -> Json:
        new, options = {} if removing else {"new_text": TEXT}, []
        for name, found in self._pieces.items():
            labels = [k for k, v in found.items() if not (v.is_heading or (removing and "\n" in k))]
            if labels:
                options.append(closed(path={"const": name}, old_text=one_of(labels), **new))
        if not options:
            raise ToolError(f"Nothing in {', '.join(self._texts)} matches that.")
        return {"anyOf": options}

    def edits(self, picked: Sequence[Json]) -> list[Json]:
        """The arguments of `edit_file`, from the last line up, so that the numbers hold."""
        edits = []
        for args in picked:
            name, new = args["path"], args.get("new_text", "")
            piece, text = self._pieces[name].pop(args["old_text"], None), self._texts[name]
            if not piece or new.rstrip() == args["old_text"].rstrip():
                continue
            new, ends = piece.indented(new), (1, len(text.rstrip().split("\n")))
            # It has to pick some line, even if the order is about none of them.
            words = self._words | mentions.stems(new)
            lost = (line for line in piece.text.split("\n") if line.strip() not in new)
            is_meant = all(words & mentions.stems(f"{line} {piece.line or ''}") for line in lost)
            if not (is_meant or piece.line in ends):
                raise ToolError(f"No line of {name} matches that.")
            if new and broken_by(name, text.encode(), piece.replaced(text, new).encode()):
                raise ToolError(f"The model's change would have broken {name}.")
            place = {"line": piece.line} if piece.line else {"old_text": piece.text}
            edits.append({"path": name, **place, "new_text": new})
        return sorted(edits, key=lambda args: -args.get("line", 0))


def addition(old: str, new: str, order: str) -> str:
    """What is to be appended, less the file's own lines, with which a model may lead or go on."""
    lines = new.removeprefix(old.rstrip("\n") + "\n").splitlines(keepends=True)
    there, said = set(old.splitlines()), mentions.stems(order)
    loose = (line for line in lines if line[0].isalnum() and not mentions.stems(line) & said)
    copies = [line for line in loose if line.rstrip("\n") in there]
    if len(copies) * 2 > len(lines):  # a few may be right, as the `end` of a block is
        lines = [line for line in lines if line not in copies]
    return "".join(lines)


def _pieces(name: str, text: str, task: str, redact: Callable[[str], str]) -> dict[str, Piece]:
    """By the text that the model is shown, which tells equal lines apart."""
    lines = text.split("\n")
    by_line = max(map(len, lines)) <= LONGEST_LINE and not name.lower().endswith(".docx")
    if not by_line:
        lines = [each.rstrip() for each in SENTENCE.findall(text)]
    pieces: dict[str, Piece] = {}
    headings = _headings(lines)
    is_short = len(text) <= WHOLE_CHARS and len(lines) <= WHOLE_LINES
    best = range(len(lines)) if is_short else _best_lines(lines, headings, task)
    for index in sorted({*best, *(headings[each] for each in best)}):
        label = redact(lines[index])
        if label.strip():
            label = f"{label} #{index + 1}" if label in pieces else label
            pieces[label] = Piece(index + 1 if by_line else 0, lines[index], index not in best)
    is_code = is_short and by_line and not name.lower().endswith(LISTS)
    for start, size in product(best if is_code else (), range(2, MOST_JOINED + 1)):
        joined = "\n".join(lines[start : start + size])  # as a model names a function, whole
        if text.count(joined) == 1 and joined == redact(joined).strip("\n"):
            pieces.setdefault(joined, Piece(0, joined, False))
    return pieces


def _best_lines(lines: Sequence[str], headings: Sequence[int], task: str) -> list[int]:
    """The indexes of the best lines, and of the first and the last.

    A line also counts the words of its heading, so "mail timeout" finds `timeout` under `[mail]`.
    """
    wanted = mentions.stems(task)
    own = [wanted & mentions.stems(line) for line in lines]
    spread = Counter(stem for found in own for stem in found)
    scores = {
        index: sum(math.log(1 + len(lines) / spread[s]) for s in found | own[headings[index]])
        for index, found in enumerate(own)
        if lines[index].strip()
    }
    ranked = sorted(scores, key=lambda index: -scores[index])[:MOST_LINES]
    best = [index for index in ranked if 0 < scores[index] >= 0.8 * scores[ranked[0]]]
    edges = (*[*scores][:1], *[*scores][-1:])
    return best + [at for at in edges if lines[at][0] != "[" and not lines[at].endswith(":")]


def _headings(lines: Sequence[str]) -> list[int]:
    """For each line, the nearest one above that is indented less, or that opens its block."""
    headings: list[int] = []
    above: list[tuple[int, int]] = []  # indents and indexes, the outermost first
    opening = 0
    for index, line in enumerate(lines):
        if line.startswith("[") or (index and not lines[index - 1].strip()):
            opening = index
        if line.strip():
            indent = len(line) - len(line.lstrip())
            above = [*(each for each in above if each[0] < indent), (indent, index)]
        headings.append(above[-2][1] if len(above) > 1 else opening)
    return headings
