"""Gathers the files of an agent and its sub-agents, with no secret in them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import yaml

from tyke.agent import packaging
from tyke.agent.function_files import FunctionFile
from tyke.agent.packaging import PackedFile
from tyke.agent.session import Session
from tyke.core import frontmatter
from tyke.core.errors import UsageError
from tyke.spec import agent_file, lookup
from tyke.spec.agent_file import AgentSpec

OWN_FILES = ("*.md", "skills/*.md", "tools/*.py", "skills/*/**/*")
PROGRESS = ".tyke/journey.json"  # the one hidden file that goes along
PERSONAL = ("USER.md", "MEMORY.md")


def slug(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name).strip(".")[:60] or "agent"


class Bundle:
    """Each agent gets a numbered folder, as two may have one name."""

    def __init__(self, session: Session, libraries: Iterable[str]) -> None:
        """`libraries` are the modules that the export has besides the standard ones."""
        self.session, self._libraries = session, libraries
        self.files: dict[str, PackedFile] = {}
        self.warnings: list[str] = []
        self._targets: dict[Path, str] = {}
        self.top = self._add(session.agent)
        self.about = packaging.mask_secrets(session.agent.description, session.redact)

    def _add(self, agent: AgentSpec) -> str:
        assert agent.path
        if agent.path in self._targets:
            return self._targets[agent.path]
        name = slug(agent.home.name) if agent.home else f"{slug(agent.path.stem)}.agent"
        target = self._targets[agent.path] = f"{len(self._targets)}/{name}"
        self.warnings += agent.warnings
        if agent.mcp_servers:
            servers = ", ".join(agent.mcp_servers)
            self.warnings.append(f"{agent.name} will run without its MCP servers: {servers}.")
        if re.match("local[:/]", agent.model or ""):
            self.warnings.append(f"{agent.name} names an embedded model. Run it with -m.")
        for path in self._own_files(agent.home) if agent.home else ():
            if path != agent.path and agent.home:
                self._put(f"{target}/{path.relative_to(agent.home).as_posix()}", path)
        if agent.home and (agent.home / PROGRESS).is_file():
            self._put(f"{target}/{PROGRESS}", agent.home / PROGRESS)
        head = f"{target}/{agent.path.name}" if agent.home else target
        self._put(head, agent.path, self._standalone(agent, agent.path, head))
        return target

    def _standalone(self, agent: AgentSpec, path: Path, head: str) -> str:
        """The agent's file, with a header that points at nothing on this machine."""
        if not frontmatter.has_header(text := agent_file.read(path)):
            return text
        header, prompt = agent_file.split(path, text)
        replaced = r"(?i)schema|agents|functions|mcp[-_ ]?servers"  # the last holds keys
        header = {k: value for k, value in header.items() if not re.fullmatch(replaced, str(k))}
        beside, root = (agent.home or path).parent, self.session.workspace.root
        if children := [lookup.find(name, root, beside=beside) for name in agent.agents]:
            header["agents"] = [f"../{self._add(child)}" for child in children]
        if agent.functions:
            header["functions"] = [*self._functions(agent.functions, path, Path(head).parent)]
        if agent.schema is not None:
            header["schema"] = agent.schema
        dumped = yaml.safe_dump(header, allow_unicode=True, sort_keys=False, width=10**9)
        return f"---\n{dumped}---\n{prompt}\n"

    def _functions(self, files: Sequence[Path], header: Path, folder: Path) -> Iterator[str]:
        """Packs each with the modules beside it that it imports, and gives its name in `folder`."""
        for number, file in enumerate(FunctionFile(path, header) for path in files):
            own = Path("functions", str(number))
            for source in file.sources:
                if self.session.workspace.zone(source.resolve(), writing=False) == "secret":
                    raise UsageError(f"{header}: `functions` needs {source}, which is secret.")
                self._put((folder / own / source.relative_to(file.path.parent)).as_posix(), source)
            if missing := sorted(file.libraries - {*self._libraries}):
                self.warnings.append(
                    f"{file.path} imports {', '.join(missing)}, "
                    "which the Python that runs the export must have."
                )
            yield (own / file.path.name).as_posix()

    def _own_files(self, home: Path) -> Iterator[Path]:
        for path in (path for pattern in OWN_FILES for path in sorted(home.glob(pattern))):
            name, real = path.relative_to(home).as_posix(), path.resolve()
            if not path.is_file() or re.search(r"(^|/)(\.|__pycache__/)", name):
                continue
            hidden = self.session.workspace.zone(real, writing=False) == "secret"
            # A link may go where a run would follow it: to its own kind, or within its skill.
            skill = re.match("skills/[^/]+/", name)
            near = real.is_relative_to((home / skill[0]).resolve()) if skill else None
            if hidden or not (near if skill else real.suffix == path.suffix):
                self.warnings.append(f"Left out {path}, which leads to {real}.")
                continue
            if name in PERSONAL:
                self.warnings.append(f"It includes {home.name}/{name}. Read that before you share.")
            yield path

    def _put(self, name: str, path: Path, text: str | None = None) -> None:
        data = path.read_bytes() if text is None else text.encode()
        if (clean := packaging.mask_file(data, self.session.redact)) != data:
            self.warnings.append(f"A secret in {path} is masked. Keep it with `tyke secret set`.")
        self.files[name] = PackedFile(clean, packaging.is_executable(path))
