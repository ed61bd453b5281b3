"""The person's own editor and clipboard."""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from tyke.core.errors import UsageError

# Each with the variable which shows that it can reach a clipboard.
COPIERS = (
    ("WAYLAND_DISPLAY", ["wl-copy"]),
    ("DISPLAY", ["xclip", "-selection", "clipboard"]),
    ("DISPLAY", ["xsel", "--clipboard", "--input"]),
    ("TMUX", ["tmux", "load-buffer", "-w", "-"]),  # it drops a program's own OSC 52
)


def copy(text: str) -> bool:
    """False if no program took it. Only the terminal can reach the clipboard then."""
    programs = [argv for variable, argv in COPIERS if os.environ.get(variable)]
    if sys.platform == "darwin" and "SSH_CONNECTION" not in os.environ:
        programs.insert(0, ["pbcopy"])
    data, nowhere = text.encode(errors="replace"), subprocess.DEVNULL
    for argv in programs:
        with suppress(OSError, subprocess.SubprocessError):
            subprocess.run(argv, input=data, stdout=nowhere, stderr=nowhere, check=True, timeout=5)
            return True
    return False


def edit(draft: str) -> str:
    """`draft` as the person saved it. Call it on the main thread, with the terminal given up."""
    windows = sys.platform == "win32"
    usual = "notepad" if windows else "vi"
    editor = os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip() or usual
    with tempfile.TemporaryDirectory(prefix="tyke-") as folder:
        path = Path(folder, "prompt.md")
        path.write_text(draft, "utf-8", errors="replace")
        # As git does, let the shell read the variable: it may hold arguments, quotes or a `~`.
        line = f'{editor} "{path}"' if windows else f"{editor} {shlex.quote(str(path))}"
        heeding = signal.signal(signal.SIGINT, lambda number, frame: None)  # it is the editor's
        try:
            code = subprocess.call(line, shell=True)
        finally:
            signal.signal(signal.SIGINT, heeding)
        if code == 127:
            raise UsageError(f"There is no editor {editor}. Set VISUAL or EDITOR to yours.")
        if code:
            raise UsageError(f"{editor} ended with status {code}, so the line is as it was.")
        return path.read_text("utf-8-sig", errors="replace").rstrip("\n")
