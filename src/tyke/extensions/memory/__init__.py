"""Lets a folder agent's MEMORY.md grow past what can be sent with every request."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from tyke.core.encoding import decode_text
from tyke.core.errors import ToolError, UsageError
from tyke.core.messages import Context, Message
from tyke.core.model import Request
from tyke.core.text import truncate
from tyke.extensions.memory.facts import LONGEST_HEADING, bare, corrected, find, read_facts
from tyke.safety.plan import Change, Plan, ToolOutput
from tyke.spec.agent_file import LARGEST_KEPT
from tyke.spec.naming import is_markdown
from tyke.tools.base import Tool, ToolContext
from tyke.tools.extension import Extension

MEMORY = "MEMORY.md"
BUDGET = 8000  # bytes up to which it is sent whole
SHARE, SMALL_SHARE = 2000, 500  # bytes of the newest lines in a turn, and again of those that match
MOST_MATCHES = 20
OPENING = f"From your {MEMORY}, which is too long to show whole. A later line is newer."


class Memory(Extension):
    """A short MEMORY.md is part of the system prompt. Of a long one, each turn gets some lines."""

    def __init__(self, home: Path, tool_names: Iterable[str], *, has_tools: bool) -> None:
        self._home, self._has_tools = home, has_tools
        self._granted = "remember" in tool_names

    def tools(self, context: ToolContext) -> Iterator[Tool]:
        from tyke.tools.functions import function_tool

        if self._has_tools and self._is_long():
            yield function_tool(self.search_memory)
        # An agent that may add a fact may also take it back.
        if self._has_tools and (self._granted or (self._home / "skills/remember.md").is_file()):
            yield function_tool(self.correct_memory)

    def before_request(self, context: ToolContext, request: Request) -> Request:
        if not self._is_long():
            return request
        return replace(request, sections=[*request.sections, (MEMORY, "")])  # in the file's place

    def turn_context(self, context: ToolContext, message: Message) -> Iterator[Context]:
        if not self._is_long():
            return
        lines = self._lines(context)
        share = SMALL_SHARE if context.capabilities.small else SHARE
        lines = [truncate(line, share // 2) for line in lines]
        newest = _within(share, lines, reversed(range(len(lines))))
        older = (at for at in _matches(lines, message.text) if at not in newest)
        sent = {
            line
            for earlier in context.run.conversation.messages
            for part in earlier.parts
            if isinstance(part, Context) and part.source == MEMORY
            for line in part.text.split("\n")
        }
        chosen = [lines[at] for at in sorted([*newest, *_within(share, lines, older)])]
        if fresh := [line for line in dict.fromkeys(chosen) if line not in sent]:
            yield Context("\n".join([OPENING, *fresh]), source=MEMORY)

    def search_memory(self, context: ToolContext, query: str) -> Plan:
        """Find what you remember about a topic."""

        def run() -> ToolOutput:
            lines = self._lines(context)
            found = [lines[at] for at in sorted(_matches(lines, query))]
            nothing = f"No line of {MEMORY} has those words. Try others for the same thing."
            return ToolOutput("\n".join(found) or nothing, empty=not found)

        return Plan("read", run, f"Search {MEMORY}", query)

    def correct_memory(self, context: ToolContext, old_fact: str, new_fact: str = "") -> Plan:
        """Replace a fact that you remember. Leave out new_fact to forget it."""
        from tyke.tools.builtin.replace import check_stand_ins, edited, replace_line
        from tyke.tools.builtin.saving import locked, save

        path, own = context.workspace.resolve(MEMORY), self._home / MEMORY
        before = own.read_bytes() if is_markdown(own) else b""
        lines = self._redacted(context)
        facts = list(read_facts(lines))
        copies, words = find(facts, old_fact)
        if not copies:
            shown = list(map(str, facts))
            near = "".join(f"\n{shown[at]}" for at in _matches(shown, old_fact)[:5])
            advice = f" Give one of these whole:{near}" if near else ""
            raise ToolError(f"No fact has that text.{advice}")
        last = copies[-1]
        fact = context.run.redact(bare(new_fact))
        if (owned := re.fullmatch(r"\((.+?)\) (.+)", fact)) and all(
            name.strip() in last.owners for name in owned[1].split(">")
        ):
            fact = owned[2]  # the headings are no part of the line
        old = lines[last.line - 1]
        new = corrected(old, words, fact)
        numbers = {copy.line for copy in copies}
        removed = numbers - {last.line} if new else numbers
        for one, below in pairwise(facts):
            if one.line in removed and below.owners == (*one.owners, one.text[:LONGEST_HEADING]):
                raise ToolError(f"Other facts stand under that one. Forget those first:\n{below}")

        def change(text: str) -> str:
            for number in sorted(numbers, reverse=True):
                text = replace_line(text, number, "" if number in removed else new)
            return text

        after = edited(before, change)
        check_stand_ins(before, after, context.run.redact)
        detail = f"-{old}\n+{new}" if new else f"-{old}"

        def run() -> ToolOutput:
            with locked(path.parent):
                if own.read_bytes() != before:
                    raise ToolError(f"{MEMORY} has changed meanwhile. Call this again.")
                save(context, Change(path, MEMORY, before if path.exists() else None, after))
            return ToolOutput(f"Now: {bare(new)}" if new else f"Forgot: {bare(old)}", detail)

        return Plan("write", run, f"Edit {MEMORY}", detail, writes=(path,), kind="diff")

    def _is_long(self) -> bool:
        path = self._home / MEMORY
        return is_markdown(path) and path.stat().st_size > BUDGET

    def _text(self) -> str:
        if not is_markdown(path := self._home / MEMORY):
            return ""
        if path.stat().st_size > LARGEST_KEPT:
            megabytes = LARGEST_KEPT // 10**6
            raise UsageError(f"{path} is over {megabytes} MB. Move its oldest lines elsewhere.")
        try:
            return decode_text(path.read_bytes())
        except OSError as error:
            raise UsageError(f"{path} cannot be read: {error.strerror}.") from None

    def _redacted(self, context: ToolContext) -> list[str]:
        """The file's lines, each in its place even if a secret took up several."""
        text = self._text()
        lines, shown = text.split("\n"), context.run.redact(text).split("\n")
        if len(shown) == len(lines):
            return shown
        untouched = set(shown)
        return [line if line in untouched else "" for line in lines]

    def _lines(self, context: ToolContext) -> list[str]:
        """Each fact after its headings, which often hold its owner, date or topic."""
        return list(map(str, read_facts(context.run.redact(self._text()).split("\n"))))


def _matches(lines: list[str], words: str) -> list[int]:
    from tyke.documents.search.terms import rank

    return rank(lines, words, MOST_MATCHES)


def _within(size: int, lines: list[str], order: Iterable[int]) -> list[int]:
    """The first of `order` whose lines fit in `size` bytes."""
    taken = []
    for at in order:
        if (size := size - len(lines[at].encode())) < 0:
            break
        taken.append(at)
    return taken
