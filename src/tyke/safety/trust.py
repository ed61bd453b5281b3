"""Asks once about what a project folder brings, and again when it changes."""

import hashlib
from contextlib import suppress
from pathlib import Path

from tyke.core import paths
from tyke.core.errors import ApprovalError
from tyke.core.events import Ask, Question
from tyke.core.json_store import JsonStore, check_objects


def confirm(source: Path, what: str, detail: str, ask: Ask | None, otherwise: str) -> None:
    """Return if the person lets the file `source` do `what`, exactly as in `detail`."""
    if answered(source, what, detail):
        return
    if not ask or ask(Question(f"Let {source} {what}", detail)).choice == "no":
        raise ApprovalError(
            f"{source} wants to {what}: {detail}\nApprove it once on a terminal, or {otherwise}."
        )
    record(source, what, detail)


def answered(source: Path, what: str, detail: str, answer: str = "yes") -> bool:
    return bool(_store().read().get(answer, {}).get(f"{source}: {what}") == _digest(detail))


def once_trusted(source: Path, what: str) -> bool:
    """Whether the last answer was yes, to whatever the file held then."""
    return f"{source}: {what}" in _store().read().get("yes", {})


def record(source: Path, what: str, detail: str, answer: str = "yes") -> None:
    with _store().edit() as answers:
        for earlier in ("yes", "no"):
            answers.get(earlier, {}).pop(f"{source}: {what}", None)
        answers.setdefault(answer, {})[f"{source}: {what}"] = _digest(detail)


def first_mention(source: Path, what: str, detail: str) -> bool:
    """True once for each `detail`, so that a notice about a file is not given at every run."""
    if answered(source, what, detail, "told"):
        return False
    with suppress(OSError):  # it is then given again
        record(source, what, detail, "told")
    return True


def _store() -> JsonStore:
    path = paths.config_dir() / "trusted.json"
    return JsonStore(path, None, check_objects, lock="trusted.lock", indent=1)


def _digest(detail: str) -> str:
    return hashlib.sha256(detail.encode(errors="backslashreplace")).hexdigest()
