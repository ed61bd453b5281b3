"""`--save-keys`: keeps provider keys in the workspace's .env, and that out of git."""

import io
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from dotenv.parser import parse_stream

from tyke.core.atomic import write_atomic
from tyke.core.errors import UsageError
from tyke.core.frontmatter import decode
from tyke.safety.programs import installed


def save(root: Path, keys: Mapping[str, str]) -> str:
    """Returns what to tell the person."""
    if not keys:
        raise UsageError("--save-keys needs --openai-key, --anthropic-key or --gemini-key.")
    if odd := [
        name for name, key in keys.items() if not re.fullmatch(r"[!-&(-\[\]-~]+", key.strip())
    ]:
        raise UsageError(f"{odd[0]} holds characters that no key has. Copy it again.")
    if _git(root, "ls-files", "--error-unmatch", ".env"):
        raise UsageError("git tracks .env, so keys would be committed. Run: git rm --cached .env")
    path, ignore = (root / ".env").resolve(), root / ".gitignore"
    rules = ignore.read_bytes() if ignore.exists() else b""
    in_git = _git(root, "rev-parse")
    if not (_git(root, "check-ignore", "-q", ".env") if in_git else b".env" in rules.splitlines()):
        write_atomic(ignore, _ended(rules) + b".env\n")
    old = decode(path.read_bytes(), "surrogateescape") if path.exists() else ""
    kept = "".join(e.original.string for e in parse_stream(io.StringIO(old)) if e.key not in keys)
    new = "".join(f"{name}={_quoted(key.strip())}\n" for name, key in keys.items())
    write_atomic(path, _ended(kept.encode(errors="surrogateescape")) + new.encode(), 0o600)
    return f"Saved {', '.join(keys)} in {path}."


def _quoted(key: str) -> str:
    return key if re.fullmatch(r"[\w.-]+", key) else f"'{key}'"


def _ended(data: bytes) -> bytes:
    return data if data.endswith(b"\n") or not data else data + b"\n"


def _git(root: Path, *args: str) -> bool:
    if not (git := installed("git", root)):
        return False
    line = [git, "-c", "core.fsmonitor=false", *args]  # which would be the repository's own program
    return not subprocess.run(line, cwd=root, capture_output=True).returncode
