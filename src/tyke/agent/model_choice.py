"""Chooses an agent's model from flags, the environment, its header and config.toml."""

from typing import TYPE_CHECKING, NamedTuple

from tyke.config.options import Options
from tyke.config.settings import Settings
from tyke.core.errors import UsageError
from tyke.core.model import Model
from tyke.models import registry
from tyke.spec.agent_file import AgentSpec

if TYPE_CHECKING:
    from tyke.models.http import Transport

AGENT_FILE = "the agent file"


class NamedModel(NamedTuple):
    name: str | None
    source: str  # where it was named, for people


def named_model(agent: AgentSpec, options: Options, settings: Settings) -> NamedModel:
    ollama = settings.get("OLLAMA_MODEL")
    if options.model or options.provider:
        name = options.model or (ollama if options.provider == "ollama" else None)
        return NamedModel(
            name, "a flag" if options.resume is None else "a flag or the conversation"
        )
    named = {
        "TYKE_MODEL": settings.get("TYKE_MODEL"),
        "OLLAMA_MODEL": ollama and f"ollama:{ollama}",
        AGENT_FILE: agent.model,
        "config.toml": next(iter(settings.configured("model")), None),
    }
    if settings.config.get("base_url") and not any(named.values()):
        raise UsageError(f"{settings.config_path} has a base_url but no model. Name one.")
    found = (NamedModel(name, source) for source, name in named.items() if name)
    return next(found, NamedModel(None, "what is installed"))


def open_model(
    agent: AgentSpec, options: Options, settings: Settings, transport: "Transport | None"
) -> Model:
    config = settings.config
    choice = registry.ModelChoice(
        model=named_model(agent, options, settings).name,
        provider=options.provider,
        fallback=options.fallback or agent.fallback or settings.configured("fallback"),
        tool_mode=options.tool_mode or config.get("tool_mode", "auto"),
        offline=options.offline,
        debug=options.debug,
        setting=settings.get,
        endpoints=settings.endpoints,
        transport=transport,
        api_key=options.api_key,
        base_url=options.base_url,
        window=options.window or agent.window or config.get("window"),
        small=config.get("small"),
        llama_server=config.get("llama_server"),
    )
    return registry.open_model(choice)
