"""`--dry-run`: the request that would be sent, and where each part of it came from."""

import json
from dataclasses import replace

from tyke.agent.session import Session
from tyke.config.settings import VARIABLES
from tyke.core.compaction import count_tokens
from tyke.core.messages import Context, Message, Part, estimate
from tyke.core.text import escape_controls
from tyke.frontends.terminal.screen import Screen
from tyke.models.providers.history import images
from tyke.models.toolcalling.strategies import expected
from tyke.safety.secrets import masked


def describe(session: Session, parts: list[Part], screen: Screen, as_json: bool) -> str:
    session.conversation.path = None
    with session.open_run(screen.emit, capabilities=expected(session.model)[0]) as (opened, run):
        request = opened.request(run)
        message = opened.with_context(Message("user", tuple(parts)))
        request = replace(request, messages=[*request.messages, message])
        payload, theirs = session.model.payload(request), opened.dry_run_facts()
    settings, name, added = session.settings, session.model.name, session.workspace.added
    values = {key: value for key in VARIABLES if (value := settings.peek(key))}
    shown = {k: masked(v) if k in settings.key_names else v for k, v in values.items()}
    facts = {
        "agent": str(session.agent.home or session.agent.path or "the default"),
        "model": f"{name} (from {session.model_choice[1]})",
        "workspace": str(session.workspace.root),
        **({"added folders": ", ".join(map(str, added))} if added else {}),
        "mode": session.mode,
        "tools": ", ".join(tool.name for tool in request.tools) or "none",
        **({"tool mode": expected(session.model, request)[1]} if request.tools else {}),
        **{key: f"{value} (from {settings.source(key)})" for key, value in shown.items()},
        "size": f"about {count_tokens(request):,} tokens",
        **theirs,
    }
    if as_json:
        sections = [{"source": source, "text": text} for source, text in request.sections]
        return run.redact(
            json.dumps({"type": "request", **facts, "system": sections, "body": payload})
        )
    if session.modes.depends_on_model and not name.startswith("local:"):
        facts["mode"] += " (ask, if the server says that the model is small)"
    blocks = ["\n".join(f"{key}: {value}" for key, value in facts.items())]
    for source, text in request.sections:
        blocks.append(f"--- system prompt, from {source} (about {estimate(text):,} tokens)\n{text}")
    for part in message.parts:
        if isinstance(part, Context):
            blocks.append(f"--- added to the turn, from {part.source}\n{part.text.rstrip()}")
    body = json.dumps(payload, indent=2, ensure_ascii=False)
    for image in (image for message in request.messages for image in images(message)):
        body = body.replace(image.data, f"({len(image.data):,} bytes of base64)")
    blocks.append(f"--- the request\n{body}")
    return escape_controls(run.redact("\n\n".join(blocks)))
