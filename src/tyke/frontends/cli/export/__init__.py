"""`tyke export`: one executable file that holds an agent and all of tyke that it needs."""

import argparse
import hashlib
import json
import zipfile
from pathlib import Path

import tyke
from tyke.agent import packaging
from tyke.agent.packaging import PackedFile
from tyke.agent.session import Session
from tyke.config.options import Options
from tyke.core.atomic import write_atomic
from tyke.core.errors import UsageError
from tyke.extensions import subagents
from tyke.frontends.cli.export.bundle import Bundle, slug
from tyke.frontends.cli.export.start import COMMANDS
from tyke.frontends.terminal.screen import Screen

HERE = Path(__file__).parent
SHEBANG = b"#!/usr/bin/env python3\n"
LIBRARIES = packaging.LIBRARIES | {
    "dotenv": "python-dotenv",
    "truststore": "truststore",
    "urllib3": "urllib3",
}
# The parts of tyke that go along. Those that need more than LIBRARIES stay behind.
PARTS = [
    "frontends/__init__.py",
    *"__init__.py core net safety documents tools models config spec extensions agent".split(),
    *"-agent/authoring -extensions/mcp -documents/search/meaning.py -models/embedded".split(),
    *(
        f"frontends/terminal/{name}.py"
        for name in "__init__ answer lines plain_chat questions reasoning screen".split()
    ),
    *(f"frontends/cli/{name}.py" for name in "__init__ main run flags dry_run".split()),
    *(f"frontends/cli/{name}.py" for name in COMMANDS),
]
LEFT_OUT = "It needs Ollama or a cloud. The embedded model, MCP and prices stay behind."
FORMATS = (
    "An export reads .docx, .xlsx, .pptx, OpenDocument and PDF. Python alone cannot read .doc, "
    ".xls, .xlsb, .ppt, .msg, RTF, EPUB or scans, nor write Word and Excel files or charts."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("agent", metavar="AGENT")
    add("-o", "--output", type=Path, metavar="NAME.pyz", help="default: the agent's name, here")
    add("--cwd", type=Path, metavar="DIR", help="where to look for the agent")


def main(args: argparse.Namespace) -> int:
    session, screen = Session(Options(args.agent, args.cwd, log=False)), Screen()
    name = slug(session.agent.name)
    output = (args.output or Path()).expanduser()
    output = output / f"{name}.pyz" if output.is_dir() else output
    if output.exists() and not _is_export(output):
        raise UsageError(f"{output} exists, and is no exported agent. Choose another name with -o.")
    subagents.check(session.agent, session.workspace.root)  # refuses a circle
    bundle = Bundle(session, LIBRARIES)
    screen.say(FORMATS, style="")
    for warning in dict.fromkeys(bundle.warnings):
        screen.say(warning, "warn", "yellow")
    runtime = packaging.runtime_files(PARTS, LIBRARIES)
    manifest = {
        "version": 1,
        "agent": bundle.top,
        "about": bundle.about,
        "runtime": f"{tyke.__version__}-{_digest(runtime)}",
        "agents": f"{name}-{_digest(bundle.files)}",
    }
    files = {"__main__.py": PackedFile((HERE / "start.py").read_bytes())}
    files["manifest.json"] = PackedFile(json.dumps(manifest, indent=1).encode())
    files |= packaging.under("runtime", runtime) | packaging.under("agents", bundle.files)
    write_atomic(output, data := packaging.archive(files, SHEBANG))
    mode = output.stat().st_mode
    output.chmod(mode | (mode & 0o444) >> 2)  # whoever may read it may run it
    screen.say(f"Wrote {output} ({len(data) / 1e6:.2f} MB). {LEFT_OUT}", style="")
    return 0


def _digest(files: dict[str, PackedFile]) -> str:
    # An agent's digest names the folder that holds what it has learnt, so this form must stay.
    contents = sorted((name, file.data) for name, file in files.items())
    return hashlib.sha256(repr(contents).encode()).hexdigest()[:16]


def _is_export(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return "runtime/tyke/__init__.py" in archive.namelist()
    except zipfile.BadZipFile:
        return False
