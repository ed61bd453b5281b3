"""Walks the workspace as git would see it, without what tools may not read."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

from tyke.safety.ignore import NOISE, Ignore, matches, with_folder
from tyke.safety.private import home_folder, is_dotenv
from tyke.safety.workspace import Workspace

IGNORED = "is ignored. Give it as path to search it."
HIDDEN = "is hidden. Give it as path to search it."
PRIVATE = "may hold secrets."
LINK = "is a link. Give it as path to search it."


def walk(
    workspace: Workspace,
    top: Path,
    *,
    folders: bool = False,
    on_skip: Callable[[str, str], object] = lambda name, reason: None,
) -> Iterator[str]:
    """Files under `top`, shallowest first, as `workspace.show` names them. Follows no link.

    `on_skip` is given the name of each path that is passed over, and the reason.
    """
    hidden = {str(path).lower() for path in workspace.secret_paths}
    root, home = os.path.join(workspace.root, ""), str(home_folder())
    ignore = Ignore(workspace.root if top.is_relative_to(workspace.root) else top)
    above = ignore.rules(top.parent) if top != top.parent else ()
    if top == ignore.root and not any((up / ".git").exists() for up in top.parents):
        above = ()
    if matches(f"{top}/", above):
        above = ()  # it was asked for by name
    queue = deque([(str(top), above)])
    while queue:
        here, rules = queue.popleft()
        try:
            entries = sorted(os.scandir(here), key=lambda entry: entry.name)
        except OSError as error:
            on_skip(here.removeprefix(root) + "/", f"cannot be read: {error.strerror}.")
            continue
        rules = with_folder(here, rules)
        for entry in entries:
            inner = entry.is_dir(follow_symlinks=False)
            path = entry.path + "/" * inner
            if entry.path.lower() in hidden or entry.name == ".git":
                continue
            if (is_dotenv(entry.name) and not inner) or (
                here == home and workspace.is_personal(Path(entry.path))
            ):
                on_skip(path.removeprefix(root), PRIVATE)
                continue
            if workspace.permissions and workspace.denied(Path(entry.path)):
                continue
            if entry.name in NOISE or (rules and matches(path, rules)):
                on_skip(path.removeprefix(root), IGNORED)
                continue
            if inner:
                queue.append((entry.path, rules))
            if folders or not inner:
                yield path.removeprefix(root)
