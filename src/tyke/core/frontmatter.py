"""Reads the YAML header at the top of an agent's or a skill's file."""

import json
import re
from collections.abc import Callable
from contextlib import suppress

from tyke.core.messages import Json

LONGEST = 100_000  # characters in a header
LONGEST_EXPANDED = 1_000_000  # with each alias written out
DEEPEST = 100
# PyYAML lets these out of values such as `!!bool maybe` and "\UFFFFFFFF".
BAD_VALUE = (ValueError, LookupError, AttributeError, ArithmeticError, TypeError)

OPENING = r"\s*---+[ \t]*\n"
HEADER = OPENING + r"((?:.*\n)*?)(?:---+|\.\.\.)[ \t]*(?:\n|\Z)"
# A value runs to the next key. The dialogue in Claude Code's descriptions only looks like keys.
KEY = r"(?(prose)(?!(?:user|assistant|context|examples?|commentary):))[\w-]+ ?:"
RIGHTS = r" *[\w-]*(?:tools|permissions?|hosts) ?[:=]|(?-i:tools) "  # mistyped, yet never text
EXAMPLE = rf"<example>(?:(?!<example>|\n(?:{RIGHTS}))[\s\S])*?</example>"
ENTRY = (
    r"(?mi)^(?P<key>(?P<prose>name|description|prompt)|[\w-]+) ?:(?=\s)"
    rf"(?P<value>(?:{EXAMPLE}|.|\n(?!{KEY}|{RIGHTS}))*)"
)
STAR = r"(?m)^( *- +| +|[\w-]+: +)\*(?= *(:|$))"  # it means "all", but to YAML it opens an alias


def decode(data: bytes, errors: str = "strict") -> str:
    """Unicode text with LF endings. Unlike `decode_text`, it never guesses, as suits a secret."""
    return data.decode(json.detect_encoding(data), errors).replace("\r\n", "\n")


def has_header(text: str) -> bool:
    return bool(re.match(OPENING, text))


def split(text: str, counts: Callable[[str], bool] = lambda key: True) -> tuple[Json, str]:
    """The header and the rest. Raises ValueError, which names the line.

    If the YAML of a key is broken and the key is not one that `counts`, its value is read as text.
    """
    import yaml

    if not has_header(text):
        raise ValueError("line 1: it must open with a YAML header between two --- lines")
    if not (found := re.match(HEADER, text)):
        raise ValueError("line 1: the header that opens here has no closing --- line")
    first = text.count("\n", 0, found.start(1)) + 1
    if len(found[1]) > LONGEST:
        raise ValueError(f"line {first}: the header is over {LONGEST:,} characters")
    source = re.sub(STAR, r'\1"*"', found[1].replace("\xa0", " ").expandtabs(2))
    source = re.sub(ENTRY, lambda entry: _quoted(entry) if _is_prose(entry) else entry[0], source)
    if not (excess := _excess(source)) and not _parses(source):
        source = re.sub(
            ENTRY, lambda e: e[0] if counts(e["key"]) or _parses(e[0]) else _quoted(e), source
        )
        excess = _excess(source)
    if excess:
        raise ValueError(f"line {first + excess[0]}: {excess[1]}")
    try:
        tree, header = yaml.compose(source, yaml.SafeLoader), yaml.safe_load(source)
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark or error.problem_mark
        braces = "unhashable" in str(error.problem)
        problem = "put quotes round a value that starts with {{" if braces else error.problem
        raise ValueError(f"line {first + (mark.line if mark else 0)}: {problem}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise ValueError(f"line {first}: {str(error).splitlines()[0]}") from None
    except BAD_VALUE:
        raise ValueError(f"line {first}: a value does not fit its tag or escape") from None
    if not isinstance(header, dict | None):
        raise ValueError(f"line {first}: the header must be lines of `key: value`")
    seen = set()
    for key, _ in tree.value if header and tree else ():
        if (name := str(key.value).lower()) in seen and counts(name):
            raise ValueError(f"line {first + key.start_mark.line}: `{key.value}` is given twice")
        seen.add(name)
    return header or {}, text[found.end() :].strip()


def _excess(source: str) -> tuple[int, str] | None:
    """The line at which a limit is passed, and which. Reads YAML's events, and builds nothing."""
    import yaml

    size = 0
    anchors: dict[str | None, tuple[int, int]] = {}  # the size and depth that each stands for
    opened: list[tuple[str | None, int]] = []  # each open collection's anchor, and the size before
    deepest = [0]  # the deepest level so far in the document, and in each open collection
    with suppress(yaml.YAMLError, *BAD_VALUE):
        for event in yaml.parse(source, yaml.SafeLoader):
            if isinstance(event, yaml.CollectionStartEvent):
                opened.append((event.anchor, size))
                deepest.append(len(opened))
                anchors[event.anchor] = 0, DEEPEST + 1  # an alias inside it nests without end
                size += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                (anchor, before), level = opened.pop(), deepest.pop()
                anchors[anchor] = size - before, level - len(opened)
                deepest[-1] = max(deepest[-1], level)
            elif isinstance(event, yaml.ScalarEvent):
                anchors[event.anchor] = len(event.value) + 1, 0
                size += len(event.value) + 1
            elif isinstance(event, yaml.AliasEvent):
                more, depth = anchors.get(event.anchor, (0, 0))
                size, deepest[-1] = size + more, max(deepest[-1], len(opened) + depth)
            line = event.start_mark.line if event.start_mark else 0
            if deepest[-1] > DEEPEST:
                return line, f"the header is nested more than {DEEPEST} levels deep"
            if size > LONGEST_EXPANDED:
                return line, f"aliases expand to over {LONGEST_EXPANDED:,} characters"
    return None


def _parses(source: str) -> bool:
    import yaml

    try:
        if _excess(source):
            return False
        yaml.safe_load(source)
    except (yaml.YAMLError, *BAD_VALUE):
        return False
    return True


def _is_prose(entry: re.Match[str]) -> bool:
    """People leave a colon or a # in a description unquoted, and mean it as text."""
    return bool(entry["prose"]) and entry["value"].lstrip()[:1] not in "\"'|>"


def _quoted(entry: re.Match[str]) -> str:
    comments = r"\n#.*"
    if entry["key"].lower() in ("name", "prompt"):
        comments += r"|(?<!\s)\s+#\s.*"
    value = (
        " ".join(re.sub(comments, "", entry["value"]).split()).removeprefix("| ").removeprefix("> ")
    )
    gap = "\n" * entry["value"].count("\n")  # later lines keep their numbers
    return f"{entry['key']}: {json.dumps(value, ensure_ascii=False)}{gap}"
