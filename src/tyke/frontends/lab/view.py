"""What the page shows of an agent, worked out from its files and settings."""

import re
import shlex
from contextlib import suppress
from pathlib import Path

from tyke.config.settings import Settings
from tyke.core.errors import TykeError
from tyke.core.messages import Json
from tyke.extensions import skills
from tyke.extensions.journey import name_clash
from tyke.extensions.journey.steps import STAGES, Journey
from tyke.frontends.lab import readonly_files
from tyke.frontends.lab.deployment import Deployment
from tyke.frontends.lab.folder import MAX_BYTES
from tyke.frontends.lab.sessions import TOOLS, read_agent
from tyke.frontends.lab.settings import KEYS, LabSettings
from tyke.models.catalog import CLOUDS, OLLAMA_KNOWN_GOOD
from tyke.safety.secrets import Secrets, masked
from tyke.spec import lookup, naming


def agent(deployment: Deployment) -> Json:
    """A file that cannot be read is a `problem` to show, since the lab is where it gets fixed."""
    home, journey = deployment.home, Journey(deployment.home)
    view: Json = {"name": "", "greeting": "", "journey": [], "step": "", "problem": ""}
    tools: tuple[str, ...] = ()
    try:
        view["name"], statuses = naming.given_name(home), journey.statuses()
        view["journey"] = [
            stage._asdict()
            | {"status": statuses[stage.id], "done": statuses[stage.id] != "open"}
            | {"exists": journey.exists(stage)}
            for stage in STAGES
        ]
        spec = read_agent(deployment)
        tools, view["greeting"] = spec.tools, journey.greeting(guided=spec.journey)
        if not spec.journey:
            view["name"] = view["name"] or spec.name
        elif stage := journey.current():
            view["step"] = stage.id
        else:
            with suppress(OSError):  # the next run tries again
                journey.record_if_finished()
    except TykeError as error:
        view["problem"] = deployment.for_the_page(error)
    return view | {
        "agent": deployment.agent_id,
        "mode": deployment.kind,
        "wipeable": deployment.made_here,
        "max_bytes": MAX_BYTES,
        "recovery_code": deployment.recovery_code,
        "folder": "" if deployment.guest else str(home),
        "handle": "" if deployment.guest else shlex.quote(_handle(home, view["name"])),
        "name_clash": "" if deployment.guest else name_clash(home),
        "readonly_files": readonly_files.names(n for n in tools if n in TOOLS[deployment.kind]),
    }


def settings(deployment: Deployment, chosen: LabSettings, secrets: Secrets) -> Json:
    values = dict(chosen.values)
    inherited = {"model": deployment.options.model or deployment.options.provider or ""}
    if deployment.kind == "hosted":  # the site's addresses, to which a visitor's key would go
        inherited |= deployment.options.keys
    if not deployment.guest:
        host = Settings(deployment.home, deployment.options.keys)
        inherited["model"] = inherited["model"] or host.peek("TYKE_MODEL") or ""
        inherited |= {name: host.peek(name) or "" for name in chosen.names if name.isupper()}
    for shown in (values, inherited):
        shown.update({name: masked(shown[name]) for name in KEYS if shown.get(name)})
    clouds = [name for name in CLOUDS if "-" not in name]
    models = [f"{name}:{model}" for name in clouds for model in CLOUDS[name].models]
    if deployment.kind != "workshop":
        models += [f"ollama:{model}" for model in OLLAMA_KNOWN_GOOD]
    own = secrets.everyones().get(secrets.agent, {})
    return {
        "fields": [
            {"name": name, "value": values.get(name, ""), "inherited": inherited.get(name, "")}
            for name in chosen.names
        ],
        "problem": chosen.problem,
        "models": models + ["local:default"] * (not deployment.guest),
        "secrets": [
            {"name": name, "value": masked(secret.value), "hosts": secret.hosts, "own": name in own}
            for name, secret in secrets.all().items()
        ],
    }


def abilities(deployment: Deployment) -> Json:
    """The agent's skills, and the ready-made ones that it could have."""
    have = skills.installed(deployment.home)
    ready = {skill.id: skill for skill in skills.ready_made()}
    return {
        "skills": [
            {"id": id, "installed": id in have, "custom": id not in ready}
            | (
                {"name": skill.name, "description": skill.description, "proxy": skill.proxy}
                if isinstance(skill, skills.Skill)
                else {"name": id, "description": f"It cannot be read: {skill}."}
            )
            for id, skill in (ready | have).items()
        ]
    }


def slug(deployment: Deployment) -> str:
    """A name for the agent's zip and the folder in it."""
    name = ""
    with suppress(TykeError):
        name = naming.given_name(deployment.home)
    return re.sub(r"\W+", "-", name).strip("-").lower() or "agent"


def _handle(home: Path, given: str) -> str:
    """What finds the agent on the command line. Its name may be a bundled agent's too."""
    for name in filter(None, (given, home.name)):
        with suppress(TykeError):
            if lookup.find(name, home).home == home:
                return name
    return str(home)
