"""Matches a deny or ask rule against a command, however the command's options are written."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from tyke.safety.patterns import BREAK, command_globs, command_matches

# Other spellings of the options that people write rules about: for any program, and by program.
USUAL = {"--force": "-f", "--recursive": "-r"}
SPELLINGS = {
    **{name: {"-R": "-r"} for name in ("rm", "cp", "chmod", "chown", "chgrp")},
    "git": {"--delete": "-d", "--all": "-a", "--message": "-m"},
    "sed": {"--in-place": "-i"},
    "curl": {"--request": "-X", "--data": "-d", "--upload-file": "-T", "--insecure": "-k"},
    **{name: {"--global": "-g"} for name in ("npm", "pnpm")},
}
# Their options are whole words after one dash, so `-name` is not `-n -a -m -e`.
UNGROUPED = frozenset("cc clang find g++ gcc go java openssl terraform".split())


def may_match(pattern: str, words: Sequence[str]) -> bool:
    """Whether `words` have the pattern's program and operands, and at least its options."""
    if command_matches(pattern, words):
        return True
    program, *arguments = command_globs(pattern)[0].split(BREAK)
    if not words or not fnmatchcase(words[0], program.rpartition("/")[2]):
        return False
    wanted, globs = _split(words[0], [part for word in arguments for part in _unstarred(word)])
    given, operands = _split(words[0], words[1:])
    if not all(any(_same(option, each) for each in given) for option in wanted):
        return False
    while globs[-1:] == ["*"]:
        globs.pop()
        if fnmatchcase(BREAK.join(operands), BREAK.join([*globs, "*"])):
            return True
    return fnmatchcase(BREAK.join(operands), BREAK.join(globs))


def _unstarred(word: str) -> list[str]:
    """In `rm -rf*` the star stands for the rest of the line."""
    return [word[:-1], "*"] if re.fullmatch(r"--?\w[\w-]*\*", word) else [word]


def _split(program: str, words: Sequence[str]) -> tuple[set[str], list[str]]:
    """The options, each on its own and in one spelling, and the operands."""
    spellings = USUAL | SPELLINGS.get(program, {})
    options: list[str] = []
    operands: list[str] = []
    for at, word in enumerate(words):
        if word == "--":
            operands += words[at + 1 :]
            break
        if word.startswith("--"):
            name, equals, value = word.partition("=")
            options.append(next((full for full in spellings if _same(full, name)), name))
            if equals:
                operands.append(value)
        elif word == "-" or not word.startswith("-"):
            operands.append(word)
        elif program in UNGROUPED:
            options.append(word)
        else:
            options += (f"-{letter}" for letter in word[1:])
    return {spellings.get(option, option) for option in options}, operands


def _same(option: str, given: str) -> bool:
    """GNU programs and git take the start of a long option for the whole."""
    return option == given or (given.startswith("--") and option.startswith(given))
