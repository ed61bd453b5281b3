"""Which of a user's files are private: dotenv files, logins, and the home folder's dotfiles."""

import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

# Where a variable can move a folder of settings, and the folder's place in home if it is unset.
MOVABLE = {
    "XDG_CONFIG_HOME": ".config",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
    "XDG_CACHE_HOME": ".cache",
    "CARGO_HOME": ".cargo",
    "GRADLE_USER_HOME": ".gradle",
    "CLAUDE_CONFIG_DIR": ".claude",
    "CODEX_HOME": ".codex",
    "HF_HOME": ".cache/huggingface",
}
# A command sees only an allow-list of the home folder. These stay hidden even in a folder that
# the user opens, and no file tool can be allowed to read them.
LOGINS = (
    ".ssh .gnupg .aws .azure .kube .docker .netrc .pypirc .git-credentials .password-store .pgpass "
    ".my.cnf .vault-token .claude.json .claude/.credentials.json .codex/auth.json "
    ".gemini/oauth_creds.json .cargo/credentials .cargo/credentials.toml .gem/credentials "
    ".config/gcloud .config/gh .config/git/credentials .local/share/keyrings "
    ".cache/huggingface/token .cache/huggingface/stored_tokens Library/Keychains"
).split()
LOGIN_VARIABLES = (
    "GNUPGHOME GH_CONFIG_DIR DOCKER_CONFIG CLOUDSDK_CONFIG AZURE_CONFIG_DIR KUBECONFIG NETRC "
    "PGPASSFILE AWS_SHARED_CREDENTIALS_FILE GOOGLE_APPLICATION_CREDENTIALS"
).split()
# The dotfiles of a project, which lie in the home folder when that is the workspace.
PROJECT_DOTFILE = (
    r"\.(git|git(ignore|attributes|modules|hub)|editorconfig|v?env(\..*)?|tox|tyke|coverage"
    r"|\w+_cache|\w+-version|dockerignore)"
)
DOTENV = r"[.#]*\.env([._~#-].*)?|.+\.env~?"  # with the backups and swap files of editors
TEMPLATE = r"(^|[._-])(examples?|samples?|templates?|tmpl|tpl|dist|defaults|schema|d\.ts)($|[._-])"
NOT_SEARCHED = (".git", "node_modules", "__pycache__", "site-packages")


def is_dotenv(name: str) -> bool:
    """Whether a file of this name holds real settings, as `.env.local` does, and no example."""
    name = name.lower()
    return ".env" in name and bool(re.fullmatch(DOTENV, name)) and not re.search(TEMPLATE, name)


def home_folder() -> Path:
    return Path(os.path.realpath(Path.home()))


def in_home(name: str) -> list[Path]:
    """A path such as `.cargo/config.toml` in the home folder, and wherever a variable moves it."""
    found = [home_folder() / name]
    for variable, usual in MOVABLE.items():
        if f"{name}/".startswith(f"{usual}/"):
            found += [folder / name[len(usual) + 1 :] for folder in named_by(variable)]
    return found


def named_by(*variables: str) -> list[Path]:
    """The absolute paths in some environment variables."""
    values = (part for name in variables for part in os.environ.get(name, "").split(os.pathsep))
    return [Path(path) for path in map(os.path.expanduser, values) if os.path.isabs(path)]


def logins() -> list[Path]:
    named = [path for path in named_by(*LOGIN_VARIABLES) if not home_folder().is_relative_to(path)]
    return [*(path for name in LOGINS for path in in_home(name)), *named]


def is_personal(name: str) -> bool:
    """Whether this entry of the home folder is where programs keep their settings and logins."""
    if name.startswith("."):
        return not re.fullmatch(PROJECT_DOTFILE, name)
    return name in ("Library", "AppData", "snap")


def survey(root: Path, most_entries: int) -> tuple[list[Path], list[Path]]:
    """The dotenv files and the repositories under `root`, shallowest first."""
    dotenvs, repositories = [], []
    for entry in islice(_entries(root), most_entries):
        if entry.name == ".git":
            repositories.append(Path(entry.path).parent)
        elif is_dotenv(entry.name) and os.path.isfile(entry):
            dotenvs.append(Path(entry.path))
    return dotenvs, repositories


def _entries(root: Path) -> Iterator[os.DirEntry[str]]:
    queue, home = deque([str(root)]), str(home_folder())
    while queue:
        folder = queue.popleft()
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                yield entry
                passed = entry.name in NOT_SEARCHED or (folder == home and is_personal(entry.name))
                if not passed and entry.is_dir(follow_symlinks=False):
                    queue.append(entry.path)
