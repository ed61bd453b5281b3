"""Finds the files and words that a text mentions, in any language."""

import re
import unicodedata
from collections.abc import Iterable

# Scripts that put no space between words are left out, so that 把a.ini里 holds the name a.ini.
UNSPACED = "\u0e00-\u0eff\u2e80-\ud7af"
LETTER = rf"[^\W{UNSPACED}]"
FILE_NAME = rf"(?:{LETTER}|[./~-])*{LETTER}\.[A-Za-z][A-Za-z0-9]{{0,7}}(?!{LETTER})"
STEM = 5  # letters that two words must share, which is enough for most endings


def ends(text: str, size: int) -> str:
    return text if len(text) <= 2 * size else f"{text[:size]}\n…\n{text[-size:]}"


def mentioned(text: str, word: str) -> bool:
    """Whether `word` stands in `text` by itself, and not as a part of a longer name."""
    text, word = text.casefold(), word.casefold()
    alone = rf"(?<!{LETTER})(?<!{LETTER}[-./]){re.escape(word)}(?![-./]?{LETTER})"
    return word in text and re.search(alone, text) is not None


def named(text: str, paths: Iterable[str]) -> list[str]:
    """The paths that `text` names in full or, failing that, by their last part; in its order."""
    text = text.casefold()
    likely = {path: name for path in paths if (name := path.rpartition("/")[2].casefold()) in text}
    exact = {name for path, name in likely.items() if mentioned(text, path)}
    found = [p for p, name in likely.items() if mentioned(text, p if name in exact else name)]
    return sorted(found, key=lambda path: text.index(likely[path]))


def spelt_names(text: str) -> list[str]:
    """The words that look like a file's name, whether or not there is such a file."""
    words = [word for word in text.split() if len(word) < 200 and not re.search("://|@", word)]
    names = (name.removeprefix("./") for word in words for name in re.findall(FILE_NAME, word))
    return [name for name in dict.fromkeys(names) if not re.fullmatch(r"\w\.\w", name)]  # "e.g"


def folded(text: str) -> str:
    """With no case, accents or line breaks, and a character for each of those in `text`."""
    bare = (unicodedata.normalize("NFKD", each.lower())[0] for each in text)
    pairs = zip(text, bare, strict=True)
    return re.sub(r"\s", " ", "".join(new if new < "\u0530" else old for old, new in pairs))


def stems(text: str) -> set[str]:
    """The starts of the words, with no case or accents. Unspaced scripts are taken in pairs."""
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    bare = unicodedata.normalize("NFC", bare)
    words = re.findall(rf"[^\W\d_{UNSPACED}]{{2,}}|\d+", bare)
    pairs = re.findall(rf"(?=([{UNSPACED}]{{2}}))", bare)
    return {(word.removesuffix("s") if len(word) > 3 else word)[:STEM] for word in words + pairs}


def telling(text: str) -> set[str]:
    """The stems of all but the small words."""
    from tyke.documents.search.terms import STOP_WORDS

    return stems(
        " ".join(word for word in re.split(r"\W+", text.lower()) if word not in STOP_WORDS)
    )
