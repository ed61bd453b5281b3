"""Reads a shell line into the simple commands that it runs, with tree-sitter's grammar for bash."""

from __future__ import annotations

import re
import shlex
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

Words = tuple[str, ...]

LONGEST = 200_000  # characters; no system passes a longer argument to a shell
DEEPEST = 200  # of the syntax tree, in which each && adds a level
MOST_NESTING = 8  # of programs that run programs
MOST_WORDS = 64  # how far into a wrapper's arguments its command is looked for
COMMANDS = ("command", "declaration_command", "unset_command", "test_command")
# Programs that run the command in their arguments.
WRAPPERS = frozenset(
    "builtin busybox caffeinate chrt command coproc doas env exec fakeroot flock ionice nice nohup "
    "npx parallel setsid stdbuf strace sudo taskset time timeout unshare uvx watch xargs".split()
)
# These do so after `run` or `exec`.
LAUNCHERS = frozenset("bundle conda npm pdm pipenv pnpm poetry uv yarn".split())
SHELLS = frozenset("ash bash dash fish ksh sh zsh".split())
FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
GIT_OPTIONS_WITH_A_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace")
NO_FILE = ("/dev/null", "/dev/stdout", "/dev/stderr")


@dataclass(frozen=True)
class ShellLine:
    """Words have their quotes removed. An expansion such as `$HOME` stays as it was written."""

    commands: tuple[Words, ...] = ()  # as written, each with its leading NAME=value words
    programs: tuple[Words, ...] = ()  # what may run in the end: `sudo /bin/rm x` gives `rm x` too
    understood: bool = True  # if not, `programs` holds every run of words that might be a command
    side_effects: bool = False  # it redirects into a file, or sets a variable or a function
    detaches: bool = False  # it starts something with &
    ends_detached: bool = False  # its last statement does
    sources: Words = ()  # the files that it redirects from
    targets: Words = ()  # and those that it redirects into

    @property
    def simple(self) -> bool:
        """Whether `commands` is all that it does, so that allow rules can vouch for it."""
        return self.understood and not self.side_effects and bool(self.commands)


@lru_cache(maxsize=16)
def parse(text: str, depth: int = 0) -> ShellLine:
    """The commands of `text`, wherever they stand: in a pipeline, a loop or a `$(…)`."""
    root = _tree(text)
    nodes = _walk(root) if root else []
    commands = tuple(words for node in nodes if node.type in COMMANDS and (words := _words(node)))
    understood = bool(root and nodes and not root.has_error and not any(map(_misread, nodes)))
    # The grammar takes a word that goes on after a line break for two.
    understood = understood and not re.search(r"\S\\\n\S", text)
    programs = [program for words in commands for program in _programs(words, depth)]
    # A shell that is given no script runs its input, which may be text from this very line.
    piped = (w[0] in SHELLS and all(word.startswith("-") for word in w[1:]) for w in programs)
    understood = understood and not any(piped)
    if not understood:
        programs += _guesses(text)
    statements = [node for node in root.children if node.type != "comment"] if root else []
    return ShellLine(
        commands,
        tuple(dict.fromkeys(programs)),
        understood,
        side_effects=any(map(_has_side_effect, nodes)),
        detaches=any(map(_is_ampersand, nodes)),
        ends_detached=bool(statements) and _is_ampersand(statements[-1]),
        sources=_redirected(nodes, "<"),
        targets=_redirected(nodes, ">"),
    )


def _tree(text: str) -> Node | None:
    if len(text) > LONGEST or (sys.platform == "win32" and re.search(r"[%^'\\;#]", text)):
        return None  # cmd gives these characters other meanings than bash does
    try:
        import tree_sitter_bash
        from tree_sitter import Language, Parser
    except ImportError:  # an exported agent carries no compiled library
        return None
    parser = Parser(Language(tree_sitter_bash.language()))
    return parser.parse(text.encode(errors="replace")).root_node


def _walk(root: Node) -> list[Node]:
    """Every node, in order. None at all if the tree is so deep that reading it would be slow."""
    nodes, stack = [], [(root, 0)]
    while stack:
        node, depth = stack.pop()
        if depth > DEEPEST:
            return []
        nodes.append(node)
        stack += ((child, depth + 1) for child in reversed(node.children))
    return nodes


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _words(node: Node) -> Words:
    parts = [child for child in node.children if not child.type.endswith("_redirect")]
    # In `rm >log x` the grammar gives `x` to the redirection.
    outer = node
    while outer.parent and outer.parent.type in ("list", "pipeline") and not outer.next_sibling:
        outer = outer.parent
    if outer.parent and outer.parent.type == "redirected_statement":
        for redirect in outer.parent.children_by_field_name("redirect"):
            parts += redirect.children_by_field_name("destination")[1:]
            parts += redirect.children_by_field_name("argument")
    return tuple(_unquoted(part) for part in parts if part.end_byte > part.start_byte)


def _unquoted(node: Node) -> str:
    text = _text(node)
    match node.type:
        case "command_name" | "concatenation":
            return "".join(map(_unquoted, node.children))
        case "word":
            return re.sub(r"\\(.)", r"\1", text)
        case "string":
            return re.sub(r'\\([$`"\\])|\\\n', r"\1", text[1:-1])
        case "raw_string" | "ansi_c_string":
            return text.removeprefix("$")[1:-1]
    return text


def _misread(node: Node) -> bool:
    """Whether this is a place where the grammar is known to pass over a command that bash runs."""
    match node.type:
        case "word" | "regex" | "extglob_pattern":
            return bool(re.search(r"[\n`]|[$<>]\(", _text(node)))
        case "command_name":  # as in `time if …; then …; fi`
            return _text(node) in ("then", "else", "do", "}")
        case "command_substitution":
            return "\\`" in _text(node) and _text(node).startswith("`")
        case "heredoc_body":
            siblings = node.parent.children if node.parent else []
            start = "".join(_text(each) for each in siblings if each.type == "heredoc_start")
            found = sum(_text(each).count("$(") for each in node.named_children)
            hidden = "`" in _text(node) or _text(node).count("$(") > found
            return hidden and not re.search(r"""['"\\]""", start)
    return False


def _has_side_effect(node: Node) -> bool:
    if node.type == "variable_assignment":
        return not (node.parent and node.parent.type in COMMANDS)
    if node.type != "file_redirect":
        return node.type in ("function_definition", "for_statement", "c_style_for_statement")
    target = node.child_by_field_name("destination")
    operator = next((child.type for child in node.children if not child.is_named), "")
    if not target or operator in ("<", "<&"):
        return bool(target and "/dev/" in _text(target) and _unquoted(target) not in NO_FILE)
    return _unquoted(target) not in NO_FILE and not (operator == ">&" and target.type == "number")


def _redirected(nodes: list[Node], sign: str) -> Words:
    names = []
    for node in (node for node in nodes if node.type == "file_redirect"):
        file = node.child_by_field_name("destination")
        signs = "".join(child.type for child in node.children if not child.is_named)
        if file and sign in signs and not ("&" in signs and file.type == "number"):
            names.append(_unquoted(file))
    return tuple(name for name in names if name not in NO_FILE)


def _is_ampersand(node: Node) -> bool:
    return node.type == "&" and not (node.parent and node.parent.type == "binary_expression")


def _programs(words: Words, depth: int) -> Iterator[Words]:
    """`words` in their plainest form, and each command that they hand on to be run."""
    if not (words := _plain(words)):
        return
    yield words
    name, rest = words[0], words[1:]
    if depth >= MOST_NESTING or (name == "command" and rest[:1] in (("-v",), ("-V",))):
        return
    if name in WRAPPERS:
        # An option may take the next word as its value, so that word is tried and passed over.
        for at, word in enumerate(rest[:MOST_WORDS]):
            if not re.match(r"-|\w+=|[\d.]+[smhd]?$", word):
                if " " in word:  # env -S and watch take a whole line
                    yield from parse(word, depth + 1).programs
                yield from _programs(rest[at:], depth + 1)
                lock_file = name == "flock" and at == 0
                if not lock_file and not re.fullmatch(r"-[A-Za-z]+|--[\w-]+", words[at]):
                    break
    elif name in LAUNCHERS and rest[:1] in (("run",), ("exec",)):
        yield from _programs(("exec", *rest[1:]), depth + 1)
    elif name == "find":
        for at in (at for at, word in enumerate(rest) if word in FIND_ACTIONS):
            yield from _programs(rest[at + 1 : at + MOST_WORDS], MOST_NESTING - 1)
    elif name in ("eval", "trap"):
        yield from parse(" ".join(rest if name == "eval" else rest[:1]), depth + 1).programs
    elif name in SHELLS or name in ("su", "script"):
        # More options may come between -c and its script, so each later word is tried.
        flags = (at for at, word in enumerate(rest) if re.fullmatch(r"-[a-z]*c[a-z]*", word))
        for script in rest[next(flags, len(rest)) + 1 :][:MOST_WORDS]:
            yield from parse(script, depth + 1).programs
    elif re.fullmatch(r"python[\d.]*", name) and rest[:1] == ("-m",):
        yield from _programs(rest[1:], depth + 1)


def _plain(words: Words) -> Words:
    """Without leading variables, the program's folder, or git's options before its subcommand."""
    start = next((at for at, word in enumerate(words) if not re.match(r"\w+\+?=", word)), None)
    if start is None:
        return ()
    name, at = words[start].rpartition("/")[2], start + 1
    while name == "git" and at < len(words) and words[at].startswith("-"):
        at += 2 if words[at] in GIT_OPTIONS_WITH_A_VALUE else 1
    return (name, *words[at:])


def _guesses(text: str) -> Iterator[Words]:
    for piece in re.split(r"[;&|()`\n]", text[:LONGEST].replace("\\\n", "")):
        words = tuple(re.sub(r"""['"\\]""", "", piece).split())
        runs = dict.fromkeys(words[at : at + MOST_WORDS] for at in range(len(words)))
        yield from filter(None, map(_plain, runs))


def quoted(words: Words) -> str:
    """`words` as a person would type them."""
    return shlex.join(words)
