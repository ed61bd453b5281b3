"""The names of the built-in tools, their sets and their aliases."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING

from tyke.core import plugins
from tyke.core.errors import UsageError, suggest
from tyke.core.program import command

if TYPE_CHECKING:
    from tyke.tools.base import Tool

# In the order in which they are offered. A group is a module of `builtin`, unless the caller of
# `load` says where its code is.
GROUPS = {
    "files": "read_file write_file edit_file delete_file move_file copy_file",
    "search": "list_files grep",
    "data": "search_files",
    "query": "query_table",
    "reading": "read_all",
    "shell": "bash",
    "jobs": "job",
    "calc": "calc",
    "code": "patch check todo",
    "web": "fetch_url scrape_page search_web download_file",
    "making": "define_tool",
    "learning": "create_skill install_skill set_secret",
    "help": "help",
    "ready-made": "web_fetch perplexity_research remember",
}
BUILT_IN = {name: group for group, names in GROUPS.items() for name in names.split()}

SETS = {
    "files": f"{GROUPS['files']} {GROUPS['search']}",
    "code": GROUPS["code"],
    "web": GROUPS["web"],
    "grow": f"{GROUPS['making']} {GROUPS['learning']}",
    "default": "files search_files query_table read_all bash calc web define_tool help",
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

# Skills and made tools are stored under these names too, from before tyke had such tools.
SHARED = {"search_files", "query_table", "read_all", "job"}
RESERVED = frozenset({*BUILT_IN, *ALIASES, "load_skill", "reply"} - SHARED)
READERS = {"read_file", "grep"}
PARALLEL = {"read_file", "list_files", "grep", "search_files", "calc", "help"}

_loaded: dict[str, "Tool"] = {}  # a server or a batch asks at each run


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
            others = {"search_files", "query_table", "read_all"}
            chosen -= others - {each.lstrip("+") for each in words}
    chosen = chosen | {"job"} if "bash" in chosen else chosen - {"job"}  # one needs the other
    return tuple(name for name in (*BUILT_IN, *_installed()) if name in chosen)


def load(name: str, module: str | None = None) -> "Tool":
    """`module` has a function of that name, or else `bundled(name)` gives the tool."""
    from tyke.tools.functions import function_tool

    if name not in BUILT_IN:
        entry = plugins.entries("tyke.tools")[name]
        try:
            return function_tool(entry.load(), name)
        except (Exception, SystemExit) as error:
            raise plugins.PluginError(entry, error) from error
    if name not in _loaded:
        code = import_module(module or f"tyke.tools.builtin.{BUILT_IN[name]}")
        tool = function_tool(getattr(code, name)) if hasattr(code, name) else code.bundled(name)
        _loaded.setdefault(name, tool._replace(spec=replace(tool.spec, parallel=name in PARALLEL)))
    return _loaded[name]


def is_built_in(tool: "Tool | None") -> bool:
    """False for a user's function or a plugin's tool, even under the name of a built-in one."""
    return tool is not None and _loaded.get(tool.spec.name) is tool


def _expand(name: str) -> set[str]:
    if name not in SETS:
        return {name}
    added = set(_installed()) if name == "default" else set()
    return added | {tool for member in SETS[name].split() for tool in _expand(member)}


def _installed() -> list[str]:
    """The tools of plugins. None takes the place of a built-in one."""
    taken = {*BUILT_IN, *ALIASES, *SETS}
    return [name for name in plugins.entries("tyke.tools") if name not in taken]
