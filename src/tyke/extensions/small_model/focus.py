"""Settles what a message is about: its words in full, and its files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath

from tyke.core.errors import ToolError
from tyke.core.messages import Json, Message
from tyke.extensions.small_model import mentions
from tyke.extensions.small_model.asking import TEXT, Asker, FewShot
from tyke.tools.base import ToolContext
from tyke.tools.walk import walk

KEY, VERSION = "guided", 3  # of the note in a reply's `provider_data`
KNOWN_FILES = 2000
SEARCHED = 1000  # characters at each end of a long message
FOLLOW_UP = 160  # characters: a longer message stands by itself
IN_FULL = FewShot(
    "Rewrite the new message so that it can be understood alone, with the words of the one "
    "before. If it does not lean on that one, give null.",
    [
        ("Before: how much was rent in May? see bills.csv\nNew: and in June?",
         "how much was rent in June? see bills.csv"),
        ("Before: set the volume to 8 in tv.yml\nNew: thanks!", None),
        ("Before: set the volume to 8 in tv.yml\nNew: no, make it 6",
         "set the volume to 6 in tv.yml"),
        ("Before: who runs the depot?\nNew: what's the capital of Peru?", None),
        ("Before: add figs to shop.txt\nNew: is tea on it?", "is tea on shop.txt?"),
        ("Before: who runs the depot?\nAnswer: Ada Lund\nNew: what's her number?",
         "what's Ada Lund's number?"),
        ("Before: add figs to shop.txt\nNew: and rice", "add rice to shop.txt"),
        ("Before: what did Bo score? cup.csv\nNew: and Cy?", "what did Cy score? cup.csv"),
    ],
)  # fmt: skip


@dataclass(frozen=True)
class Focus:
    task: str  # the message, written out in full if it is a follow-up
    files: Sequence[str] = ()  # those that it is about
    folders: Sequence[str] = ()
    missing: Sequence[str] = ()  # the names that it spells and that no file has
    known: Sequence[str] = ()  # the workspace's files, shallowest first
    certain: bool = True  # `files` were named, and not inferred

    @property
    def question(self) -> str:
        """The task without the names of its files, which would only distract a search."""
        text = self.task
        for path in self.files:
            name = f"(?:{re.escape(path)}|{re.escape(path.rpartition('/')[2])})"
            text = re.sub(rf"(?i)\(\S{{0,12}} ?{name}\)", " ", text)
            text = re.sub(rf"(?i)(?<=\w ){name}", "it", text)  # a model would finish "the most in"
            text = re.sub(f"(?i){name}", " ", text)
        return " ".join(text.split())

    @property
    def patterns(self) -> list[str]:
        """The globs that the task types, and those for the kinds of file that it mentions."""
        words = mentions.stems(re.sub(mentions.FILE_NAME, " ", self.task))
        paths = [path for path in map(PurePosixPath, self.known) if path.suffix]
        kinds = (path for path in paths if mentions.stems(path.suffix) & words)
        typed = re.findall(r"[\w./-]*\*[\w./*-]*\w", self.task)
        return list(dict.fromkeys([*typed, *(str(p.with_name(f"*{p.suffix}")) for p in kinds)]))

    @property
    def alike(self) -> list[str]:
        """Globs for the task's words in the names of its files: "the screenshots"."""
        words = (re.findall(r"[^\W_]{4,}", PurePosixPath(file).stem) for file in self.files[:1])
        return [f"*{w}*" for w in next(words, []) if mentions.stems(w) <= mentions.stems(self.task)]

    @property
    def place(self) -> str:
        """One path or pattern for all that the task is about."""
        if len(self.files) > 1:
            return "{" + ",".join(self.files) + "}"
        return next(iter([*self.files, *self.folders, *self.patterns]), ".")

    def note(self) -> Json:
        return {KEY: {"version": VERSION, "task": self.task, "files": list(self.files)}}


def focus_of(context: ToolContext, asker: Asker, words: str, earlier: Sequence[Message]) -> Focus:
    """A follow-up is written out in full, and keeps the files of the turn before."""
    task, before = mentions.ends(words, SEARCHED), _latest_note(earlier)
    inherited: Sequence[str] = ()
    if before and len(task) <= FOLLOW_UP:
        answer = earlier[-1].text.partition("\n")[0]
        said = f"Answer: {answer}\n" if len(answer) <= FOLLOW_UP and not earlier[-2].results else ""
        shown = f"Before: {mentions.ends(before['task'], FOLLOW_UP)}\n{said}New: {task}"
        full = asker.ask(IN_FULL, shown, {"anyOf": [TEXT, {"type": "null"}]}).value
        # Merely to repeat the last order would carry it out twice.
        if isinstance(full, str) and mentions.stems(full) != mentions.stems(before["task"]):
            task, inherited = full, before["files"]
    return _located(context, task, inherited)


def _latest_note(earlier: Sequence[Message]) -> Json:
    """Empty if the last reply was made in another mode, or by another version."""
    notes = (each.provider_data or {} for each in reversed(earlier) if each.role == "assistant")
    note: Json = next(notes, {}).get(KEY, {})
    return note if note.get("version") == VERSION and len(earlier) > 1 else {}


def _located(context: ToolContext, task: str, inherited: Sequence[str]) -> Focus:
    workspace = context.workspace
    # Folders count too, or a tree of little else would be walked to its end.
    found = islice(walk(workspace, workspace.root, folders=True), KNOWN_FILES * 50)
    known = list(islice((name for name in found if not name.endswith("/")), KNOWN_FILES))
    files = mentions.named(task, known)
    spelt = [name for name in mentions.spelt_names(task) if not mentions.named(name, files)]
    spelt = [name for name in spelt if not any(file.endswith(f" {name}") for file in files)]
    files += [name for name in spelt if file_path(context, name)]  # an ignored one is in no walk
    missing = [name for name in spelt if name not in files]
    parents = {str(parent) for file in known for parent in PurePosixPath(file).parents} - {"."}
    folders = mentions.named(task, sorted(parents))
    if files:
        return Focus(task, files, folders, missing, known)
    if kept := [name for name in inherited if file_path(context, name)]:
        return Focus(task, kept, folders, missing, known)
    inside = [name for name in known if name.startswith(tuple(f"{f}/" for f in folders) or "")]
    return Focus(task, _hinted(task, inside), folders, missing, known, certain=False)


def _hinted(task: str, files: Sequence[str]) -> list[str]:
    """The files whose names share most words with the task: "the soup recipe" may be soup.md."""
    said = mentions.stems(re.sub(mentions.FILE_NAME, " ", task))
    words = {stem for stem in said if (len(stem) > 3 or not stem.isascii()) and not stem.isdigit()}
    shared = {file: len(words & mentions.stems(PurePosixPath(file).stem)) for file in files}
    most = max(shared.values(), default=0)
    return [file for file in files if shared[file] == most] if most else []


def file_path(context: ToolContext, name: str) -> Path | None:
    try:
        path = context.workspace.resolve(name)
        return path if path.is_file() else None
    except (ToolError, OSError):
        return None
