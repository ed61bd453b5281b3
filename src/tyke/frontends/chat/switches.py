"""The slash commands that show or change the model, the agent, the mode and the workspace."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from tyke.core.errors import UsageError
from tyke.core.model import THINK
from tyke.safety.policy import MODES
from tyke.spec import lookup

if TYPE_CHECKING:
    from tyke.frontends.chat.controller import ChatController

LEVELS = (*THINK, "default")


def model(controller: ChatController, name: str) -> None:
    """show the model, or change it: /model NAME"""
    before = controller.session.mode
    if name:
        _switch(controller, model=name, provider=None)
    hint = "" if name else " /model NAME changes it, and !!tyke models lists them."
    controller.transcript.say(f"The model is {controller.session.model.name}.{hint}")
    if controller.session.mode != before:
        controller.transcript.say(f"The mode is {controller.session.mode}.")


def agent(controller: ChatController, name: str) -> None:
    """list the agents, or change to one: /agent NAME"""
    if not name:
        controller.transcript.say(
            f"/agent NAME changes to one of: {', '.join(agent_names(controller))}."
        )
        return
    options = controller.session.options
    # In a resumed conversation these are the old agent's tools, and no flag.
    tools = options.tools if options.resume is None else None
    _switch(controller, agent=None if name == "tyke" else name, tools=tools)
    controller.transcript.say(f"The agent is {name}.")
    controller.offer_task(controller.session.agent.task)


def mode(controller: ChatController, name: str) -> None:
    """show or change what needs your yes: preview, plan, ask, auto, yolo"""
    if name and name not in MODES:
        raise UsageError(f'No mode "{name}". There are {", ".join(MODES)}.')
    if name:
        controller.session.modes.check(name)
        _switch(controller, mode=name)
        controller.modes.settled(controller.session)
    session = controller.session
    others = ", ".join(mode for mode in session.modes.offered if mode != session.mode) or "none"
    controller.transcript.say(f"The mode is {session.mode}. (The others: {others}.)")


def add_dir(controller: ChatController, name: str) -> None:
    """list the workspace's folders, or add one: /add-dir DIR"""
    before = controller.session
    if name:
        folder = before.workspace.root / os.path.expanduser(name.strip().strip("'\""))
        _switch(controller, add_dirs=(*before.options.add_dirs, folder))
    session = controller.session
    controller.transcript.say(f"The workspace is {', '.join(map(str, session.workspace.roots))}.")
    if session.mode != before.mode:
        controller.transcript.say(f"The mode is {session.mode}.")


def think(controller: ChatController, level: str) -> None:
    """show or change how much the model reasons: off, low, medium, high, default"""
    if level and level not in LEVELS:
        raise UsageError(f'No level "{level}". There are {", ".join(LEVELS)}.')
    if level:
        think = None if level == "default" else level
        controller.session = controller.session.with_options(think=think)
    now = controller.session.run_settings.think
    hint = "" if level else f" /think LEVEL changes it: {', '.join(LEVELS)}."
    controller.transcript.say(f"Thinking is {now or 'left to the model'}.{hint}")


def agent_names(controller: ChatController) -> list[str]:
    found = (name for name, _ in lookup.everywhere(controller.session.workspace.root))
    return list(dict.fromkeys(["tyke", *filter(str.isprintable, found)]))


def _switch(controller: ChatController, **changes: Any) -> None:
    session = controller.session.switched(**changes)
    if session.model.name != controller.model:  # a bad name raises here, and nothing has changed
        controller.window = 0
    session.settle_mode(controller.worker.cancel)
    controller.adopt(session)
