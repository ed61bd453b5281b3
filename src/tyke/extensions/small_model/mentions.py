"""Finds the files, folders, words and figures that a text mentions, in any language."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

# Scripts that put no space between words are left out, so that 把a.ini里 holds the name a.ini.
LETTER = r"[^\W\u0e00-\u0eff\u2e80-\ud7af]"
FILE_NAME = rf"(?:{LETTER}|[./~-])*{LETTER}\.[A-Za-z][A-Za-z0-9]{{0,7}}(?!{LETTER})"
STEM = 5  # letters that two words must share, which is enough for most endings
SUPPORTED = 0.5
SEARCHED = 2000  # characters at each end of a long text, such as piped input


def ends(text: str, size: int = SEARCHED) -> str:
    return text if len(text) <= 2 * size else f"{text[:size]}\n…\n{text[-size:]}"


def mentioned(text: str, word: str) -> bool:
    """Whether `word` stands in `text` by itself, and not as a part of a longer name."""
    text, word = text.casefold(), word.casefold()
    alone = rf"(?<!{LETTER})(?<!{LETTER}[-./]){re.escape(word)}(?![-./]?{LETTER})"
    return word in text and re.search(alone, text) is not None


def named_files(text: str, files: Iterable[str]) -> list[str]:
    """The files that `text` names by their path or, failing that, by their last part."""
    text = ends(text).casefold()
    likely = {f: name for f in files if (name := f.rpartition("/")[2].casefold()) in text}
    exact = {name for file, name in likely.items() if mentioned(text, file)}
    found = [f for f, name in likely.items() if mentioned(text, f if name in exact else name)]
    return sorted(found, key=lambda file: text.index(likely[file]))


def named_folders(text: str, files: Iterable[str]) -> list[str]:
    folders = {str(parent) for file in files for parent in PurePosixPath(file).parents} - {"."}
    return named_files(text, sorted(folders))


def spelt_names(text: str) -> list[str]:
    """The words that look like a file's name, whether or not there is such a file."""
    words = [word for word in ends(text).split() if len(word) < 200 and "://" not in word]
    names = (name.removeprefix("./") for word in words for name in re.findall(FILE_NAME, word))
    return [name for name in dict.fromkeys(names) if not re.fullmatch(r"\w\.\w", name)]  # "e.g"


def stems(text: str) -> set[str]:
    words = re.findall(r"[a-z]{2,}|[^\W_a-z\d]{2,}|\d+", text.casefold())
    return {(word.removesuffix("s") if len(word) > 3 else word)[:STEM] for word in words}


def without_names(text: str) -> str:
    for name in spelt_names(text):
        text = text.replace(name, " ")
    return text


def figures(text: str) -> set[float]:
    """The numbers in `text`. One with separators counts in each way that it can be read."""
    return {value for written in _written(text) for value in _readings(written)}


def unfounded(text: str, evidence: str) -> list[str]:
    """The numbers over 10 in `text` that are not in `evidence`, even rounded."""
    known = figures(evidence) | {float(run) for run in re.findall(r"[0-9]{1,18}", evidence)}
    known |= {round(value, digits) for value in known for digits in (0, 1, 2, 3)}
    return [
        n for n in _written(text) if max(_readings(n), default=0) > 10 and not _readings(n) & known
    ]


def support(answer: str, question: str, text: str) -> float:
    """How much of what `answer` adds to `question` is in `text`. From SUPPORTED up, enough."""
    added = {stem for stem in stems(answer) - stems(question) if len(stem) > 3 or stem.isdigit()}
    words = len(added & stems(text)) / max(len(added), 1)
    return words + bool((figures(answer) - figures(question)) & figures(text))


def _written(text: str) -> list[str]:
    return re.findall(r"[0-9]{1,18}(?:[.,][0-9]{1,18}){0,6}", text)


def _readings(written: str) -> set[float]:
    """Nothing for a version or an address, such as 1.2.3."""
    return {
        float(written.replace(thousands, "").replace(point, "."))
        for thousands, point in ((",", "."), (".", ","))
        if re.fullmatch(rf"\d+([{thousands}]\d{{3}})*([{point}]\d+)?", written)
    }
