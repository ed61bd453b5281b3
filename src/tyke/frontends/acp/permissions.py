"""Puts a run's question to the person, as a permission request."""

from typing import Literal

from acp import Client, RequestError, schema

from tyke.core.events import Answer, Question

PermissionOption = Literal["yes", "always", "project", "skip", "no"]


def options(question: Question) -> dict[PermissionOption, schema.PermissionOption]:
    offered: dict[PermissionOption, tuple[str, schema.PermissionOptionKind]] = {
        "yes": ("Allow", "allow_once")
    }
    if question.always:
        offered["always"] = "Allow for this conversation", "allow_always"
    if question.rules:
        rules = ", ".join(question.rules)
        offered["project"] = f"Always allow {rules} in this project", "allow_always"
    if "skip" in question.choices:
        offered["skip"] = "Skip", "reject_once"
    else:
        offered["no"] = "Reject", "reject_once"
    return {
        choice: schema.PermissionOption(option_id=choice, name=name, kind=kind)
        for choice, (name, kind) in offered.items()
    }


async def ask(
    client: Client, session_id: str, question: Question, subject: schema.ToolCallUpdate
) -> Answer | None:
    """None if the turn was cancelled. An error, or an option that was not offered, is a no."""
    offered = options(question)
    refusal = question.unanswered()
    try:
        response = await client.request_permission(
            session_id=session_id, tool_call=subject, options=list(offered.values())
        )
    except (RequestError, ValueError):
        return refusal
    if not isinstance(outcome := response.outcome, schema.AllowedOutcome):
        return None
    return next((Answer(choice) for choice in offered if choice == outcome.option_id), refusal)
