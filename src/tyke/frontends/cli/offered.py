"""Opens the agents that a server offers to other programs."""

import re
from collections.abc import Sequence
from pathlib import Path

from tyke.agent.session import Session
from tyke.config.options import Options
from tyke.core.errors import UsageError
from tyke.frontends.terminal.screen import Screen
from tyke.spec import agent_file, lookup


def sessions(
    names: Sequence[str], options: Options, screen: Screen, offered_as: str
) -> dict[str, Session]:
    """Those named, or else all that can be found, by their names as a "model" or a "tool".

    Of two agents with one name, the first in the order of look-up counts.
    """
    root = (options.cwd or Path.cwd()).expanduser().resolve()
    agents = [lookup.find(name, root) for name in names] or [agent_file.default()]
    for _, place in () if names else lookup.everywhere(root):
        try:
            agents.append(agent_file.load(place))
        except UsageError as error:
            screen.say(f"Left out: {error}", "warn", "yellow")
    found: dict[str, Session] = {}
    for agent in agents:
        name = agent.name
        if offered_as == "tool":
            name = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64]
        if name not in found:
            found[name] = Session(options, agent=agent)
        elif names and found[name].agent != agent:
            raise UsageError(
                f"Two agents would be the {offered_as} {name}. Give one another `name`."
            )
    for warning in dict.fromkeys(w for session in found.values() for w in session.warnings):
        screen.say(warning, "warn", "yellow")
    return found
