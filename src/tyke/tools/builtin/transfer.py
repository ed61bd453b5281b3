"""Plans to move, copy or delete one file or all that match a pattern."""

import os
import re
import shutil
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from tyke.core.errors import ToolError
from tyke.core.text import listed
from tyke.documents.write import require_fitting_name
from tyke.safety.diff import unified
from tyke.safety.plan import TIMEOUT, Plan, ToolOutput
from tyke.safety.workspace import Workspace
from tyke.tools.base import ToolContext
from tyke.tools.builtin.rewrite import counted
from tyke.tools.locate import Match, expand, is_pattern, locate, require, require_parent

PREVIEW_BYTES = 1_000_000  # of a file whose text is shown before it is deleted


def delete(context: ToolContext, path: str) -> Plan:
    workspace = context.workspace
    if is_pattern(workspace, path):
        return _delete_many(context, path)
    target = locate(workspace, path, follow=False)
    name = workspace.show(target)
    require(workspace, target)
    if _is_folder(target) and any(target.iterdir()):
        raise ToolError(f"{name} is a folder with files in it. Delete those first: {name}/**")
    small = target.is_file() and not target.is_symlink() and target.stat().st_size <= PREVIEW_BYTES
    diff = unified(name, target.read_bytes(), None) if small else ""

    def run() -> ToolOutput:
        (target.rmdir if _is_folder(target) else target.unlink)()
        return ToolOutput(f"Deleted {name}.", diff)

    return Plan("write", run, f"Delete {name}", diff, writes=(target,), kind="diff")


def transfer(context: ToolContext, path: str, to: str, *, copy: bool) -> Plan:
    workspace, show = context.workspace, context.workspace.show
    note = detail = ""
    if many := is_pattern(workspace, path):
        pairs, note = _pairs(workspace, path, to)
        detail = "\n".join(f"{show(source)} → {show(target)}" for source, target in pairs)
        what = f"{counted(len(pairs), 'file')} to {to or './'}"
    else:
        pairs = [_pair(workspace, path, to, follow=copy)]
        what = " to ".join(map(show, pairs[0]))
    _check(workspace, pairs)
    sources, targets = zip(*pairs, strict=True)
    if copy:
        verb, done = "Copy", "Copied"
    elif all(source.parent == target.parent for source, target in pairs):
        verb, done = "Rename", "Renamed"
    else:
        verb, done = "Move", "Moved"
    left_out: list[str] = []

    def secret(folder: str, entries: list[str]) -> list[str]:
        zone = workspace.zone
        names = [name for name in entries if zone(Path(folder, name), writing=False) == "secret"]
        left_out.extend(show(Path(folder, name)) for name in names)
        return names

    def carry(source: Path, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        if not copy:
            shutil.move(source, target)
        elif _is_folder(source):
            shutil.copytree(source, target, symlinks=True, ignore=secret)
        else:
            shutil.copy(source, target, follow_symlinks=False)  # a link may lead outside

    def run() -> ToolOutput:
        _check(workspace, pairs)  # a file may have appeared while the question was open
        _each(context, [partial(carry, *pair) for pair in pairs], done)
        names = f"\nNow: {listed([show(target) for target in targets])}" if many else ""
        if left_out:
            names += f"\nNot copied, as no tool may read them: {listed(left_out)}."
        return ToolOutput(f"{done} {what}.{names}{note}", detail)

    timeout = None if many else TIMEOUT  # a time limit would leave the job half done
    reads, writes = (sources, targets) if copy else ((), sources + targets)
    return Plan("write", run, f"{verb} {what}", detail + note, reads, writes, timeout=timeout)


def _delete_many(context: ToolContext, pattern: str) -> Plan:
    show = context.workspace.show
    matches, note = expand(context.workspace, pattern)
    files = [match.path for match in matches if not _is_folder(match.path)]
    if folders := [show(match.path) for match in matches if _is_folder(match.path)]:
        note += f"\nFolders are left alone: {listed(folders)}."
    if not files:
        raise ToolError(f"{pattern} matches no file.{note}")
    names, what = [show(file) for file in files], counted(len(files), "file")

    def run() -> ToolOutput:
        _each(context, [file.unlink for file in files], "Deleted")
        return ToolOutput(f"Deleted {what}: {listed(names)}.{note}", "\n".join(names))

    return Plan("write", run, f"Delete {what}", "\n".join(names) + note, writes=tuple(files))


def _each(context: ToolContext, steps: Sequence[Callable[[], object]], done: str) -> None:
    for count, step in enumerate(steps):
        context.run.cancel.check()
        try:
            step()
        except OSError as error:
            if not count:
                raise
            raise ToolError(f"{done} only the first {count} of {len(steps)}. {error}") from None


def _pair(workspace: Workspace, path: str, to: str, follow: bool) -> tuple[Path, Path]:
    source = locate(workspace, path, follow=follow)
    require(workspace, source)
    if "*" in to and "*" not in path:
        raise ToolError("to has a * and path has none. Give the new name in full.")
    target = locate(workspace, to, new=True)
    if target.is_dir() or to.endswith("/"):
        target = workspace.resolve(str(target / source.name), follow=False)
    return source, target


def _pairs(workspace: Workspace, pattern: str, to: str) -> tuple[list[tuple[Path, Path]], str]:
    """`to` is a folder or a name with stars. `**` in it keeps the folders that `**` matched."""
    matches, note = expand(workspace, pattern)
    folder, slash, name = to.rpartition("/")
    if name == "*" and slash:
        name = ""
    elif "*" not in name or name == "**":
        folder, slash, name = to.rstrip("/") or to, "/", ""
    keep_folders = folder.endswith("**")
    folder = folder.removesuffix("**")
    if "*" in folder:
        raise ToolError("In to, * belongs in the file's name, and ** just before that.")
    top = locate(workspace, folder or ("." if keep_folders or not to else "/"), new=True)
    in_place = not slash or (keep_folders and not folder)
    if not name and len(matches) == 1 and top.suffix and not top.is_dir() and to[-1] != "/":
        return [(matches[0].path, top)], note  # one file, and `to` is its new name
    pairs = []
    for match in matches:
        if not in_place and top.is_relative_to(match.path):
            continue  # in `*` to `old/`, the pattern matches the folder too
        parent = match.path.parent if in_place else top.joinpath(*match.folders * keep_folders)
        target = workspace.resolve(str(parent / _renamed(match, name)), follow=False)
        if target != match.path:
            pairs.append((match.path, target))
    if not pairs:
        raise ToolError(f"All that matches {pattern} is already at {to}.")
    return pairs, note


def _renamed(match: Match, name: str) -> str:
    if not name:
        return match.path.name
    first, *rest = re.split(r"\*+", name)
    if len(rest) != len(match.stars):
        raise ToolError("The new name needs as many * as the name in path, as in *.jpeg to *.jpg.")
    new = first + "".join(star + after for star, after in zip(match.stars, rest, strict=True))
    # In `*.txt` to `old-*`, no one means to lose the ending. In `*.bak` to `*`, that is the point.
    ending_lost = name[-1] == "*" != name and not match.path.name.endswith(match.stars[-1])
    return new + match.path.suffix * ending_lost


def _check(workspace: Workspace, pairs: Sequence[tuple[Path, Path]]) -> None:
    show = workspace.show
    taken: dict[str, Path] = {}
    for source, target in pairs:
        # Where case does not count in names, `a.JPG` is already there as `a.jpg`.
        recased = str(source).lower() == str(target).lower() and source != target
        if os.path.lexists(target) and not (
            recased and target.name not in os.listdir(target.parent)
        ):
            raise ToolError(
                f"{show(target)} already exists. Choose another name, or delete it first."
            )
        if (other := taken.setdefault(str(target).lower(), source)) != source:
            raise ToolError(f"{show(other)} and {show(source)} would both become {show(target)}.")
        if target.is_relative_to(source):
            raise ToolError(f"{show(source)} cannot go inside itself.")
        require_parent(workspace, target)
        require_fitting_name(source, target)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()
