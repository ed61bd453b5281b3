"""Compares two versions of a file, line by line, and shows the change as a unified diff."""

from collections.abc import Hashable, Iterator, Sequence
from difflib import Match, SequenceMatcher

from tyke.core.encoding import decode
from tyke.documents.errors import DocumentError
from tyke.documents.read import parse
from tyke.documents.write import ending

LARGEST = 10_000_000
# What is compared as read_file shows it, and up to what size. A workbook is all cells, and the
# others are mostly pictures.
DOCUMENTS = {
    **dict.fromkeys(".xlsx .xlsm .xlsb .xls .ods".split(), LARGEST),
    **dict.fromkeys(".docx .docm .dotx .doc .odt .pptx .ppt .odp".split(), 5 * LARGEST),
}
SHORT = 200  # lines. Up to here difflib is quick, and nothing more is imported
# The most lines times changed lines that are aligned. Past it, the middle counts as replaced.
WORK = 4_000_000_000
WORK_IN_PYTHON = 4_000_000


def unified(name: str, old: bytes | None, new: bytes | None) -> str:
    """None stands for no file."""
    names = (
        "/dev/null" if old is None else f"a/{name}",
        "/dev/null" if new is None else f"b/{name}",
    )
    head = "--- {}\n+++ {}\n".format(*names)
    sides = (old or b"", new or b"")
    sizes = f"{len(sides[0]):,} bytes become {len(sides[1]):,}"
    if max(map(len, sides)) > DOCUMENTS.get(ending(name), LARGEST):
        return f"{head}Too large to compare: {sizes}.\n"
    texts = [_text(name, side) for side in sides]
    if any("\0" in text for text in texts):
        return f"{head}Binary: {sizes}.\n"
    if texts[0] == texts[1] and sides[0] != sides[1]:
        if ending(name) in DOCUMENTS:
            return f"{head}The text is the same. Formatting, a picture or a hidden part changes.\n"
        return f"{head}Only the encoding changes.\n"
    before, after = ([line.decode() for line in t.encode().splitlines(True)] for t in texts)
    return head + "".join(_hunks(before, after))


def _text(name: str, data: bytes) -> str:
    if ending(name) not in DOCUMENTS or b"\0" not in data:
        return decode(data).text
    try:
        return parse(data, name).text
    except DocumentError as error:
        return f"[{error}]\n"


class LineMatcher(SequenceMatcher[str]):
    """A SequenceMatcher that stays quick on long or repetitive files, where difflib's does not."""

    def __init__(self, before: Sequence[str], after: Sequence[str]) -> None:
        super().__init__()
        self.a, self.b = before, after

    def get_matching_blocks(self) -> list[Match]:
        blocks: list[list[int]] = []
        for i, j in _same_lines(self.a, self.b):
            if blocks and blocks[-1][0] + blocks[-1][2] == i and blocks[-1][1] + blocks[-1][2] == j:
                blocks[-1][2] += 1
            else:
                blocks.append([i, j, 1])
        return [*(Match(*block) for block in blocks), Match(len(self.a), len(self.b), 0)]


def _same_lines(a: Sequence[str], b: Sequence[str]) -> Iterator[tuple[int, int]]:
    shorter = min(len(a), len(b))
    head = next((n for n in range(shorter) if a[n] != b[n]), shorter)
    tail = next((n for n in range(shorter - head) if a[-1 - n] != b[-1 - n]), shorter - head)
    yield from ((n, n) for n in range(head))
    # A line on one side only can match nothing, and most changed lines are of that kind.
    shared = set(a[head : len(a) - tail]) & set(b[head : len(b) - tail])
    ids = {line: number for number, line in enumerate(shared)}
    left, right = ([n for n in range(head, len(s) - tail) if s[n] in ids] for s in (a, b))
    for i, j, size in _align([ids[a[n]] for n in left], [ids[b[n]] for n in right]):
        yield from zip(left[i : i + size], right[j : j + size], strict=True)
    yield from ((len(a) - n, len(b) - n) for n in range(tail, 0, -1))


def _align(a: Sequence[Hashable], b: Sequence[Hashable]) -> Sequence[tuple[int, int, int]]:
    if a == b:
        return [(0, 0, len(a))]
    if (longer := max(len(a), len(b))) > SHORT:
        try:
            from rapidfuzz.distance import Levenshtein
        except ImportError:  # an exported agent has only pure Python
            if len(a) * len(b) > WORK_IN_PYTHON:
                return []
            return SequenceMatcher(None, a, b).get_matching_blocks()
        most = WORK // longer
        if (distance := Levenshtein.distance(a, b, score_cutoff=most, score_hint=32)) > most:
            return []
        blocks = Levenshtein.editops(a, b, score_hint=distance).as_matching_blocks()
        return [(block.a, block.b, block.size) for block in blocks]
    return SequenceMatcher(None, a, b, autojunk=False).get_matching_blocks()


def _hunks(before: list[str], after: list[str]) -> Iterator[str]:
    for group in LineMatcher(before, after).get_grouped_opcodes():
        yield f"@@ -{_span(group[0][1], group[-1][2])} +{_span(group[0][3], group[-1][4])} @@\n"
        for tag, i, i_end, j, j_end in group:
            yield from (_line(" " if tag == "equal" else "-", line) for line in before[i:i_end])
            if tag != "equal":
                yield from (_line("+", line) for line in after[j:j_end])


def _span(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


def _line(sign: str, line: str) -> str:
    if line.endswith(("\n", "\r")):
        return sign + line + "\n" * line.endswith("\r")
    return f"{sign}{line}\n\\ No newline at end\n"
