"""Chooses the passages that a small model gets to read, and knows what it left out."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

from tyke.core.errors import ToolError, TykeError
from tyke.core.events import Notice
from tyke.core.messages import Context
from tyke.core.text import listed
from tyke.documents.read import read
from tyke.documents.read.document import from_text
from tyke.documents.search import Found
from tyke.documents.search.passages import Passage, narrow, split
from tyke.documents.search.terms import rank
from tyke.extensions.small_model import mentions
from tyke.extensions.small_model.asking import FewShot, matching
from tyke.extensions.small_model.cells import header_rows
from tyke.extensions.small_model.focus import file_path
from tyke.extensions.small_model.turn import GuidedTurn
from tyke.tools import gate
from tyke.tools.builtin.data import find_passages

BUDGET = 1400  # characters: about 350 tokens, which two cores read in 15 to 30 s
SHORT, LONG = 250, 1400  # a shorter paragraph is joined to the next, and a longer one is cut
LARGEST = 400_000  # bytes of the files that are read here and not through the search index
CANDIDATES = 12
RELEVANT = -4.0  # the reranker's score below which a passage is hardly about the question
OWN_NOTES = ("USER.md", "MEMORY.md", "IDENTITY.md", "GOALS.md", "MISSION.md")
CONVERSATION = "this conversation"
OTHER_WORDS = FewShot(
    "Give other words that a text might use for this, in the language of its sample.",
    [
        ("Sample: Paid the rent.\n\nwhen is my haircut?", "hairdresser, barber, salon, trim"),
        ("Sample: Staff guide.\n\n¿cuántas vacaciones tengo?", "holiday, leave, days off, annual"),
    ],
)


@dataclass(frozen=True)
class Excerpt:
    passage: Passage
    rows: Sequence[Sequence[str]] = ()  # if it is a table


@dataclass(frozen=True)
class Evidence:
    excerpts: Sequence[Excerpt]  # in the order of their files
    looked: str  # where, and at how much
    best: str = ""  # the file with the closest passage, if there was a search

    @property
    def text(self) -> str:
        many = len({excerpt.passage.path for excerpt in self.excerpts}) > 1
        texts, title = [], ""
        for passage in (excerpt.passage for excerpt in self.excerpts):
            last, title = title, f"{passage.path} {passage.heading}" if many else passage.heading
            texts.append(f"# {title}\n{passage.text}" if title and title != last else passage.text)
        return "\n\n".join(texts).replace('"', "'")  # which would end a quote's JSON string


def gather(turn: GuidedTurn, budget: int = BUDGET) -> Evidence:
    """The whole of the files in focus if they fit, and else their best passages."""
    focus, question = turn.focus, turn.focus.question
    if focus.files and focus.certain:
        where, tops = listed(focus.files, 5), list(focus.files)
    else:
        where, tops = listed(focus.folders) or "this folder", list(focus.folders) or ["."]
    if attached := turn.message.attachments:
        where, tops = listed([name for name, _ in attached], 5), tops if focus.certain else []
    own = [e for name, text in attached for e in _excerpts(turn, name, text)]
    paths = [file_path(turn.context, top) for top in tops]
    if all(paths) and sum(path.stat().st_size for path in paths if path) <= LARGEST:
        own += [excerpt for top in tops for excerpt in _excerpts(turn, top)]
        if sum(len(excerpt.passage.text) for excerpt in own) <= SHORT:  # it may only point on
            others = set(focus.known) - set(tops)
            for name in mentions.named(Evidence(own, "").text, sorted(others))[:2]:
                with suppress(ToolError):
                    own += _excerpts(turn, name)
        tops = []
        if sum(len(excerpt.passage.text) for excerpt in own) <= budget:
            return Evidence(own, f"read all of {where}")
    elif not focus.certain:
        own += _remembered(turn)
    unread: dict[str, str] = {}
    found = _candidates(turn, own, tops, question, unread)
    scores = _scores(turn, question, found)
    if not found or max(scores, default=RELEVANT) < RELEVANT:  # it is put in other words there
        close = _by_meaning(turn, tops, question)
        if not (close and question.isascii()):
            sample = next((e.passage.text for e in [*found, *own]), " ".join(focus.known[:5]))[:80]
            schema = matching(r'[^",\\\n]{1,24}(, [^",\\\n]{1,24}){3,5}')
            words = turn.asker.ask(OTHER_WORDS, f"Sample: {sample}\n\n{question}", schema).value
            close = _candidates(turn, own, tops, str(words or question), unread)
        best_first = _best(found, scores, question, budget)
        mixed = (each for pair in zip_longest(close, best_first) for each in pair if each)
        found, scores = list({each.passage.text: each for each in mixed}.values()), []
    chosen = _best(found, scores, question, budget)
    best = chosen[0].passage.path if chosen else ""
    chosen.sort(key=lambda e: (e.passage.path, e.passage.page or 0, e.passage.line))
    looked = f"searched {where}, and read only the closest passages ({len(chosen)})"
    looked += "".join(f". {name} {why.rstrip('.')}" for name, why in list(unread.items())[:3])
    return Evidence(chosen, looked, best)


def narrowed(evidence: Evidence, question: str) -> Evidence:
    """The tables alone, or else the best sentences of each passage."""
    tables = [each for each in evidence.excerpts if each.rows]
    sentences = [_shortened(each, question, SHORT) for each in evidence.excerpts]
    return replace(evidence, excerpts=tables or sentences)


def readable(turn: GuidedTurn, name: str) -> Path:
    """A file that the gate lets the model read now. Else ToolError."""
    if not (path := file_path(turn.context, name)):
        raise ToolError(f"There is no file {name}.")
    if not gate.may_read(turn.context, path):
        raise ToolError(f"{name} cannot be read without approval.")
    return path


def _excerpts(turn: GuidedTurn, name: str, text: str | None = None) -> Iterator[Excerpt]:
    held: Passage | None = None
    redact = turn.context.run.redact
    source = read(readable(turn, name), name) if text is None else from_text([text], markdown=True)
    for block in source.blocks():
        rows = [[redact(cell) for cell in row] for row in block.rows]
        block = block._replace(text=redact(block.text), rows=rows)
        heading = redact(block.headings[-1]) if block.headings else ""
        if held and (block.rows or len(held.text) >= SHORT or held.heading != heading):
            yield Excerpt(held)
            held = None
        if block.rows:
            yield _table(Passage(name, block.line, block.page, heading, ""), block.rows)
        elif len(block.text) > LONG:
            yield from map(Excerpt, split(name, [block]))
        elif held and block.kind != "heading":
            held = replace(held, text=f"{held.text}\n{block.text}")
        elif block.kind != "heading":
            held = Passage(name, block.line, block.page, heading, block.text)
    if held:
        yield Excerpt(held)


def _table(place: Passage, rows: Iterable[Sequence[str]]) -> Excerpt:
    tidy = [[" ".join(cell.replace('"', "'").split()) for cell in row] for row in rows]
    return Excerpt(replace(place, text="\n".join(f"|{'|'.join(row)}|" for row in tidy)), tidy)


def _remembered(turn: GuidedTurn) -> Iterator[Excerpt]:
    """What the agent has noted, and what the person said earlier."""
    request = turn.asker.request
    texts = [(name, text) for name, text in request.sections if name in OWN_NOTES]
    for message in request.messages:
        recalled = (part for part in message.parts if isinstance(part, Context))
        texts += [(part.source, part.text) for part in recalled if part.source in OWN_NOTES]
        if message.opens_turn and message.text != turn.message.text:
            texts.append((CONVERSATION, message.text))
    for name, text in texts:
        yield from _excerpts(turn, name, text)


def _candidates(
    turn: GuidedTurn, own: list[Excerpt], tops: list[str], query: str, unread: dict[str, str]
) -> list[Excerpt]:
    """Those that share most with the query's words, the best first."""
    texts = [f"{excerpt.passage.heading}\n{excerpt.passage.text}" for excerpt in own]
    found = [own[index] for index in rank(texts, query, CANDIDATES)]
    for top in tops:
        hits = _search(turn, top, query, limit=CANDIDATES)
        unread |= hits.unsearched
        if hits.pending:
            unread[f"{hits.pending:,} files"] = "are not indexed yet"
        found += [_with_rows(passage) for passage in hits.passages if passage.text]
    return found


def _with_rows(passage: Passage) -> Excerpt:
    """The index keeps a table's text, but not its cells."""
    rows = [block.rows for block in from_text([passage.text], markdown=True).blocks()]
    return _table(passage, rows[0]) if len(rows) == 1 and rows[0] else Excerpt(passage)


def _by_meaning(turn: GuidedTurn, tops: list[str], question: str) -> list[Excerpt]:
    try:
        from tyke.models.embedded.embeddings import embed

        vectors = partial(embed, io=turn.context.run, **_engine(turn))
        tops = tops or list(turn.focus.files)
        hits = [_search(turn, top, question, limit=CANDIDATES // 2, embed=vectors) for top in tops]
    except (TykeError, OSError, ImportError) as error:
        turn.context.run.emit(Notice(f"No search by meaning: {error}", "debug"))
        return []
    return [_with_rows(passage) for found in hits for passage in found.passages]


def _scores(turn: GuidedTurn, question: str, found: list[Excerpt]) -> list[float]:
    """The reranker's. It knows English alone, so there are none for another script."""
    if len(found) < 2 or sum(map(str.isascii, question)) < len(question) * 0.9:
        return []
    try:
        from tyke.models.embedded.embeddings import rerank

        texts = [f"{excerpt.passage.heading}\n{excerpt.passage.text}" for excerpt in found]
        return rerank(question, texts, turn.context.run, **_engine(turn))
    except (TykeError, OSError, ImportError) as error:
        turn.context.run.emit(Notice(f"No reranking: {error}", "debug"))
        return []


def _engine(turn: GuidedTurn) -> dict[str, Any]:
    """Only whoever already has tyke download its models gets one more unasked."""
    offline = turn.offline or not turn.asker.last.author.startswith("local:")
    return {"offline": offline, "llama_server": turn.llama_server}


def _search(turn: GuidedTurn, top: str, query: str, **options: Any) -> Found:
    run, path = turn.context.run, turn.context.workspace.resolve(top)
    options |= {"chars": LONG, "check": run.cancel.check, "redact": run.redact}
    return find_passages(turn.context, path, query, **options)


def _best(found: list[Excerpt], scores: list[float], question: str, room: int) -> list[Excerpt]:
    """As many as fit. The reranker learnt on prose, so a table that matches best is kept."""
    ranked = found
    if scores:
        order = sorted(range(len(found)), key=lambda index: -scores[index])
        ranked = [found[index] for index in order if scores[index] > scores[order[0]] - 8]
    tables = [excerpt for excerpt in found[:3] if excerpt.rows][:1]
    chosen: list[Excerpt] = []
    for excerpt in [*tables, *(each for each in ranked if each not in tables)]:
        if len(excerpt.passage.text) > room:
            if len(chosen) > 1 or room < SHORT:
                continue
            excerpt = _shortened(excerpt, question, room)
        chosen.append(excerpt)
        room = max(room - len(excerpt.passage.text), SHORT * 2 if chosen == tables else 0)
    return chosen[:4]


def _shortened(excerpt: Excerpt, question: str, room: int) -> Excerpt:
    """Its best sentences, or a table's header and best rows."""
    if not excerpt.rows:
        return Excerpt(narrow(excerpt.passage, question, room))
    top, lines = header_rows(excerpt.rows), excerpt.passage.text.split("\n")
    kept = set(range(top))
    for index in [*rank(lines, question, 20), *range(len(lines))]:
        if index not in kept and sum(len(lines[each]) for each in [*kept, index]) <= room:
            kept.add(index)
    return _table(excerpt.passage, (excerpt.rows[index] for index in sorted(kept)))
