"""Replaces text in a Word file: pairs old lines with new ones, and adds or removes the others."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from tyke.core.errors import ToolError
from tyke.documents.read.formatted.pieces import from_pieces
from tyke.documents.read.formatted.word import WordReader
from tyke.documents.write import word_blocks as blocks
from tyke.documents.write.word_package import WordPackage, XmlNode
from tyke.documents.write.word_typing import MARKS, NOTES, Typist, usual_run, write_back
from tyke.documents.write.word_view import PARAGRAPH, ShownLine, Stretch, WordView, find

RULE = re.compile(r"\|[-:| ]*-[-:| ]*")  # under a table's first row
HEADING = re.compile(r"#{1,6} ")


class Replaced(NamedTuple):
    data: bytes | None  # None if the text is not there, or is ambiguous
    lines: list[int]  # of each place that has it
    text: str = ""  # the document's, if no place has it


def replace(data: bytes, old: str, new: str, every: bool = False, line: int = 0) -> Replaced:
    """Put `new` for `old`: everywhere, or at its one place. `line` chooses among several."""
    old, new = (re.sub(r"\r\n?", "\n", text) for text in (old, new))
    if not old.strip("\n"):
        raise ToolError("old_text has only line breaks. Include the words around them.")
    package = WordPackage(data)
    lines = WordView(package).lines()
    matches, only_shown = find(lines, old)
    if only_shown and not matches and not every:
        raise ToolError(f"old_text is not in the document's own text. {MARKS}")
    if line and not every:
        matches = [match for match in matches if match[0].number == line] or matches
    places: dict[object, int] = {}
    for match in matches:
        places.setdefault(_place(match[0]), match[0].number)
    if not places:
        return Replaced(None, [], from_pieces(WordReader(package, package.main).pieces()).text)
    if len(places) > 1 and not every:
        return Replaced(None, [*places.values()])
    if old.startswith("\n"):
        new = new.lstrip("\n")
    if old.endswith("\n"):
        new = new.rstrip("\n")
    editor, done, end = WordEditor(package, lines, Typist(old, new)), set(), (0, 0)
    for match in matches:
        if (match[0].line.number, match[0].start) >= end:  # it overlaps no earlier one
            editor.change(*_widened(match, new))
            done.add(_place(match[0]))
            end = match[-1].line.number, match[-1].end
    editor.finish()
    if (saved := package.saved()) == data and not every:
        raise ToolError(f"Nothing would change. {MARKS}")
    return Replaced(saved, [number for place, number in places.items() if place in done])


def _place(stretch: Stretch) -> object:
    """Headers that say the same are shown once, and so are changed as one."""
    line = stretch.line
    return line.text() if line.kind == "aside" else line, stretch.start


def _widened(match: list[Stretch], new: str) -> tuple[list[Stretch], str]:
    """A match that begins or ends within a mark or a label takes in the rest, and so does `new`."""
    match = match.copy()
    letters, start = match[0].line.letters, match[0].start
    while (
        0 < start < len(letters)
        and "text" != letters[start].role == letters[start - 1].role != "label"
    ):
        start -= 1
        new = letters[start].text + new
    match[0] = match[0]._replace(start=start)
    letters, end = match[-1].line.letters, match[-1].end
    while 0 < end < len(letters) and "text" != letters[end].role == letters[end - 1].role:
        new += letters[end].text
        end += 1
    match[-1] = match[-1]._replace(end=end)
    return match, new


class WordEditor:
    def __init__(self, package: WordPackage, lines: list[ShownLine], typist: Typist) -> None:
        self._package, self._lines, self._typist = package, lines, typist
        self._touched: dict[ShownLine, None] = {}
        self._rows_to_remove: list[XmlNode] = []
        self._to_join: list[tuple[XmlNode, XmlNode]] = []
        self._labelled: dict[str, list[ShownLine]] = {}  # by the pattern of their labels
        for line in lines:
            if line.kind == "paragraph":
                self._labelled.setdefault(_shape(line.text("label")), []).append(line)

    def change(self, match: list[Stretch], new: str) -> None:
        olds = [stretch for stretch in match if stretch.line.paragraphs]
        self._touched.update(dict.fromkeys(stretch.line for stretch in olds))
        first, last = olds[0], olds[-1]
        texts = self._split(olds, new)
        same_words = "".join(map(_own_text, olds)).split() == "".join(texts).split()
        same_words = same_words or " ".join(map(_own_text, olds)).split() == new.split()
        if len(olds) == 1 < len(texts) and first.line.kind == "paragraph":
            stays_first = _likeness(first, texts[0]) > _likeness(first, texts[-1])
            if same_words or (last.has_tail and (first.has_head or stays_first)):
                texts = [PARAGRAPH.join(self._bare(first, text) for text in texts)]
        elif len(texts) == 1 < len(olds) and (same_words or (first.has_head and last.has_tail)):
            if self._join(olds, texts[0]):
                return
            texts.append("")
        pairs = dict(_pairs(olds, texts))
        for index, stretch in enumerate(olds):
            if index not in pairs:
                self._clear(stretch)
        partners = {text: olds[old] for old, text in pairs.items()}
        previous: tuple[ShownLine, XmlNode] | None = None
        for index, text in enumerate(texts):
            if partner := partners.get(index):
                self._retype(partner, text)
                previous = partner.line, blocks.block_of(partner.line, last=True)
            elif previous:
                previous = previous[0], self._add(olds, *previous, text, after=True)
            else:
                line = next(iter(partners.values()), first).line
                self._add(olds, line, blocks.block_of(line, last=False), text, after=False)

    def finish(self) -> None:
        letters = (letter for line in self._touched for letter in line.letters)
        erased = {each.node for each in letters if each.node is not None and not each.kept}
        notes = {node for node in erased if node.tag in NOTES}
        shortened = {blocks.paragraph_of(node) for node in erased if node.tag != "p"}
        for line in self._touched:
            write_back(line)
        for first, second in reversed(self._to_join):
            blocks.join(first, second)
        for line in self._touched:
            for paragraph in line.paragraphs:
                text = "".join(each.text or "" for each in paragraph.iter("t"))
                if paragraph in shortened and not text.strip():
                    notes.update(blocks.remove_paragraph(paragraph))
                blocks.split(paragraph)
        for row in self._rows_to_remove:
            notes.update(blocks.remove_row(row))
        blocks.remove_notes(self._package, notes)
        blocks.repeat_in_fallbacks(node for line in self._touched for node in line.paragraphs)

    def _split(self, olds: list[Stretch], new: str) -> list[str]:
        """The paragraphs and rows of `new`."""
        in_paragraphs = all(stretch.line.kind == "paragraph" for stretch in olds)
        if len(olds) == 1 and not in_paragraphs and not _has_frame(olds[0]):
            return [new]
        boundary = r"\n\s*?\n|\n"
        if not in_paragraphs or any("\n" in _own_text(stretch) for stretch in olds):
            starts = "|".join([r"\|", *filter(None, self._labelled)])
            boundary = rf"\n\s*?\n|\n(?={starts})|(?<=\|)\n"
        texts = re.split(boundary, new)
        edges = {0: olds[0].has_head}
        edges[len(texts) - 1] = olds[-1].has_tail or edges.get(len(texts) - 1, False)
        return [
            text
            for index, text in enumerate(texts)
            if edges.get(index) or (text.strip() and not RULE.fullmatch(text))
        ]

    def _bare(self, stretch: Stretch, text: str) -> str:
        """`text` without the label that its paragraph gets by itself."""
        label = stretch.line.text("label")
        named = any(letter.role == "label" for letter in stretch.letters)
        if not label or (not named and re.match(_shape(label), _own_text(stretch))):
            return text
        if stretch.start < len(label) and named:
            text = label[: stretch.start] + text  # the match may begin within the label
            if not re.match(_shape(label.lstrip()), text.lstrip()):
                return text[stretch.start :].lstrip()
        elif not text.lstrip().startswith(label.lstrip()) or stretch.has_head:
            return text
        return re.sub(f"^ *{_shape(label.lstrip())}", "", text)

    def _retype(self, stretch: Stretch, text: str) -> None:
        text = self._bare(stretch, text)
        if HEADING.match(text) and not stretch.has_head and not HEADING.match(_own_text(stretch)):
            raise ToolError("An edit keeps a paragraph's style. Delete it, and add a new heading.")
        letters = [letter for letter in stretch.letters if letter.role != "label"]
        self._typist.retype(stretch.line, letters, text)

    def _clear(self, stretch: Stretch) -> None:
        self._retype(stretch, "")
        if stretch.line.kind == "row" and not (stretch.has_head or stretch.has_tail):
            self._rows_to_remove.append(blocks.block_of(stretch.line, last=False))

    def _join(self, olds: list[Stretch], text: str) -> bool:
        """Make one paragraph of several, if they stand side by side."""
        first, *others = (stretch.line.paragraphs[0] for stretch in olds)
        if any(stretch.line.kind != "paragraph" for stretch in olds):
            return False
        if any(node.parent is not first.parent or blocks.ends_section(node) for node in others):
            return False
        letters = [each for stretch in olds for each in stretch.letters if each.role != "label"]
        self._typist.retype(olds[0].line, letters, self._bare(olds[0], text))
        self._to_join += [(first, node) for node in reversed(others)]
        return True

    def _add(
        self, olds: list[Stretch], line: ShownLine, beside: XmlNode, text: str, *, after: bool
    ) -> XmlNode:
        """A new paragraph or row, made like the nearest of its kind."""
        at = self._lines.index(line)
        if text.startswith("|"):
            if beside.tag != "tr":
                raise ToolError("An edit adds rows only to a table that is there. Append a table.")
            node = blocks.row_like(beside, text)
        else:
            if beside.tag == "tr":
                beside = next(node for node in beside.above() if node.tag == "tbl")
            named = any(each.role == "label" for stretch in olds for each in stretch.letters)
            model, text = self._model(at, text, named)
            paragraph, run = (model.paragraphs[0], usual_run(model)) if model else (None, None)
            node = blocks.paragraph_like(paragraph, run, beside, text)
        beside.put_beside(node, after=after)
        return node

    def _model(self, at: int, text: str, labels_named: bool) -> tuple[ShownLine | None, str]:
        """The line that a new paragraph beside line `at` is to look like, and its own text."""
        line = self._lines[at]

        def nearest(lines: list[ShownLine]) -> ShownLine | None:
            return min(lines, key=lambda each: abs(each.number - line.number - 1), default=None)

        for shape in sorted(filter(None, self._labelled), key=len, reverse=True):
            # Where the numbers were typed by hand, the new one is text too.
            if (label := re.match(shape, text)) and not re.match(shape, line.text("text")):
                return nearest(self._labelled[shape]), text[label.end() :]
        if heading := HEADING.match(text):
            alike = [each for each in self._lines if each.text("label").startswith(heading[0])]
            if not alike:
                raise ToolError(f"The document has no {heading[0]}heading to take the style of.")
            return nearest(alike), text[heading.end() :]
        label_here = line.text("label")
        if line.kind == "row" or HEADING.match(label_here) or (label_here and labels_named):
            return nearest(self._labelled.get("", [])), text
        return line, text


def _shape(label: str) -> str:
    """Matches the labels of the other items of this one's list."""
    shapes = {"digits": r"\d+", "letters": r"(?:[a-zA-Z]|[ivxl]+|[IVXL]+)"}
    found = re.finditer(r"(?P<digits>\d+)|(?P<letters>\b(?:[a-zA-Z]|[ivxlIVXL]+)\b)|.", label)
    return "".join(shapes.get(each.lastgroup or "") or re.escape(each[0]) for each in found)


def _own_text(stretch: Stretch) -> str:
    return "".join(letter.text for letter in stretch.letters if letter.role != "label")


def _has_frame(stretch: Stretch) -> bool:
    return any(letter.role == "frame" and letter.text.strip() for letter in stretch.letters)


def _likeness(stretch: Stretch, text: str) -> float:
    if (stretch.line.kind == "row") != text.startswith("|") and not stretch.has_head:
        return -1
    old, new = (re.findall(r"\w+", each) for each in (_own_text(stretch), text))
    return SequenceMatcher(None, old, new).ratio()


def _pairs(olds: list[Stretch], texts: list[str]) -> Iterator[tuple[int, int]]:
    """Which old line becomes which new one. Those that go on outside the match have no choice."""
    left, right = range(len(olds)), range(len(texts))
    if olds[0].has_head and right:
        yield 0, 0
        left, right = left[1:], right[1:]
    if olds[-1].has_tail and left and right:
        yield left[-1], right[-1]
        left, right = left[:-1], right[:-1]
    if len(left) == 1 == len(right):
        yield left[0], right[0]
    else:
        likeness = {(i, j): _likeness(olds[i], texts[j]) for i in left for j in right}
        yield from _best_pairs(likeness, left, right)


def _best_pairs(
    likeness: dict[tuple[int, int], float], left: range, right: range
) -> Iterator[tuple[int, int]]:
    """The most alike, and then the same for the lines before them and after them."""
    if not left or not right:
        return
    pairs = ((i, j) for i in left for j in right)
    middle = left[len(left) // 2]
    i, j = max(pairs, key=lambda pair: (likeness[pair], -abs(pair[0] - middle), -pair[1]))
    if len(left) == len(right) and likeness[i, j] < 0.5:
        yield from ((i, j) for i, j in zip(left, right, strict=True) if likeness[i, j] >= 0)
    elif likeness[i, j] >= 0:
        yield from _best_pairs(likeness, range(left.start, i), range(right.start, j))
        yield i, j
        yield from _best_pairs(likeness, range(i + 1, left.stop), range(j + 1, right.stop))
