"""Runs an HTTP skill: sends its requests, or adds its line to a file."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from tyke.core.encoding import decode_text
from tyke.core.errors import Problem, ToolError
from tyke.core.events import Question
from tyke.core.messages import Json
from tyke.core.program import command
from tyke.extensions.skills import result
from tyke.extensions.skills.format import Skill
from tyke.extensions.skills.template import Template, fill
from tyke.safety.plan import Change, Plan, ToolOutput
from tyke.safety.secrets import Secret
from tyke.tools.base import Tool, ToolContext
from tyke.tools.builtin.replace import append_text, edited
from tyke.tools.builtin.saving import locked, save
from tyke.tools.http import hosts, request
from tyke.tools.http.request import HttpRequest

# The only settings that a skill can use as secrets, and the one host of each.
FROM_SETTINGS = {"PERPLEXITY_API_KEY": "api.perplexity.ai"}
REPLY_BYTES = 2_000_000  # for a reply that is parsed, and so must be whole
EXCERPT = 500


def tool(skill: Skill) -> Tool:
    return Tool(skill.spec, partial(_plan_append if skill.append else _plan_requests, skill))


def secrets_of(context: ToolContext, skill: Skill) -> dict[str, Secret]:
    """Those of the skill's secrets that have a value."""
    if not skill.secrets:
        return {}
    known = context.secrets.all()
    # `tyke secret set` is how a person names a host, so it must count for an agent's copy too.
    for name, users in context.secrets.everyones().get("", {}).items():
        if (own := known.get(name)) and own != users and own.value == users.value:
            known[name] = Secret(own.value, own.hosts + users.hosts)
    for name, host in FROM_SETTINGS.items():
        if name in skill.secrets and name not in known and (value := context.setting(name)):
            known[name] = Secret(value, (host,))
    return {name: known[name] for name in skill.secrets if name in known}


def still_needed(context: ToolContext, skill: Skill) -> str | Problem:
    """What to do about the first secret that is missing, or nothing."""
    have = secrets_of(context, skill)
    missing = [name for name in skill.secrets if name not in have]
    if not missing:
        return ""
    needs = f"{skill.id} needs the secret{'s' * (len(missing) > 1)} {' and '.join(missing)}."
    if "set_secret" in context.tools() and context.run.ask:
        return f'{needs} Call set_secret with the name "{missing[0]}", and the user will type it.'
    host = "HOST" if (url := skill.requests[-1].url).startswith("{") else hosts.host_of(url)
    return secret_problem(f"{needs} Tell the user to ", "run", missing[0], host)


def secret_problem(cause: str, verb: str, name: str, host: str) -> Problem:
    return Problem(cause, f"{verb}: {command('secret')} set {name} --host {host}", "secret", name)


def _inputs(skill: Skill, args: Json) -> Json:
    given = {k: v for k, v in args.items() if k in skill.schema["properties"] and v is not None}
    return skill.defaults | given


def _plan_append(skill: Skill, context: ToolContext, args: Json) -> Plan:
    values = {f"input.{name}": value for name, value in _inputs(skill, args).items()}
    line = fill(skill.append["line"], values, lambda text: " ".join(text.split()))
    if line == fill(skill.append["line"], {}) != skill.append["line"]:
        raise ToolError("There is nothing to add: the text is empty.")
    path = context.workspace.resolve(skill.append["file"])
    name, new = context.workspace.show(path), context.run.redact(line)

    def run() -> ToolOutput:
        with locked(path.parent):
            old = path.read_bytes() if path.exists() else None
            # Under an earlier heading, the same words are about someone or something else.
            if new in re.split(r"(?m)^#+ .*", decode_text(old or b""))[-1].split("\n"):
                return ToolOutput(f"{name} has that already.")
            longer = edited(old or b"", lambda text: append_text(text, new))
            save(context, Change(path, name, old, longer))
        return ToolOutput(f"Added to {name}.", f"+{line}")

    return Plan("write", run, f"Add to {name}", f"+{line}", writes=(path,))


def _plan_requests(skill: Skill, context: ToolContext, args: Json) -> Plan:
    if problem := still_needed(context, skill):
        raise ToolError(problem)
    secrets, data = secrets_of(context, skill), {"input": _inputs(skill, args)}
    data["secrets"] = {name: secret.value for name, secret in secrets.items()}

    def redact(text: str) -> str:
        for name, secret in secrets.items():
            # Of a webhook's URL the path is the secret, and an error page may echo that alone.
            for form in (secret.value, *re.findall(r"^https?://[^/]+(/[^?]{8,})", secret.value)):
                text = text.replace(form, f"[secret {name}]")
        return context.run.redact(text)

    def prepare(template: Template) -> tuple[HttpRequest, Plan]:
        values = {name: result.find(data, name).get(()) for name in template.names()}
        if any(name.startswith("lookup.") and value is None for name, value in values.items()):
            raise ToolError(f"Nothing was found for {data['input']}. Try a simpler name.")
        used = {name: secret for name, secret in secrets.items() if f"secrets.{name}" in values}
        wanted = replace(template.fill(values), secret=bool(used))
        plan = request.plan(context, wanted, run, f"Run {skill.id} on {hosts.host_of(wanted.url)}")
        _check_hosts(context, used, wanted.url)
        return wanted, replace(plan, detail=_shown(context, template, values, wanted))

    def send(template: Template, wanted: HttpRequest) -> request.Page:
        for name, secret in secrets_of(context, skill).items():
            if f"secrets.{name}" in template.names() and not secret.hosts:
                _bind(context, name, hosts.host_of(wanted.url))
        page = request.fetch(context, wanted, REPLY_BYTES if skill.result else request.MAX_BYTES)
        if not page.ok:
            said = redact(page.text)[:EXCERPT].strip()
            raise ToolError(
                f"{hosts.host_of(page.url)} answered HTTP {page.status}. {said}".strip()
            )
        return page

    def run() -> str:
        page = send(skill.requests[0], first)
        for template in skill.requests[1:]:
            data["lookup"] = result.data_of(page)
            wanted, step = prepare(template)
            if step.scope != plan.scope:
                context.approve(step)
            page = send(template, wanted)
        cut = f"\n[Cut at {len(page.body):,} bytes.]" * page.truncated
        if not skill.result:
            return redact(page.text).strip() + cut or f"Done: HTTP {page.status}."
        found = data | {"reply": result.data_of(page)}
        return (
            result.render(skill.result, found, skill.labels, redact)
            or f"Nothing found. The reply began: {redact(page.text)[:EXCERPT]}{cut}"
        )

    first, plan = prepare(skill.requests[0])
    return plan


def _shown(
    context: ToolContext, template: Template, values: Mapping[str, Any], real: HttpRequest
) -> str:
    """The request as a person is asked about it: with the names of its secrets in their place."""
    names = {name: name.removeprefix("secrets.") for name in values if name.startswith("secrets.")}
    masks = {name: f"secret-{short}" for name, short in names.items()}
    if template.url.startswith("{"):
        first = template.names()[0]
        masks[first] = "/".join([*real.url.split("/")[:3], masks[first]])
    return request.plan(context, template.fill({**values, **masks}), str).detail


def _check_hosts(context: ToolContext, secrets: Mapping[str, Secret], url: str) -> None:
    host = hosts.host_of(url)
    for name, secret in secrets.items():
        if secret.hosts and not hosts.listed(url, secret.hosts):
            cause = f"The secret {name} goes only to {', '.join(secret.hosts)}, not to {host}."
            raise ToolError(
                secret_problem(f"{cause} The user can ", "change that with", name, host)
            )
        if url.startswith("http:") and not hosts.listed(url, context.network.opened):
            cause = f"The secret {name} would travel unencrypted. Use https in the skill's URL"
            advice = f"start tyke with --allow-host {host}."
            raise ToolError(Problem(f"{cause}, or the user can ", advice, "allow_hosts", host))


def _bind(context: ToolContext, name: str, host: str) -> None:
    if not context.run.ask:
        cause = f"The secret {name} is bound to no host, and nobody is here to ask."
        raise ToolError(secret_problem(f"{cause} Tell the user to ", "run", name, host))
    detail = f"From now on it may go to {host}, and to no other host."
    answer = context.run.ask(Question(f"Send the secret {name} to {host}", detail))
    context.run.cancel.check()
    if answer.choice == "no":
        raise ToolError(f"The user does not let {name} go to {host}. {answer.text}".strip())
    context.secrets.bind(name, host)
