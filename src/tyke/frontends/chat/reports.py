"""What `/cost` and `/mcp` show."""

from tyke.agent.session import Session
from tyke.core.events import RunIO
from tyke.core.limits import UsageLimits
from tyke.core.messages import HARNESS
from tyke.frontends.chat.transcript import Transcript
from tyke.frontends.terminal.lines import money, table


def dollars(cost: float | None) -> str:
    return "$0" if cost == 0 else money(cost)


def costs(spent: UsageLimits) -> str:
    """A line for each model that has replied, and the sum of several."""
    by_model: dict[str, UsageLimits] = {}
    for reply in spent.replies or ():
        if reply.author != HARNESS:
            by_model.setdefault(reply.author, UsageLimits(price=spent.price)).add(reply)
    if len(by_model) > 1:
        by_model["In all"] = spent
    rows = []
    for name, each in by_model.items():
        cached = f" ({each.usage.cached:,} cached)" if each.usage.cached else ""
        tokens = f"{each.usage.input:,} in{cached}, {each.usage.output:,} out"
        rows.append([name, tokens, dollars(each.cost)])
    return table(rows) or "No model has replied since you opened this conversation."


def show_servers(session: Session, io: RunIO, transcript: Transcript) -> None:
    from tyke.extensions.mcp import McpServers

    servers = McpServers(session.agent, session.options, session.workspace.root, session.tool_names)
    states = servers.survey(session.gate(io))
    if not states:
        transcript.say("This agent has no MCP servers. Name them in its header or in .mcp.json.")
    for name, problem, tools in states:
        if problem:
            transcript.say(f"{name}: not connected", "yellow")
            transcript.detail(session.redact(problem))
            continue
        count = "1 tool" if len(tools) == 1 else f"{len(tools)} tools"
        transcript.say(f"{name}: connected, {count}", "green")
        transcript.detail(", ".join(tools))
