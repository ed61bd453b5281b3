"""What a command sees of the home folder: toolchains, their caches, and settings with no login."""

import os
import re
import site
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from tyke.core import paths
from tyke.safety.known_secrets import TOOL_SETTINGS, read_settings
from tyke.safety.private import MOVABLE, home_folder, in_home, is_personal, named_by

# Version managers and package stores, which PATH reaches only through shims or not at all.
TOOLCHAINS = (
    ".pyenv .nvm .config/nvm .rustup .rbenv .rvm .nodenv .goenv .jenv .plenv .asdf .sdkman .volta "
    ".fnm .ghcup .opam .elan .juliaup .jdks .dotnet .rye/py .pixi/envs .virtualenvs .conda/envs "
    ".nix-profile .cargo/bin .cargo/env .cargo/registry .cargo/git .bun/install .yarn/berry "
    ".config/yarn/global .m2/repository .m2/wrapper .gradle/caches .gradle/wrapper .gradle/jdks "
    ".nuget/packages .gem/ruby .cabal/packages .cabal/store .julia/packages .julia/artifacts "
    ".local/pipx .local/lib go/pkg sdk R Library/Python Library/pnpm Library/Java Library/Fonts "
    ".fonts .config/mise/config.toml .config/uv/.python-version .config/ruff .config/git/ignore "
    ".config/git/attributes .claude/skills .agents/skills"
).split()
DATA = "uv/python uv/tools pipx pnpm mise fnm virtualenvs hatch pypoetry pdm gem fonts".split()
CACHES = (
    "pip uv go-build node yarn pnpm deno pypoetry pre-commit ms-playwright puppeteer Cypress "
    "huggingface/hub torch"
).split()
VARIABLES = (
    "PYENV_ROOT NVM_DIR RUSTUP_HOME ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR VOLTA_HOME PNPM_HOME "
    "SDKMAN_DIR VIRTUAL_ENV CONDA_PREFIX UV_PYTHON_INSTALL_DIR UV_TOOL_DIR JAVA_HOME ANDROID_HOME "
    "GOROOT GOMODCACHE GEM_HOME PYTHONPATH NODE_PATH PERL5LIB LD_LIBRARY_PATH PKG_CONFIG_PATH "
    "SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS PIP_CERT "
    "GIT_SSL_CAINFO"
).split()
SETTING_VARIABLES = (
    "GIT_CONFIG_GLOBAL PIP_CONFIG_FILE UV_CONFIG_FILE NPM_CONFIG_USERCONFIG npm_config_userconfig"
).split()
# Tools look for these in each folder above their own.
INHERITED = (
    ".tool-versions .python-version .nvmrc .node-version .ruby-version .editorconfig package.json "
    "node_modules pyproject.toml setup.cfg tox.ini pytest.ini Cargo.toml rust-toolchain.toml "
    "go.work"
).split()
# What an install keeps beside its `bin`. Not all of it: ~/.cargo and ~/.fly keep a login there.
INSTALLED = "bin lib lib64 libexec include share pkg conf release go.env VERSION".split()
ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
# The settings of git, npm and pip that name another file.
NAMES_A_FILE = (
    r"(?im)^\s*(path|excludesfile|attributesfile|hookspath|template|templatedir|sslcainfo|cafile"
    r'|cert)\s*=\s*"?([^"#;\n]*[^"#;\s])'
)


def closed(root: Path) -> list[Path]:
    """What a command in the workspace `root` cannot read, but for what is `needed`."""
    home = home_folder()
    own = [paths.config_dir(), paths.data_dir(), *named_by("XDG_RUNTIME_DIR")]
    moved = [*own, *(path for name in MOVABLE.values() for path in in_home(name))]
    found = [path for path in map(_resolved, moved) if not path.is_relative_to(root)]
    found = [path for path in found if path.is_dir() and not home.is_relative_to(path)]
    if not home.is_dir():
        return found
    if home.is_relative_to(root) or home == home.parent:
        return found + [p for p in home.iterdir() if is_personal(p.name) and not p.is_symlink()]
    return [*found, home]


def needed(roots: Sequence[Path]) -> list[Path]:
    """What ordinary work reads, wherever it lies. These may be links."""
    names = [*TOOLCHAINS, *(f".local/share/{name}" for name in DATA)]
    names += [f"{cache}/{name}" for cache in (".cache", "Library/Caches") for name in CACHES]
    found = [path for name in names for path in in_home(name)]
    found += [*named_by(*VARIABLES), paths.config_dir() / "skills"]
    above = [home_folder(), *(folder for root in roots for folder in root.parents)]
    found += [folder / name for folder in above for name in INHERITED]
    # Tools that the model writes run in tyke's own Python.
    found += map(Path, (sys.executable, site.getusersitepackages()))
    for prefix in (sys.prefix, sys.base_prefix):
        found += _install(Path(prefix))
    for folder in named_by("PATH"):
        # The links in a folder of the workspace may be a command's too.
        own = _in_project(_resolved(folder), roots)
        if os.path.isdir(folder) and not own and not plantable(folder, roots):
            found += _on_path(folder, folder.stat().st_mtime_ns)
    found += [path for key, path in _named_in(settings()) if key != "path"]
    return [p for p in dict.fromkeys(found) if os.path.exists(p) and not plantable(p, roots)]


def plantable(path: Path, roots: Sequence[Path]) -> bool:
    """Whether a command could have made `path` lead to what it wants the next one to be shown."""
    return any(_in_project(link, roots) for link in links_to(path))


def _in_project(path: Path, roots: Sequence[Path]) -> bool:
    return any(path.is_relative_to(r) and not home_folder().is_relative_to(r) for r in roots)


def settings() -> list[Path]:
    """The user's files of settings for tools, with those that they include."""
    found = [path for name in TOOL_SETTINGS for path in in_home(name)]
    found += [*named_by(*SETTING_VARIABLES), *in_home("Library/Application Support/pip/pip.conf")]
    found = list(filter(os.path.isfile, found))
    for _ in range(3):  # includes within includes
        found += [p for key, p in _named_in(found) if key == "path" and os.path.isfile(p)]
        found = list(dict.fromkeys(found))
    return found


def links_to(path: Path, depth: int = 0) -> Iterator[Path]:
    """Each link that is followed on the way to `path`."""
    for step in (*reversed(path.parents), path):
        if os.path.islink(step) and depth < 10:
            link = _resolved(step.parent) / step.name
            yield link
            yield from links_to(link.parent / os.readlink(link), depth + 1)


def _named_in(files: Iterable[Path]) -> list[tuple[str, Path]]:
    return [
        (key.lower(), file.parent / os.path.expanduser(name))
        for file in files
        for key, name in re.findall(NAMES_A_FILE, read_settings(file))
    ]


@lru_cache(128)
def _on_path(folder: Path, changed: int) -> list[Path]:
    """A folder of programs, the programs that its links lead to, and the installs of them all."""
    if not os.access(folder, os.R_OK):
        return []
    links = [Path(entry.path) for entry in os.scandir(folder) if entry.is_symlink()]
    programs = [link for link in links if os.path.isfile(link) and os.access(link, os.X_OK)]
    # Most of the system's links stay within the system, and there are thousands.
    near = (str(home_folder()), *map(str, named_by(*MOVABLE)))
    programs = [link for link in programs if os.path.realpath(link).startswith(near)]
    found = [folder, *programs]
    for place in {folder, *(_resolved(link).parent for link in programs)}:
        found += _install(place.parent if place.name.endswith("bin") else place)
    return found


def _install(prefix: Path) -> list[Path]:
    if any(os.path.exists(prefix / mark) for mark in ENVIRONMENT_MARKS):
        return [prefix]
    return [prefix / name for name in INSTALLED]


def _resolved(path: Path) -> Path:
    return Path(os.path.realpath(path))
