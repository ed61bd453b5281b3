"""Merges two edits of one text by lines, as `git merge-file --union` does."""

from tyke.safety.diff import LineMatcher


def merge(base: str, ours: str, theirs: str, *, independent: bool = False) -> str:
    """Where both changed the same lines, both versions stay whole, ours first.

    One side's lines that recur among the other's are taken as copies, and kept once, unless the
    edits are `independent`: neither writer saw the other's.
    """
    if theirs in (base, ours) or ours == base:
        return theirs if ours == base else ours
    old, left, right = (_lines(text) for text in (base, ours, theirs))
    in_left, in_right = _unchanged(old, left), _unchanged(old, right)
    # The lines that neither side touched cut the three texts into chunks that correspond.
    anchors = [(at, in_left[at], in_right[at]) for at in in_left if at in in_right]
    merged: list[str] = []
    o = a = b = 0
    for next_o, next_a, next_b in [*anchors, (len(old), len(left), len(right))]:
        merged += _chunk(old[o:next_o], left[a:next_a], right[b:next_b], independent)
        merged += old[next_o : next_o + 1]
        o, a, b = next_o + 1, next_a + 1, next_b + 1
    return "".join(merged)


def _chunk(old: list[str], ours: list[str], theirs: list[str], independent: bool) -> list[str]:
    if old in (ours, theirs):
        return theirs if ours == old else ours
    if old:
        # A line of the base that is still on one side was changed or deleted by the other.
        ours, theirs = (_added(old, side) for side in (ours, theirs))
    shorter, longer = sorted((ours, theirs), key=len)
    if longer[: len(shorter)] == shorter or (not independent and _within(shorter, longer)):
        return longer
    return ours + theirs


def _unchanged(old: list[str], new: list[str]) -> dict[int, int]:
    """For each line of `old` that `new` kept, its index in `new`."""
    blocks = LineMatcher(old, new).get_matching_blocks()
    return {block.a + n: block.b + n for block in blocks for n in range(block.size)}


def _added(old: list[str], new: list[str]) -> list[str]:
    kept = set(_unchanged(old, new).values())
    return [line for at, line in enumerate(new) if at not in kept]


def _within(part: list[str], whole: list[str]) -> bool:
    rest = iter(whole)
    return all(line in rest for line in part)


def _lines(text: str) -> list[str]:
    return [f"{line}\n" for line in text.removesuffix("\n").split("\n")] if text else []
