"""/trust: asks again about each `.claude` folder."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyke.extensions.claude_code import approval, settings
from tyke.safety.workspace import claude_folders

if TYPE_CHECKING:
    from tyke.frontends.chat.controller import ChatController


def review_trust(controller: ChatController) -> None:
    root = controller.session.workspace.root
    claims = [approval.claim(settings.load(folder, root)) for folder in claude_folders(root)]
    if not any(claim.detail for claim in claims):
        controller.transcript.say("No .claude folder here has allow rules or programs to trust.")
    for claim in (claim for claim in claims if claim.detail):
        claim.put(controller.ask, controller.worker.cancel)
        controller.transcript.say(f"{claim.folder} is {'' if claim.trusted else 'not '}trusted.")
