"""Tells an agent what the project's and the user's AGENTS.md and CLAUDE.md files say."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from weakref import WeakKeyDictionary

from tyke.core.conversation import Conversation
from tyke.core.messages import Context, Message, ToolCall, ToolResult
from tyke.core.model import Request
from tyke.core.text import listed, truncate
from tyke.extensions.project_notes.notes import NoteReader, NotesFile, is_about
from tyke.tools.base import ToolContext
from tyke.tools.extension import Extension
from tyke.tools.load_errors import warn_once

Sections = dict[str, str]  # the text from each source

SMALLEST_SHARE = 600  # bytes; a shorter piece of a long file is of no use
FILE_TOOLS = ("read_file", "write_file", "edit_file", "patch")
SENT = "notes sent"  # in a conversation's state: the notes that went with a tool's result
SOURCE = "notes: "
CHANGED = "These notes have changed, and take the place of the earlier ones."


class ProjectNotes(Extension):
    """The notes are read once for each turn.

    The system prompt keeps those that the conversation began with, so that the cached prefix
    holds. A later change goes in the turn, and a subfolder's notes go with a tool's result.
    """

    def __init__(self, *, users: bool, guest: bool) -> None:
        """`users` adds the user's own notes. A `guest` gets only those inside its workspace."""
        self._users, self._guest = users and not guest, guest
        self._lock = threading.Lock()  # reads run side by side
        self._visited: set[Path] = set()

    def open(self, context: ToolContext) -> AbstractContextManager[object]:
        workspace, conversation = context.workspace, context.run.conversation
        self._root = workspace.root
        self._reader = NoteReader(context, partial(self._warn, context), guest=self._guest)
        notes = [*(self._reader.of_user() if self._users else ()), *self._reader.of_project()]
        self._waiting = [note for note in notes if note.globs]
        self._current = _fitted([note for note in notes if not note.globs], context.room)
        first: WeakKeyDictionary[Conversation, Sections]
        first = context.resources.get(f"notes {context.capabilities.small}", WeakKeyDictionary)
        begun = first.get(conversation) if conversation.messages else None
        self._first = self._current if begun is None else begun
        if not context.dry_run:
            first[conversation] = self._first
        return nullcontext()

    def before_request(self, context: ToolContext, request: Request) -> Request:
        if not self._first:
            return request
        return replace(request, sections=[*request.sections, *self._first.items()])

    def turn_context(self, context: ToolContext, message: Message) -> Iterator[Context]:
        parts = (part for each in context.run.conversation.messages for part in each.parts)
        updates = {
            part.source.removeprefix(SOURCE): part.text.removeprefix(CHANGED).strip()
            for part in parts
            if isinstance(part, Context) and part.source.startswith(SOURCE)
        }
        known, redact = self._first | updates, context.run.redact
        for source in known | self._current:
            text = self._current.get(source, f"Disregard {source}.")
            if redact(text) != redact(known.get(source, "")):
                yield Context(f"{CHANGED}\n{text}", source=SOURCE + source)

    def after_call(self, context: ToolContext, call: ToolCall, result: ToolResult) -> ToolResult:
        name = call.args.get("path") or call.args.get("file_path")
        about_a_file = call.name in FILE_TOOLS and result.status == "ok" and isinstance(name, str)
        if not about_a_file or context.capabilities.small or context.workspace.root != self._root:
            return result
        with self._lock:
            notes = self._about(Path(os.path.realpath(self._root / str(name))))
            conversation = context.run.conversation
            sent = conversation.state.get(SENT, [])
            if not (notes := [note for note in notes if note.name not in sent]):
                return result
            conversation.remember(SENT, [*sent, *(note.name for note in notes)])
        added = "\n\n".join(_fitted(notes, context.room // 2).values())
        return replace(result, text=f"{result.text}\n\n{context.run.redact(added)}")

    def _warn(self, context: ToolContext, text: str) -> None:
        """What is left out is named once, and by every dry run."""
        from tyke.safety import trust

        if self._guest or context.dry_run or trust.first_mention(self._root, text, text):
            warn_once(context, text)

    def _about(self, path: Path) -> list[NotesFile]:
        """The notes of the folders between the workspace and a file, and the rules that name it."""
        found: list[NotesFile] = []
        for folder in reversed(path.parents):
            if self._root in folder.parents and folder not in self._visited:
                self._visited.add(folder)
                notes = self._reader.of_folder(folder)
                found += [note for note in notes if not note.globs]
                self._waiting += [note for note in notes if note.globs]
        return found + [note for note in self._waiting if is_about(note, path)]


def _fitted(notes: Sequence[NotesFile], room: int) -> Sections:
    """All the notes in about `room` bytes. Short ones stay whole, and long ones share the rest."""
    # If some must go, the project's own stay first, and among them the nearest.
    nearest_first = notes[::-1]
    kept = sorted(nearest_first, key=lambda note: (note.imported, note.users))
    left_out: list[str] = []
    while (share := _share(kept, room)) < SMALLEST_SHARE and len(kept) > 1:
        left_out.insert(0, kept.pop().name)
    sections = {}
    for note in (note for note in notes if note.name not in left_out):
        text = truncate(note.text, share, f" Read {note.name} for the rest.")
        whose = "the user's" if note.users else "the project's"
        sections[f"{whose} {note.name}"] = f"{_heading(note, alone=len(notes) == 1)}\n{text}"
    if left_out:
        sections["the list of other notes"] = f"More notes are in {listed(left_out)}."
    return sections


def _share(notes: Sequence[NotesFile], room: int) -> int:
    """The most bytes that each note may take, if all are to fit."""
    left = room - sum(len(_heading(note)) for note in notes[1:])
    sizes = sorted(len(note.text.encode(errors="replace")) for note in notes)
    for done, size in enumerate(sizes):
        if size * (len(sizes) - done) > left:
            return left // (len(sizes) - done)
        left -= size
    return room


def _heading(note: NotesFile, *, alone: bool = False) -> str:
    whose = "The user's notes for all projects" if note.users else "Notes on this project"
    plain = alone and "/" not in note.name
    return f"{whose}:" if plain else f"{whose}, from {note.name}:"
