"""Assembles the session for a turn, with no more rights than the deployment gives."""

from dataclasses import replace
from pathlib import Path

from tyke.agent.host import Host
from tyke.agent.run_settings import MAX_TURNS
from tyke.agent.session import Session
from tyke.config.settings import Settings
from tyke.core.conversation import Conversation
from tyke.core.errors import ModelError, ToolError, UsageError
from tyke.core.messages import Json
from tyke.core.model import Model
from tyke.frontends.lab.deployment import Deployment
from tyke.frontends.lab.hosts_model import HostsModel
from tyke.frontends.lab.settings import KEYS, LabSettings
from tyke.models.http import Transport
from tyke.models.registry import ModelChoice, open_model
from tyke.safety.secrets import Secrets
from tyke.safety.workspace import Workspace
from tyke.spec import agent_file, header
from tyke.spec.agent_file import AgentSpec
from tyke.tools import catalog

# A guest gets no tool that runs a program, that can hold up the whole process with a regular
# expression or a query, or that can fill a disk in a few calls. Nor any new one, until listed here.
GUEST_TOOLS = (
    "read_file write_file edit_file delete_file move_file list_files search_files patch todo calc "
    "help fetch_url create_skill install_skill set_secret web_fetch perplexity_research remember"
).split()
TOOLS = {
    "local": tuple(catalog.BUILT_IN),
    "workshop": (*GUEST_TOOLS, "search_web", "scrape_page"),
    "hosted": tuple(GUEST_TOOLS),
}
GUEST_KEYS = "name tools rules mode temperature allow_hosts journey".split()  # of a header


class GuestWorkspace(Workspace):
    """A guest cannot approve a path outside, nor learn whether it exists."""

    def resolve(self, name: str, *, follow: bool = True) -> Path:
        path = super().resolve(name, follow=follow)
        if not path.is_relative_to(self.root):
            raise ToolError("That path is outside the workspace. Use a path inside it.")
        return path


def open_session(
    deployment: Deployment, settings: LabSettings, conversation: Conversation, transport: Transport
) -> Session:
    agent, home = read_agent(deployment), deployment.home
    options = replace(deployment.options, cwd=home, guest=deployment.guest)
    options = replace(options, allow_hosts=(*options.allow_hosts, *settings.hosts))
    if deployment.guest:
        names = catalog.select(options.tools, agent.tools) if options.tools else agent.tools
        allowed = tuple(name for name in names if name in TOOLS[deployment.kind])
        options = replace(options, tools=allowed or ("none",))
    if model := settings.values.get("model"):
        options = replace(options, model=model, provider=None)
    if deployment.kind != "workshop":
        options = replace(options, keys={**options.keys, **settings.variables})
    protect = tuple(path.resolve() for path in (agent.path, *options.functions) if path)
    workspace = GuestWorkspace(home, home, protect) if deployment.guest else None
    host = Host(transport, secrets_of(deployment, settings), workspace)
    return Session(options, agent=agent, conversation=conversation, host=host)


def choose_model(deployment: Deployment, settings: LabSettings, session: Session) -> Model:
    own, options = settings.values.get("model"), session.options
    if problem := settings.problem:
        raise ModelError(problem, "missing")
    if deployment.kind == "workshop" and own:  # with the visitor's keys alone
        setting, transport = settings.values.get, session.host.transport
        return open_model(
            ModelChoice(own, offline=options.offline, setting=setting, transport=transport)
        )
    if deployment.kind == "workshop":
        tell_host, redact = deployment.tell_host, session.secrets.redact
        return HostsModel(lambda: session.model, lambda text: tell_host(redact(text)))
    if deployment.kind == "hosted" and not (options.model or options.provider):
        raise ModelError("Choose a model in Settings first.", "missing")
    return session.model


def read_agent(deployment: Deployment) -> AgentSpec:
    """Of a guest's header only what narrows counts: the rest names programs, files and models."""
    if not deployment.guest:
        return agent_file.load(deployment.home)
    path = agent_file.header_file(deployment.home)
    if path is None:
        raise UsageError("AGENT.md is missing. Make a file of that name, or press Restart.")
    given, prompt = agent_file.split(path, agent_file.read(path))
    try:
        fields = header.interpret(given, catalog.select(["default", "grow"]), lambda text: None)
    except header.BadKey as error:
        raise UsageError(f"{path.name}: {error}.") from None
    kept: Json = {"name": ""} | {key: fields[key] for key in GUEST_KEYS if key in fields}
    turns = fields.get("max_turns") and min(fields["max_turns"], MAX_TURNS)
    return AgentSpec(prompt=prompt, path=path, home=deployment.home, max_turns=turns, **kept)


def secrets_of(deployment: Deployment, settings: LabSettings) -> Secrets:
    """The agent's store. It also knows every provider's key in sight, to redact it."""
    keys = Settings(deployment.home, deployment.options.keys).provider_keys()
    keys += [(name, settings.values[name]) for name in KEYS if name in settings.values]
    if deployment.guest:
        return Secrets("agent", keys, deployment.private)
    return Secrets(str(deployment.home), keys)
