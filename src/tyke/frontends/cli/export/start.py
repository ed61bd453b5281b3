"""The `__main__.py` of an exported agent: unpacks the archive once, and runs the agent."""

import json
import os
import sys
import zipimport

COMMANDS = {
    "undo": "take back what the last run did to files",
    "redo": "do it again after all",
    "log": "list conversations, or show one",
    "secret": "keep secrets that the model never sees",
    "tools": "list the agent's tools",
}


def main(archive: str, argv: "list[str]") -> int:
    program = os.path.basename(archive)
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"{program} needs Python 3.11 or newer, and this is {sys.version.split()[0]}.")
    manifest = json.loads(zipimport.zipimporter(archive).get_data("manifest.json"))
    usual = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    cache = os.path.expanduser(os.environ.get("TYKE_HOME") or os.path.join(usual, "tyke"))
    try:
        # Python keeps bytecode for files, and would compile an archive's at every start.
        sys.path[0] = _unpacked(archive, "runtime", os.path.join(cache, "runtime"), manifest)
        from tyke.core import paths
        from tyke.core.program import rename

        agents = _unpacked(archive, "agents", str(paths.data_dir() / "exported"), manifest)
    except OSError as error:
        sys.exit(f"{program} cannot unpack itself: {error}. Set TYKE_HOME to a writable folder.")
    from tyke.frontends.cli import main as cli

    rename(program)
    agent, first = os.path.join(agents, manifest["agent"]), "".join(argv[:1])
    if first in COMMANDS:
        return cli.main([*argv, agent] if first == "tools" else argv)
    if {"-h", "--help"} & set(argv[: argv.index("--") if "--" in argv else None]):
        print(_help(program, f"{manifest['about']}\n\nIts files are at {agent}"), end="")
        return 0
    return cli.main([f"--agent={agent}", *argv])


def _unpacked(archive: str, part: str, parent: str, manifest: "dict[str, str]") -> str:
    """The folder with that part of the archive. Its name holds a hash of the part."""
    folder = os.path.abspath(os.path.join(parent, manifest[part]))
    if not os.path.isdir(folder):
        import tempfile
        import zipfile

        for each in (os.path.dirname(parent), parent):
            os.makedirs(each, 0o700, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=parent) as draft, zipfile.ZipFile(archive) as files:
            for name in files.namelist():
                if name.startswith(f"{part}/"):
                    mode = files.getinfo(name).external_attr >> 16
                    is_script = mode & 0o100 or files.read(name).startswith(b"#!")
                    os.chmod(files.extract(name, draft), 0o755 if is_script else 0o644)
            try:
                os.rename(os.path.join(draft, part), folder)
            except OSError:
                if not os.path.isdir(folder):  # else another process was quicker
                    raise
    return folder


def _help(program: str, about: str) -> str:
    import argparse

    from tyke.frontends.cli import flags, run

    parser = flags.Parser(
        program, about + flags.listing(COMMANDS), usage="%(prog)s [PROMPT] [flags]"
    )
    run.add_arguments(parser)
    for action in parser._actions:
        if action.dest in ("words", "agent"):
            action.help = argparse.SUPPRESS
    return parser.format_help()


if __name__ == "__main__":
    sys.exit(main(os.path.dirname(__file__), sys.argv[1:]))
