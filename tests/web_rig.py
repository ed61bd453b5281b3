"""A tool context behind the real executor, and loopback sites for it to reach."""

import socket

import pytest
from website import Website

from tyke.agent import build
from tyke.core.cancel import CancelToken
from tyke.core.conversation import Conversation
from tyke.core.events import Notice, RunIO
from tyke.core.limits import UsageLimits
from tyke.core.messages import ToolCall
from tyke.core.run_context import RunContext
from tyke.extensions import agent_skills, skills
from tyke.safety.secrets import Secrets
from tyke.safety.undo import UndoStep
from tyke.safety.workspace import Workspace
from tyke.tools import approval, catalog, executor
from tyke.tools.base import NetworkPolicy, ToolContext


class Rig:
    """Change its attributes between calls. With `answers` None, nobody is there to ask."""

    def __init__(self, ws, log):
        self.ws, self.home, self.mode, self.network = ws, ws, "yolo", NetworkPolicy(("127.0.0.1",))
        self.settings, self.answers, self.transport = {}, None, None
        self.questions, self.events, self.cancel = [], [], CancelToken()
        self.secrets, self.conversation = Secrets("bob"), Conversation(log)

    def context(self):
        def ask(question):
            self.questions.append(question)
            return self.answers.pop(0)

        def tools():
            names = catalog.select(["web", "create_skill", "install_skill", "set_secret"])
            found = [*map(build.load_tool, names), *skills.learnt(context)]
            found += agent_skills.AgentSkills().tools(context)
            return {tool.spec.name: tool for tool in found}

        asks = None if self.answers is None else ask
        emit = self.events.append
        context = ToolContext(
            workspace=Workspace(self.ws, self.home),
            run=RunContext(
                self.conversation,
                UsageLimits(),
                self.secrets.redact,
                RunIO(emit, asks, self.cancel),
            ),
            mode=self.mode,
            network=self.network,
            secrets=self.secrets,
            setting=self.settings.get,
            shell=None,
            tools=tools,
            room=50_000,
            approve=lambda plan: approval.require_approval(plan, context),
            transport=self.transport,
        )
        return context

    def __call__(self, tool, /, **args):
        context = self.context()
        step = UndoStep(context.workspace, tool)
        return executor.dispatch(ToolCall("c1", tool, args), context, lambda: step, preview=False)

    @property
    def notices(self):
        return [event.text for event in self.events if isinstance(event, Notice)]


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """Any name under .test means this machine; no other name is ever looked up."""
    real = socket.getaddrinfo

    def resolve(host, *args, **options):
        if host.endswith(".test") or host in ("127.0.0.1", "localhost"):
            return real("127.0.0.1", *args, **options)
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", resolve)


@pytest.fixture
def rig(ws, tmp_path):
    return Rig(ws, tmp_path / "log.jsonl")


@pytest.fixture
def site():
    with Website() as site:
        yield site


@pytest.fixture
def other():
    with Website() as site:
        yield site
