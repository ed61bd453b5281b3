"""The profile for macOS. It is read here, not run."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from tyke.safety.sandbox import seatbelt
from tyke.safety.sandbox.rules import rules_for
from tyke.safety.workspace import Workspace


@pytest.fixture
def root(ws):
    root = ws / 'a") (allow default) ("'
    (root / ".git/hooks").mkdir(parents=True)
    for name in (".git/HEAD", ".git/config", ".env"):
        (root / name).touch()
    return root


def launch(root, *, net=False, git=False):
    rules = rules_for(Workspace(root), root.parent / "temp", net=net, git=git)
    with seatbelt.sandbox().wrap(["sh", "-c", "true"], rules) as (line, _):
        return line


def allows(line, operation, path):
    """What the profile's rules on paths come to, given that the last match counts."""
    params = dict(each[2:].split("=", 1) for each in line if each.startswith("-D"))
    verdict = operation == "file-read-data"
    for action, operations, match, key in re.findall(
        r'\((allow|deny) ([^()]+) \((\w+) \(param "(\w+)"\)\)\)', line[2]
    ):
        here = path.is_relative_to(params[key]) if match == "subpath" else str(path) == params[key]
        here = here or (match == "prefix" and str(path).startswith(params[key]))
        if here and any(operation.startswith(each.rstrip("*")) for each in operations.split()):
            verdict = action == "allow"
    return verdict


@pytest.mark.parametrize(
    ("operation", "name", "plain", "granted"),
    [
        ("file-write-data", "a.txt", True, True),
        ("file-write-data", "../temp/a", True, True),
        ("file-write-data", "../outside", False, False),
        ("file-write-data", ".git/index", False, True),
        ("file-write-data", ".git/config", False, False),
        ("file-write-create", ".git/hooks/pre-commit", False, False),
        ("file-write-unlink", ".git", False, False),
        ("file-write-data", ".env", False, False),
        ("file-read-data", ".env", False, False),
        ("file-read-data", "../../home/.ssh/id", False, False),
        ("file-read-data", ".git/config", True, True),
    ],
)
def test_the_profile_opens_only_what_the_rules_do(root, operation, name, plain, granted):
    path = (root / name).resolve()
    assert allows(launch(root), operation, path) == plain
    assert allows(launch(root, git=True), operation, path) == granted


def test_of_home_the_profile_opens_the_workspace_toolchains_and_settings():
    home = Path.home().resolve()
    shown = ("app/a", ".cargo/bin/cargo", ".pyenv/version", ".gitconfig")
    closed = ("app/api/.env", ".cargo/credentials.toml", ".newtool/login", "diary", ".npmrc")
    for name in (*shown, *closed):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).touch()
    rules = rules_for(Workspace(home / "app"), home / "temp", net=False, git=False)
    rules = replace(rules, stand_ins={home / ".npmrc": Path("/copy")})
    with seatbelt.sandbox().wrap(["npm"], rules) as (line, _):
        readable = [n for n in (*shown, *closed) if allows(line, "file-read-data", home / n)]
    assert readable == [*shown] and line[-2:] == ["npm_config_userconfig=/copy", "npm"]


def test_the_network_is_closed_unless_granted(root):
    assert "(deny default)" in launch(root)[2] and "network" not in launch(root)[2]
    assert "(allow network-outbound (remote ip" in launch(root, net=True)[2]


def test_preferences_can_be_read_and_certificates_are_checked_only_with_the_network(root):
    closed, granted = launch(root)[2], launch(root, net=True)[2]
    assert '"com.apple.cfprefsd.daemon"' in closed
    for service in ('"com.apple.SecurityServer"', '"com.apple.ocspd"'):
        assert service in granted and service not in closed


def test_no_path_becomes_part_of_the_profile(root):
    line = launch(root, net=True)
    assert "allow default" not in line[2] and line[2].count("(") == line[2].count(")")
    assert line[:2] + line[-4:] == ["/usr/bin/sandbox-exec", "-p", "--", "sh", "-c", "true"]


def test_mktemp_and_xcrun_may_write_their_own_files_in_the_users_temp_folder(root, monkeypatch):
    monkeypatch.setattr("os.confstr", lambda name: "/folders/T/")
    line = launch(root)
    assert allows(line, "file-write-create", Path("/folders/T/tmp.a1B2/file"))
    assert allows(line, "file-write-create", Path("/folders/T/xcrun_db-a1B2"))
    assert not allows(line, "file-write-create", Path("/folders/T/com.apple.Safari"))


def test_a_read_only_workspace_stays_so_even_if_mktemp_made_it(ws, monkeypatch):
    monkeypatch.setattr("os.confstr", lambda name: str(ws))
    rules = rules_for(Workspace(ws / "tmp.a"), ws / "temp", net=False, git=False, readonly=True)
    with seatbelt.sandbox().wrap(["true"], rules) as (line, _):
        assert not allows(line, "file-write-create", ws / "tmp.a/file")
        assert allows(line, "file-write-create", ws / "temp/file")
