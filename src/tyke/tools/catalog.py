"""The names of the built-in tools, their sets and their aliases."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from tyke.core import plugins
from tyke.core.errors import UsageError, suggest
from tyke.core.program import command

if TYPE_CHECKING:
    from tyke.tools.base import Tool

MODULES = {  # under tyke
    "tools.builtin.files": "read_file write_file edit_file delete_file move_file copy_file",
    "tools.builtin.search": "list_files grep",
    "tools.builtin.data": "search_files query_table",
    "tools.builtin.shell": "bash",
    "tools.builtin.jobs": "job",
    "tools.builtin.calc": "calc",
    "tools.builtin.code": "patch check todo",
    "extensions.web.tools": "fetch_url scrape_page search_web download_file",
    "extensions.dynamic.tools": "define_tool",
    "extensions.skills.manage": "create_skill install_skill set_secret",
    "tools.builtin.help": "help",
    "extensions.skills": "web_fetch perplexity_research remember",
}
BUILT_IN = {name: module for module, names in MODULES.items() for name in names.split()}

SETS = {
    "files": f"{MODULES['tools.builtin.files']} {MODULES['tools.builtin.search']}",
    "code": MODULES["tools.builtin.code"],
    "web": MODULES["extensions.web.tools"],
    "grow": f"define_tool {MODULES['extensions.skills.manage']}",
    "default": "files search_files query_table bash calc web define_tool help",
    "none": "",
}

# What models say, and what Claude Code and opencode call the same tools.
ALIASES = {
    alias: name
    for name, aliases in {
        "read_file": "read retrieve",
        "write_file": "write",
        "edit_file": "edit multiedit",
        "delete_file": "delete",
        "list_files": "glob ls list",
        "bash": "shell",
        "todo": "todowrite todoread",
        "fetch_url": "fetch webfetch",
        "search_web": "search websearch",
    }.items()
    for alias in aliases.split()
}

# Users may have given these names to their own tools before tyke had them, so theirs win.
YIELDING = {"search_files", "query_table", "job"}
RESERVED = frozenset({*BUILT_IN, *ALIASES, "load_skill", "reply"} - YIELDING)
READERS = {"read_file", "grep"}
PARALLEL = {"read_file", "list_files", "grep", "search_files", "query_table", "calc", "help"}


def canonical(name: str) -> str:
    return ALIASES.get(name.lower(), name.lower())


def select(
    words: Sequence[str], base: Iterable[str] = (), warn: Callable[[str], None] | None = None
) -> tuple[str, ...]:
    """The tools that `words` name. If each is `+name` or `-name`, they amend `base`."""
    amend = bool(words) and all(word[0] in "+-" for word in words)
    chosen = set(base) if amend else set()
    for word in words:
        name = word.lstrip("+-")
        names = {name} if name in _installed() else _expand(canonical(name))
        if not names <= {*BUILT_IN, *_installed()}:
            problem = (
                f'No tool "{name}".{suggest(name, [*BUILT_IN, *_installed(), *SETS])} '
                f"({command('tools')} lists them)"
            )
            if not warn:
                raise UsageError(problem)
            warn(problem)
        chosen = chosen - names if word[0] == "-" else chosen | names
        if names & READERS and not chosen & READERS:  # whoever takes these away wants no file read
            chosen -= {*MODULES["tools.builtin.data"].split()} - {
                each.lstrip("+") for each in words
            }
    chosen = chosen | {"job"} if "bash" in chosen else chosen - {"job"}  # one needs the other
    return tuple(name for name in (*BUILT_IN, *_installed()) if name in chosen)


def load(name: str) -> "Tool":
    from tyke.tools.functions import function_tool

    if name not in BUILT_IN:
        entry = plugins.entries("tyke.tools")[name]
        try:
            return function_tool(entry.load(), name)
        except (Exception, SystemExit) as error:
            raise plugins.PluginError(entry, error) from error
    return _built_in(name)


@cache  # a server or a batch asks at each run
def _built_in(name: str) -> "Tool":
    from tyke.tools.functions import function_tool

    module = import_module(f"tyke.{BUILT_IN[name]}")
    is_skill = BUILT_IN[name] == "extensions.skills"
    tool: Tool = module.bundled(name) if is_skill else function_tool(getattr(module, name))
    return replace(tool, spec=replace(tool.spec, parallel=name in PARALLEL))


def _expand(name: str) -> set[str]:
    if name not in SETS:
        return {name}
    added = set(_installed()) if name == "default" else set()
    return added | {tool for member in SETS[name].split() for tool in _expand(member)}


def _installed() -> list[str]:
    """The tools of plugins. None takes the place of a built-in one."""
    taken = {*BUILT_IN, *ALIASES, *SETS}
    return [name for name in plugins.entries("tyke.tools") if name not in taken]
