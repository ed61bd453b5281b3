"""Types new text over old within one line of a Word file, changing only the letters that differ."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import accumulate, groupby
from os.path import commonprefix
from unicodedata import normalize

from tyke.core.errors import ToolError
from tyke.documents.write.word_package import XmlNode, text_markup
from tyke.documents.write.word_view import LOOKALIKES, PARAGRAPH, Letter, ShownLine, pattern

# Words, spaces and signs. Chinese and Japanese have no spaces, so there each letter counts.
TOKEN = re.compile(r"(?:[^\W_\u2e80-\u9fff]|[\u0300-\u036f])+|\s+|.[\u3099\u309a]?")
PLAIN = {ord(each): group[0] for group in LOOKALIKES for each in group}
NOTES = ("footnoteReference", "endnoteReference")
WRAPPERS = ("hyperlink", "fldSimple", "ins", "moveTo")  # text typed beside one stays outside it
# What belongs to one paragraph, run or row, and not to another that is made like it.
UNIQUE = (
    *("sectPr", "pageBreakBefore", "tblHeader", "vMerge", "ins", "del", "moveFrom", "moveTo"),
    *("pPrChange", "rPrChange", "trPrChange", "tcPrChange", "cellIns", "cellDel"),
)
SPLIT = "tykeSplit"  # stands in a run until its paragraph is split there
MARKS = (
    "Numbers of lists and notes, comments, deleted text and the addresses of links are shown with "
    "the text, but cannot be edited."
)
CELLS = "Keep the number of cells in a row, and what merged cells show."


class Typist:
    """Notes changes on letters. `write_back` then puts them in the XML."""

    def __init__(self, old: str, new: str) -> None:
        # A curly quote counts as a straight one, and so on, unless the edit itself has it.
        self._typed = {*TOKEN.findall(old), *TOKEN.findall(new)}

    def retype(self, line: ShownLine, letters: list[Letter], text: str) -> None:
        """A mark that `text` repeats holds what is on each side of it in place."""
        stretch: list[Letter] = []
        left: list[Letter] = []
        lost = flatten = False
        for group in _groups(letters):
            shown = _text(group)
            if group[0].role == "text" or not shown.strip():
                for letter in group:
                    flatten = flatten and letter.shifted
                    if flatten:
                        letter.kept = False
                    else:
                        stretch.append(letter)
            elif found := re.search(r"(?<!\\)" + pattern(shown.strip()), text):
                self._between(line, left, stretch, group, text[: found.start()], lost)
                stretch, left, text, lost = [], group, text[found.end() :], False
            elif group[0].role == "frame" and "|" in shown and text.strip():
                raise ToolError(CELLS)
            else:
                lost, flatten = True, group[0].shifted
                for letter in group:
                    letter.kept = letter.node is None or letter.node.tag not in NOTES
        self._between(line, left, stretch, [], text, lost)

    def _between(
        self,
        line: ShownLine,
        left: list[Letter],
        letters: list[Letter],
        right: list[Letter],
        text: str,
        lost: bool,
    ) -> None:
        """`left` and `right` are marks. Another between them is `lost`, or else was reworded."""
        if lost and any(text.count(sign) > _text(letters).count(sign) for sign in "[]"):
            raise ToolError(f"{MARKS} Keep each as it is, or leave it out.")
        if line.kind == "row":
            if "|" in _text(left + right) and re.search(r"(?<!\\)\|", text):
                raise ToolError(CELLS)
            text = text.replace(r"\|", "|")
        blank = _text(letters).isspace()
        if _text(left).endswith(" "):
            text = text.lstrip(" ")
            letters = letters if blank else letters[-len(_text(letters).lstrip()) :]
        if _text(right).startswith(" "):
            text = text.rstrip(" ")
            letters = letters if blank else letters[: len(_text(letters).rstrip())]
        if not any(letter.role == "text" for letter in letters):
            if text.strip() or (text and not letters):
                _type_at_mark(line, left, right, text)
            return
        if blank and not text and left and right and left[-1].role == "remark":
            return
        for start, end, typed in self._differences(_text(letters), text):
            gone = [letter for letter in letters[start:end] if letter.role == "text"]
            for letter in gone:
                letter.kept = False
            if gone:
                min(
                    gone, key=lambda letter: (letter.text.isspace(), letter.shifted)
                ).before += typed
            elif earlier := [letter for letter in letters[:start] if letter.role == "text"]:
                inside = bool(right) and start == len(letters) and right[0].role != "frame"
                _type(line, earlier[-1], typed, after=True, inside=inside)
            else:
                first = next(letter for letter in letters if letter.role == "text")
                inside = bool(left) and left[0].role != "frame"
                _type(line, first, typed, after=False, inside=inside)

    def _differences(self, old: str, new: str) -> Iterator[tuple[int, int, str]]:
        """Each range of `old` that changes, and its new text."""
        before, after = TOKEN.findall(old), TOKEN.findall(new)
        starts = [0, *accumulate(map(len, before))]
        keys = [each if each in self._typed else _plain(each) for each in before]
        matcher = SequenceMatcher(None, keys, after, autojunk=len(after) > 2_000)
        for tag, i, i_end, j, j_end in matcher.get_opcodes():
            start, end, typed = starts[i], starts[i_end], "".join(after[j:j_end])
            if tag == "replace":  # one old letter is left in, for the new ones to take its look
                same = _shared(old[start : end - 1], typed)
                start, typed = start + same, typed[same:]
                same = _shared(old[start + 1 : end][::-1], typed[::-1])
                end, typed = end - same, typed[: len(typed) - same]
            if tag != "equal":
                yield start, end, typed


def _shared(*texts: str) -> int:
    return len(commonprefix(texts))  # noqa: RUF071 (characters are meant, not folders)


def _plain(token: str) -> str:
    return " " if token.isspace() else normalize("NFC", token).translate(PLAIN)


def _text(letters: list[Letter]) -> str:
    return "".join(letter.text for letter in letters)


def _groups(letters: list[Letter]) -> Iterator[list[Letter]]:
    """Text, and each mark. The mark of a note or a comment is one of its own."""

    def key(letter: Letter) -> object:
        own = letter.node is not None and letter.node.tag.endswith("Reference")
        return letter.node if own else letter.role

    return (list(group) for _, group in groupby(letters, key))


def _type_at_mark(line: ShownLine, left: list[Letter], right: list[Letter], text: str) -> None:
    """Where there is no letter to type over or beside, as after a link that ends a paragraph."""
    at = line.letters.index(right[0]) if right else 0
    if left:
        at = line.letters.index(left[-1]) + 1
    for after, side in ((True, line.letters[:at][::-1]), (False, line.letters[at:])):
        for letter in side:
            if letter.role == "frame":
                break
            if letter.node is not None:
                return _add_run(line, _field_edge(_outermost(letter.node), after), text, after)
    raise ToolError(CELLS if line.kind == "row" else MARKS)


def _type(line: ShownLine, letter: Letter, text: str, *, after: bool, inside: bool) -> None:
    """At the edge of a link, a field, a tracked insertion or raised text, it goes outside."""
    assert letter.node is not None
    outer = _outermost(letter.node)
    edge = _field_edge(outer, after)
    if not inside and (letter.shifted or outer.tag in WRAPPERS or edge is not outer):
        nodes = set(outer.iter())
        if [each for each in line.letters if each.node in nodes][-1 if after else 0] is letter:
            return _add_run(line, edge, text, after)
    if after:
        letter.after += text
    else:
        letter.before += text
    return None


def _outermost(node: XmlNode) -> XmlNode:
    """What holds `node` and is a child of its paragraph."""
    return next(each for each in (node, *node.above()) if "p" in (each.tag, each.parent.tag))


def _field_edge(run: XmlNode, after: bool) -> XmlNode:
    """The end or the start of the field whose text `run` ends or starts; else `run`."""
    siblings = run.parent.children
    at = siblings.index(run)
    side = siblings[at + 1 :] if after else siblings[:at][::-1]
    kinds = [[each.get("fldCharType") for each in node.findall("fldChar")] for node in side]
    if after and kinds[:1] == [["end"]]:
        return side[0]
    if not after and kinds[:1] == [["separate"]] and ["begin"] in kinds:
        return side[kinds.index(["begin"])]
    return run


def _add_run(line: ShownLine, neighbour: XmlNode, text: str, after: bool) -> None:
    neighbour.put_beside(run_like(usual_run(line), neighbour, text), after=after)


def usual_run(line: ShownLine) -> XmlNode | None:
    """The longest run of a line that is neither a link nor raised."""
    runs = [
        run.node
        for run in line.runs
        if run.role == "text" and run.node is not None and not run.shifted
        if run.node.tag == "t" and run.node.parent.parent.tag != "hyperlink"
    ]
    return max(runs, key=lambda node: len(node.text or "")).parent if runs else None


def properties(node: XmlNode | None, tag: str) -> str:
    """The formatting of a run, paragraph, cell or row, for a new one."""
    found = None if node is None else node.child(tag)
    return "" if found is None else found.markup(without=UNIQUE).decode()


def run_like(model: XmlNode | None, near: XmlNode, text: str) -> XmlNode:
    inner = f"<w:{SPLIT}/>".join(map(text_markup, text.split(PARAGRAPH)))
    return near.made(f"<w:r>{properties(model, 'rPr')}{inner}</w:r>")


def write_back(line: ShownLine) -> None:
    for node, group in groupby((e for e in line.letters if e.node is not None), lambda e: e.node):
        letters = list(group)
        assert node is not None
        if all(each.kept and not each.before and not each.after for each in letters):
            continue
        _unbind(node)
        first = letters[0]
        if node.tag == "p":
            if text := first.before + first.after:
                node.add(run_like(node.child("pPr"), node, text))
        elif node.tag == "t":
            text = "".join(e.before + (e.text if e.kept else "") + e.after for e in letters)
            node.put_beside(*run_like(None, node, text).children, after=True)
            node.detach()
        else:
            node.put_beside(*run_like(None, node, first.before).children, after=False)
            node.put_beside(*run_like(None, node, first.after).children, after=True)
            if not first.kept:
                node.detach()


def _unbind(node: XmlNode) -> None:
    """Word would put a content control's stored value back, or take the text for its prompt."""
    for control in node.above():
        if (settings := control.child("sdtPr") if control.tag == "sdt" else None) is not None:
            for each in settings.below("dataBinding", "showingPlcHdr"):
                each.detach()
