"""The file tree. It reads only the folders that are open, so a large project costs nothing."""

import os
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from rich.cells import cell_len
from rich.style import Style
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.widgets import Tree
from textual.widgets.tree import TreeNode

from tyke.core.text import escape_controls
from tyke.safety.workspace import Workspace

MOST = 500  # entries of one folder
UNLISTED = {".git", "__pycache__"}
COLOURS = {"M": "yellow", "+": "green", "●": "red"}  # changed, new, unsaved
# Only look: take no lock from the person's own git, and start no program that a project names.
GIT = "git --no-optional-locks -c core.fsmonitor=false".split()

Listing = list[tuple[bool, str]]  # whether it is a file, and its name


class FileTree(Tree[Path]):
    ALLOW_MAXIMIZE = True
    ICON_NODE, ICON_NODE_EXPANDED = "▸ ", "▾ "
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right", "unfold(True)", show=False),
        Binding("left", "unfold(False)", show=False),
    ]

    def __init__(self, workspace: Workspace) -> None:
        self.unsaved: set[Path] = set()
        self._marks: dict[Path, str] = {}  # first, as a new Tree draws its root
        super().__init__("", workspace.root, id="files", classes="pane")
        self.workspace, self.show_root, self.guide_depth = workspace, False, 2
        self.border_title = "F1 Files"
        self.wake = threading.Event()  # set it, and the tree is brought up to date at once
        self._open = {workspace.root: self.root}
        self._opened_at = time.time()
        self._listings: dict[Path, Listing] = {}  # the watcher's latest
        self._drawn: object = None
        self._over = False

    def on_mount(self) -> None:
        self.root.expand()
        threading.Thread(target=self._watch, daemon=True).start()
        self.set_interval(0.1, self._draw)

    def on_unmount(self) -> None:
        self._over = True
        self.wake.set()

    def on_tree_node_expanded(self, event: Tree.NodeExpanded[Path]) -> None:
        if folder := event.node.data:
            self._open[folder] = event.node
            self._fill(event.node, _listing(folder))

    def on_tree_node_collapsed(self, event: Tree.NodeCollapsed[Path]) -> None:
        self._open = {path: node for path, node in self._open.items() if node is not event.node}

    def action_unfold(self, wanted: bool) -> None:
        if (node := self.cursor_node) and node.allow_expand and node.is_expanded != wanted:
            node.toggle()
        elif node and not wanted and node.parent is not self.root:
            self.move_cursor(node.parent)

    def render_label(self, node: TreeNode[Path], base_style: Style, style: Style) -> Text:
        label = super().render_label(node, base_style, style)
        mark = "●" if node.data in self.unsaved else self._marks.get(node.data or Path(), "")
        if node.allow_expand:
            label.stylize(COLOURS["M"] if mark and not style.bgcolor else "", 2)
            return label
        return Text.assemble((f"{mark or ' '} ", COLOURS.get(mark, "")), label)

    def get_label_width(self, node: TreeNode[Path]) -> int:
        """Textual would render every label for this, at each change."""
        return cell_len(str(node.label)) + 2

    def _draw(self) -> None:
        listings = self._listings
        before, self._drawn = self._drawn, (listings, self._marks, self.unsaved)
        if self._drawn == before:
            return
        for folder, node in list(self._open.items()):
            if folder in listings and folder in self._open:
                self._fill(node, listings[folder])
        self._invalidate()

    def _fill(self, node: TreeNode[Path], listing: Listing) -> None:
        """Touches only what differs, so that the cursor and the open folders stay."""
        assert node.data
        wanted = {(is_file, node.data / name): name for is_file, name in listing[:MOST]}
        kept = set()
        for child in list(node.children):
            if (key := (not child.allow_expand, child.data)) in wanted:
                kept.add(key)
                continue
            child.remove()
            if gone := child.data:
                self._open = {p: n for p, n in self._open.items() if not p.is_relative_to(gone)}
        for index, ((is_file, path), name) in enumerate(wanted.items()):
            if (is_file, path) not in kept:
                label = Text(
                    escape_controls(name).replace("\n", "\\n"), "dim" if name[0] == "." else ""
                )
                node.add(label, path, before=index, allow_expand=not is_file)
        if len(listing) > MOST:
            node.add_leaf(Text(f"{len(listing) - MOST:,} more: Ctrl-P", "dim"))

    def _watch(self) -> None:
        root = self.workspace.root
        top = _git(root, "rev-parse", "--show-cdup") if self.workspace.in_git else None
        while not self._over:
            began = time.monotonic()
            self.wake.clear()
            self._listings = {folder: _listing(folder) for folder in list(self._open)}
            marks = (
                self._written() if top is None else _status(root, (root / top.strip()).resolve())
            )
            nearest = {path.parent for path in marks}
            folders = nearest.union(*(folder.parents for folder in nearest))
            self._marks = dict.fromkeys(folders, "M") | marks
            self.wake.wait(max(1.0, 10 * (time.monotonic() - began)))  # a tenth of a core at most

    def _written(self) -> dict[Path, str]:
        """Without git: the files in sight that were written since the IDE opened."""
        marks = {}
        for folder, listing in self._listings.items():
            for is_file, name in listing[:MOST]:
                with suppress(OSError):
                    if is_file and (folder / name).stat().st_mtime > self._opened_at:
                        marks[folder / name] = "M"
        return marks


def _listing(folder: Path) -> Listing:
    try:
        found = [
            (not (os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()), entry.name)
            for entry in os.scandir(folder)
            if entry.name not in UNLISTED
        ]
    except OSError:
        return []
    return sorted(found, key=lambda entry: (entry[0], entry[1].lower(), entry[1]))


def _status(root: Path, top: Path) -> dict[Path, str]:
    options = "--porcelain -z --no-renames --untracked-files=all --ignore-submodules=all .".split()
    lines = (_git(root, "status", *options) or "").split("\0")[:-1]
    return {top / line[3:]: "+" if line[0] in "?A" else "M" for line in lines[: 10 * MOST]}


def _git(root: Path, *args: str) -> str | None:
    try:
        done = subprocess.run([*GIT, *args], cwd=root, input=b"", capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return os.fsdecode(done.stdout)
