"""What undo stores: the state of a path, a snapshot of many, and the record of a step."""

import time
from dataclasses import dataclass, field
from stat import S_IFMT, S_ISDIR, S_ISREG
from typing import Any, NamedTuple

# Why something has no copy in the store. These are stored, so they must not be reworded.
DEPENDENCIES = "dependencies"
TOO_MANY = "too many files"
LOCKED = "unreadable folder"
UNREADABLE = "unreadable"
NO_ROOM = "no room in a workspace this large"
TOO_LARGE = "no room for more large files"
SPECIAL = "a socket, pipe or device"
SECRET = "it holds secrets"
MOVED_IN = "moved in from a place that undo does not cover"
GIT_V1 = "git's own data"  # only in steps that a store of version 1 recorded
CLOSED = DEPENDENCIES, TOO_MANY, LOCKED  # folders that were not looked into


class FileState(NamedTuple):
    """What is at a path. It is stored as a list, so a new field goes last and has a default."""

    mode: int  # with the file type
    digest: str  # names a file's bytes, or a link's target, in the store
    unsaved: str  # why undo may neither make nor remove it
    stamp: str  # inode, size and mtime: tells unsaved contents apart, and survives a move
    ctime: int  # 0 if too recent to prove, later, that nothing changed
    uid: int
    gid: int
    staged: str = ""  # for git's index: a digest of what is staged, without the cached stats
    attributes: str = ""  # the extended ones, as JSON with their values in hex

    @property
    def is_folder(self) -> bool:
        return S_ISDIR(self.mode)

    @property
    def is_file(self) -> bool:
        return S_ISREG(self.mode)

    @property
    def inode(self) -> int:
        return int(self.stamp.split()[0])

    @property
    def size(self) -> int:
        return int(self.stamp.split()[1])

    @property
    def mtime_ns(self) -> int:
        return int(self.stamp.split()[2])


class PathChange(NamedTuple):
    old: FileState | None
    new: FileState | None


PathChanges = dict[str, PathChange]  # by path: relative to the workspace, unless it lies outside


def file_state(fields: list[Any] | None) -> FileState | None:
    return FileState(*fields) if fields else None


def same_content(a: FileState, b: FileState) -> bool:
    if S_IFMT(a.mode) != S_IFMT(b.mode):
        return False
    if a.digest and b.digest:
        return a.digest == b.digest or (a.staged != "" and a.staged == b.staged)
    return a.stamp == b.stamp if a.unsaved or b.unsaved else True


def same(a: FileState | None, b: FileState | None) -> bool:
    return a.mode == b.mode and same_content(a, b) if a and b else a is b


@dataclass
class Snapshot:
    paths: list[str] = field(default_factory=list)  # those asked for, with all that they hold
    hidden: list[str] = field(default_factory=list)
    at: float = field(default_factory=time.time)
    tops: dict[str, FileState | None] = field(default_factory=dict)  # `paths`, and new parents
    folders: dict[str, str] = field(default_factory=dict)  # path: the digest of its listing
    unsaved: dict[str, str] = field(default_factory=dict)  # path: why
    repositories: list[str] = field(default_factory=list)  # git's folders among `folders`
    version: int = 2  # 1 left out .git and .env

    def to_json(self) -> dict[str, Any]:
        return {
            "paths": self.paths,
            "hidden": self.hidden,
            "at": self.at,
            "tops": self.tops,
            "folders": self.folders,
            "unsaved": self.unsaved,
            "repositories": self.repositories,
            "version": self.version,
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Snapshot":
        return cls(
            paths=data["paths"],
            hidden=data["hidden"],
            at=data["at"],
            tops={key: file_state(top) for key, top in data["tops"].items()},
            folders=data["folders"],
            unsaved=data["unsaved"],
            repositories=data.get("repositories", []),
            version=data.get("version", 1),
        )


@dataclass
class StepRecord:
    """A step as stored, without its changes, which have a table of their own."""

    id: str
    label: str
    started: float
    conversation: str = ""
    turn: int = 0
    unsaved: dict[str, str] = field(default_factory=dict)  # path: why
    shared: list[str] = field(default_factory=list)  # changed by others too, between two calls
    # For each git folder that the step changed, its `Snapshot.folders` as tyke last left them.
    repositories: dict[str, dict[str, str]] = field(default_factory=dict)
    pending: Snapshot | None = None  # from before a call that has not ended
    restoring: dict[str, int] | None = None  # folder modes, while an undo or redo is under way
    left: list[str] = field(default_factory=list)  # what the last undo or redo could not restore
    left_by_undo: bool = True
    open: bool = True
    killed: bool = False  # and what it changed cannot be told exactly from what came after
    undone: bool = False
    job: bool = False  # it only holds the snapshot of a running job
    unsure: bool = False  # made while a job ran, by it or by someone else

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "label": self.label,
            "started": self.started,
            "conversation": self.conversation,
            "turn": self.turn,
            "unsaved": self.unsaved,
            "shared": self.shared,
            "repositories": self.repositories,
            "pending": self.pending and self.pending.to_json(),
            "restoring": self.restoring,
            "left": self.left,
            "left_by_undo": self.left_by_undo,
            "open": self.open,
            "killed": self.killed,
            "undone": self.undone,
            "job": self.job,
            "unsure": self.unsure,
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "StepRecord":
        return cls(
            id=data["id"],
            label=data["label"],
            started=data["started"],
            conversation=data.get("conversation", ""),
            turn=data.get("turn", 0),
            unsaved=data["unsaved"],
            shared=data["shared"],
            repositories=data.get("repositories", {}),
            pending=Snapshot.from_json(data["pending"]) if data["pending"] else None,
            restoring=data["restoring"],
            left=data.get("left", []),
            left_by_undo=data.get("left_by_undo", True),
            open=data["open"],
            killed=data["killed"],
            undone=data["undone"],
            job=data.get("job", False),
            unsure=data.get("unsure", False),
        )
