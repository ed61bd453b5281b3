"""Turns text and queries into what FTS5 matches, and ranks a list of texts with them."""

import re
import sqlite3
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import closing

# Porter's stemmer knows English. Marks count as letters, or Hindi's words would fall apart.
TOKENIZER = "tokenize = \"porter unicode61 categories 'L* N* Co M*'\""
ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u00ad\u200b\ufe0f]")
PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
# Thai, Lao, Khmer, kana, Han and Hangul, which put no space between words or before endings.
UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1780-\u17ff\u3005\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3"
    "\U00020000-\U0003134f]+"
)
HAN = re.compile("[\u3400-\u9fff]")
MOST_PHRASES = 128
# A question's small words are rare in a handbook, so BM25 alone would rank by them.
STOP_WORDS = frozenset(
    """a about all am an and any are as at be been but by can could did do does for from had has
    have how i if in into is it its many me much my of on or our please s should so t that the their
    them there these they this to us was we were what whats when where which who why will with would
    you your
    das dem den der des die ein eine ich im ist mein meine und von wann wie wo zu
    como cual cuando de del donde el en es la las los mi que un una y
    ce dans du est et je le les ma mon ou pour quand quel quelle une""".split()
)


def terms(text: str) -> str:
    """`text` as it is indexed: with no case or accents, and unspaced scripts in pairs."""
    if text.isascii():
        return text
    return UNSPACED.sub(lambda run: f" {' '.join(_pairs(run[0]))} {run[0][-1]} ", _fold(text))


def match_expression(query: str) -> str:
    """An FTS5 expression for any of the query's words. Empty if it has none."""
    folded = _fold(query)
    runs = UNSPACED.findall(folded)
    phrases = list(dict.fromkeys(each for run in runs for each in _unspaced_phrases(run)))
    spaced = UNSPACED.sub(" ", folded)
    words = "".join(c if unicodedata.category(c)[0] in "LNM" else " " for c in spaced).split()
    telling = [word for word in words if word not in STOP_WORDS]
    for word in dict.fromkeys(telling if telling or phrases else words):
        # Other languages' endings match by a word's start. Each word has two phrases, so that a
        # whole word outranks its start, and a long word does not outrank a short one.
        shortest = 5 if word.isascii() else 4
        cut = len(word) > shortest and not word.isdigit()
        phrases += [
            f'"{word}"',
            f'"{word[: max(shortest, len(word) - 3)]}"*' if cut else f'"{word}"',
        ]
    return " OR ".join(phrases[:MOST_PHRASES])


def rank(texts: Iterable[str], query: str, limit: int) -> list[int]:
    """The positions of the texts that match, best first. Of two that tie, the later is first."""
    if not (expression := match_expression(query)):
        return []
    with closing(sqlite3.connect("")) as db:
        db.execute(f"CREATE VIRTUAL TABLE texts USING fts5(terms, content = '', {TOKENIZER})")
        db.executemany(
            "INSERT INTO texts(rowid, terms) VALUES (?, ?)", enumerate(map(terms, texts))
        )
        best = "SELECT rowid FROM texts(?) ORDER BY bm25(texts), rowid DESC LIMIT ?"
        return [position for (position,) in db.execute(best, [expression, limit])]


def _fold(text: str) -> str:
    whole = text.encode(errors="replace").decode()  # SQLite refuses half of a surrogate pair
    bare = ACCENTS.sub("", unicodedata.normalize("NFKD", whole).casefold())
    return unicodedata.normalize("NFC", bare).translate(PLAIN_LETTERS)


def _pairs(run: str) -> list[str]:
    return [run[i : i + 2] for i in range(len(run) - 1)]


def _unspaced_phrases(run: str) -> Iterator[str]:
    yield from (f'"{pair}"' for pair in _pairs(run))
    # One Han character can be a word, or the stem of a Japanese verb. It starts a stored pair.
    yield from (f'"{character}"*' for character in (run if len(run) == 1 else HAN.findall(run)))
