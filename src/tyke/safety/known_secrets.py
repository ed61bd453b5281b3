"""Finds the secrets in a user's settings, so that they are masked wherever they turn up.

Masking by value must leave ordinary words alone: `DEBUG=true` makes no secret of "true".
"""

import io
import os
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from tyke.core.encoding import decode_text
from tyke.safety import private
from tyke.safety.secrets import Secrets

KEY_NAME = (
    r"(?i:.*(KEYS?|TOKENS?|SECRETS?|PASS(WORD|WD|PHRASE)|CREDENTIALS?)"
    r"|(.*_)?(AUTH|AUTHORIZATION|PASS|PAT|DSN|COOKIE|WEBHOOK|SALT)|.+_(PWD|PW))\d*"
)
URL_LOGIN = r"(?<=://)([^/\s:@\"']*)(?::([^/\s\"']*))?@"  # the user, and the password if any
# A switch, a small number, a variable, a placeholder or a path.
NO_SECRET = (
    r"[\d.]{0,7}|(?i:true|false|yes|no|on|off|none|null)|\$[{(].*|\$[A-Z_]+|[{<][\w -]*[>}]"
    r"|\[secret \w+\]|[.~]+/.*|/[a-zA-Z]{1,8}/[\w./-]*"
)
# Settings that commands need, and that may hold a login as well.
TOOL_SETTINGS = (
    ".gitconfig .config/git/config .npmrc .yarnrc .yarnrc.yml .config/pnpm/rc .bunfig.toml "
    ".pip/pip.conf .config/pip/pip.conf .config/uv/uv.toml .config/pypoetry/config.toml .condarc "
    ".cargo/config .cargo/config.toml .config/go/env .gemrc .bundle/config"
).split()
MOST_ENTRIES = 20_000  # of the workspace, looked at for each turn
LARGEST = 1_000_000  # bytes of a file of settings


def learn_workspace(secrets: Secrets, root: Path) -> None:
    """Learn from the dotenv files and remotes under `root`, and from the user's own settings."""
    dotenvs, repositories = private.survey(root, MOST_ENTRIES)
    above = [folder for folder in root.parents if os.path.exists(folder / ".git")][:1]
    dotenvs += [folder / name for folder in (root, *above) for name in (".env", ".envrc")]
    for path in filter(os.path.isfile, dict.fromkeys(dotenvs)):
        examples = (read_settings(path.with_name(f".env.{end}")) for end in ("example", "sample"))
        learn_dotenv(secrets, read_settings(path), public="\n".join(examples))
    settings = [folder / ".git/config" for folder in (*repositories, *above)]
    settings += [root / ".npmrc"]
    settings += [path for name in TOOL_SETTINGS for path in private.in_home(name)]
    for path in settings:
        text = read_settings(path)
        _learn_urls(secrets, text)
        for name, value in filter(None, map(_login_setting, text.splitlines())):
            if _unlike_a_word(value):
                secrets.learn(name, value)
    for name, value in os.environ.items():
        _learn_urls(secrets, value)
        keylike = re.fullmatch(KEY_NAME, name) and not name.startswith("GIT_CONFIG_KEY_")
        if keylike and _unlike_a_word(value):
            secrets.learn(_label(name), value)


def learn_dotenv(secrets: Secrets, text: str, public: str = "") -> None:
    """`public` is the text of the file's examples, whose values are placeholders."""
    if not text:
        return
    placeholders = {value for _, value, _ in _assignments(public)}
    # An old key is often kept as a comment.
    text = re.sub(r"(?m)^#+ *(?=\w+=[^\"'\n]*$)", "", text)
    for name, value, line in _assignments(text):
        if value in placeholders or re.fullmatch(NO_SECRET, value):
            continue
        name = _label(name)
        _learn_urls(secrets, value)
        keylike = re.fullmatch(KEY_NAME, name) or "SECRET" in name.upper().split("_")
        if _looks_random(re.sub(URL_LOGIN, "", value)) or (keylike and _unlike_a_word(value)):
            secrets.learn(name, value)
            # A diff or a search shows the lines of a private key one by one.
            for part in filter(_looks_random, value.splitlines()):
                secrets.learn(name, part)
        elif keylike:  # such as PASSWORD=postgres
            secrets.learn(name, value, after=line[: line.find(value, line.find("="))])


def learn_web_logins(secrets: Secrets, text: str) -> None:
    """Learn the tokens in the web addresses of any text, such as the output of `git remote -v`."""
    for user, password in re.findall(rf"https?://{URL_LOGIN}", text):
        _learn_login(secrets, user, password)


def _learn_urls(secrets: Secrets, setting: str) -> None:
    for user, password in re.findall(URL_LOGIN, setting):
        if not _learn_login(secrets, user, password) and not re.fullmatch(NO_SECRET, password):
            secrets.learn("URL_PASSWORD", password, after=f"://{user}:")


def _learn_login(secrets: Secrets, user: str, password: str) -> bool:
    """False if neither can be told from an ordinary word."""
    if _is_token(user):  # GitHub takes one in the place of the user, with any password
        secrets.learn("URL_TOKEN", user)
    if _unlike_a_word(password):
        secrets.learn("URL_PASSWORD", password)
        secrets.learn("URL_PASSWORD", unquote(password))
    return _is_token(user) or _unlike_a_word(password)


def without_logins(text: str) -> str:
    """A file of settings, less the lines that set a secret and the logins in its URLs."""

    def bare(login: re.Match[str]) -> str:
        return "" if login[2] or _is_token(login[1]) else login[0]

    lines = (line for line in text.splitlines(keepends=True) if not _login_setting(line))
    return re.sub(URL_LOGIN, bare, "".join(lines))


def read_settings(path: Path) -> str:
    """Empty if there is no such file."""
    try:
        if path.is_file() and path.stat().st_size <= LARGEST:
            return decode_text(path.read_bytes())
    except OSError:
        pass
    return ""


def _assignments(text: str) -> Iterable[tuple[str, str, str]]:
    """Each name, its value and its line."""
    if not text.strip():
        return []
    from dotenv.parser import parse_stream

    entries = parse_stream(io.StringIO(text, newline=None))
    return [(e.key, e.value, e.original.string.strip()) for e in entries if e.key and e.value]


def _login_setting(line: str) -> tuple[str, str] | None:
    """The name and value of a line such as `//host/:_authToken=x` or `extraHeader = Bearer x`."""
    name, equals, value = line.partition("=")
    if not equals or ": " in name:  # YAML, or yarn's words apart
        name, _, value = line.strip().partition(" ")
    name = _label(re.split(r"[:./]", name.strip("\"':#; \t"))[-1])
    value = value.strip().strip("\"'")
    if name.lower() == "extraheader":
        return name, value.rpartition(" ")[2]
    if re.fullmatch(KEY_NAME, name) and name.lower() != "signingkey":
        return None if re.fullmatch(NO_SECRET, value) else (name, value)
    return None


def _looks_random(value: str) -> bool:
    runs = re.findall(r"[A-Za-z\d]{16,}", value)
    return any(not run.isalpha() and not run.isdigit() for run in runs)


def _is_token(user: str) -> bool:
    return len(user) >= 16 and bool(re.search(r"\d|_", user))


def _unlike_a_word(value: str) -> bool:
    """Whether `value` is unlikely to stand in a text by chance."""
    if len(value) < 6 or re.fullmatch(NO_SECRET, value):
        return False
    return len(value) >= 12 or not re.fullmatch(r"[A-Z]?[a-z_-]+", value)


def _label(name: str) -> str:
    return re.sub(r"\W", "_", name, flags=re.ASCII)
