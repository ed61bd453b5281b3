"""The tools with which an agent gives itself HTTP skills, and the secrets that they need."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, Literal, Required, TypedDict

from tyke.core.atomic import write_atomic
from tyke.core.codec import redacted
from tyke.core.errors import Problem, ToolError
from tyke.core.events import Question
from tyke.core.program import command
from tyke.safety.plan import Plan, ToolOutput
from tyke.safety.secrets import MASK, check_name
from tyke.tools.base import ToolContext

if TYPE_CHECKING:
    from tyke.extensions.skills import Skill

Ready = Literal[
    "remember",
    "web_fetch",
    "perplexity_research",
    "ntfy",
    "discord",
    "slack",
    "telegram",
    "weather",
    "hacker_news",
    "arxiv",
    "github",
    "coingecko",
    "tavily",
]

# Written as calls because postponed annotations would hide `Required` from the class form.
Input = TypedDict(  # noqa: UP013
    "Input",
    {"name": Required[str], "type": str, "description": str, "required": bool},
    total=False,
)
SkillRequest = TypedDict(  # noqa: UP013
    "SkillRequest",
    {"method": str, "url": Required[str], "headers": dict[str, str], "body": str | dict[str, Any]},
    total=False,
)


def install_skill(context: ToolContext, id: Ready) -> Plan:
    """Give yourself a ready-made skill or ability, such as ntfy (notify a phone), weather, \
coingecko (coin prices), web_fetch (read pages) or tavily (research)."""
    from tyke.extensions import skills

    if present := _kept(context, id):  # it may have been edited, for a server of the user's own
        return Plan("read", lambda: _next(context, present, "is installed already"))
    return _keep(context, id, skills.ready_text(id), "Install")


def create_skill(
    context: ToolContext,
    id: str,
    description: str,
    inputs: list[Input],
    request: SkillRequest,
    name: str | None = None,
    proxy: bool | None = None,
) -> Plan:
    """Create a skill that calls a URL, with {{input.X}} and {{secrets.Y}} in its url, \
headers or body. proxy: browsers cannot call it."""
    from tyke.extensions.skills.format import dump

    header = {"name": name, "description": description, "proxy": proxy}
    # A known secret that the model wrote out goes into the file by its name.
    named = redacted(dict(request), lambda text: _by_name(context, text))
    return _keep(context, id, dump(header | {"inputs": inputs, "request": named}), "Create")


def set_secret(context: ToolContext, name: str, value: str | None = None) -> Plan:
    """Ask the user for a key that a skill needs. Give value only if they pasted it."""
    check_name(name)
    value = (value or "").strip()
    if known := re.fullmatch(MASK, value):
        if known[1] == name and name in context.secrets.all():
            return Plan("read", lambda: f"{name} is stored already.")
        value = ""

    def run() -> str:
        messages = [m for m in context.run.conversation.messages if m.role != "assistant"]
        seen = any(value in getattr(part, "text", "") for m in messages for part in m.parts)
        # Small models make values up, so a person is asked for one that came from nowhere.
        context.secrets.set(name, value if value and seen else _ask_for(context, name))
        context.run.conversation.redact_history(context.run.redact)
        users = [skill for skill in _all_kept(context) if name in skill.secrets]
        if users:
            return f"Stored {name}. {_next(context, users[0], 'has it')}"
        return f"Stored {name}. A skill uses it as {{{{secrets.{name}}}}}."

    return Plan("write", run, f"Store the secret {name}", timeout=None)


def _ask_for(context: ToolContext, name: str) -> str:
    if not context.run.ask:
        advice = f"run: {command('secret')} set {name} --host HOST"
        cause = "Nobody is here to type it. Tell the user to "
        raise ToolError(Problem(cause, advice, "secret", name))
    hint = next((s.secrets[name] for s in _all_kept(context) if s.secrets.get(name)), "")
    detail = f"{hint} It is stored on this machine, and the model never sees it.".strip()
    answer = context.run.ask(Question(f"The value of {name}", detail, "secret"))
    context.run.cancel.check()
    if answer.choice == "no" or not answer.text.strip():
        raise ToolError(f"The user gave no {name}. Go on without it.")
    return answer.text.strip()


def _keep(context: ToolContext, id: str, text: str, verb: str) -> Plan:
    """The plan that saves a skill: in the agent's folder, or else with the conversation."""
    from tyke.extensions import skills
    from tyke.extensions.skills.format import parse

    try:
        skill = parse(id, text)
    except ValueError as error:
        raise ToolError(f"The skill was not made: {error}.") from error
    used = {name for request in skill.requests for name in request.names()}
    idle = [name for name in skill.schema["properties"] if f"input.{name}" not in used]
    if skill.requests and idle:
        raise ToolError(
            f"The skill was not made: its request never uses the input {idle[0]}. "
            f"Write {{{{input.{idle[0]}}}}} in the url, a header or the body."
        )
    old = _kept(context, id)
    if id in context.tools() and not old and id not in skills.BUNDLED:
        raise ToolError(f"There is a tool named {id} already. Choose another id.")
    home, conversation = context.workspace.home, context.run.conversation
    saves = (skills.path_of(home, id),) if home else ()

    def run() -> ToolOutput:
        if saves:
            write_atomic(saves[0], text.encode())
        else:
            kept = conversation.state.get(skills.STATE, {})
            conversation.remember(skills.STATE, kept | {id: text})
        lasts = "is installed" if saves else "is installed for this conversation"
        return ToolOutput(_next(context, skill, lasts), text if verb == "Create" else "")

    return Plan("write", run, f"{'Replace' if old else verb} the skill {id}", text, saves=saves)


def _next(context: ToolContext, skill: Skill, state: str) -> str:
    from tyke.extensions.skills.runner import still_needed

    call = f"You can now call {skill.id}({', '.join(skill.schema['properties'])})."
    return f"The skill {skill.id} {state}. {still_needed(context, skill) or call}"


def _all_kept(context: ToolContext) -> list[Skill]:
    from tyke.extensions import skills

    return [skill for skill in skills.kept(context).values() if isinstance(skill, skills.Skill)]


def _kept(context: ToolContext, id: str) -> Skill | None:
    return next((skill for skill in _all_kept(context) if skill.id == id), None)


def _by_name(context: ToolContext, text: str) -> str:
    return re.sub(MASK, r"{{secrets.\1}}", context.run.redact(text))
