"""What the lab adds to a run: news of the page, merging, sources, and a guest's limits."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from tyke.core.events import Notice
from tyke.core.messages import Context, Json, Message, ToolCall, ToolResult
from tyke.core.model import Request
from tyke.core.text import listed
from tyke.extensions import skills
from tyke.frontends.lab.deployment import Deployment
from tyke.frontends.lab.edits import ConcurrentEdits
from tyke.frontends.lab.folder import DOCUMENTS, AgentFolder
from tyke.safety.undo import UndoStep
from tyke.tools.base import ToolContext
from tyke.tools.extension import Extension

LOCAL_LAB = "Download the agent, unzip it, and run: tyke lab ./FOLDER"
IN_A_BROWSER = (
    "You run in a browser, so a skill reaches only APIs that allow browser calls (CORS). "
    "These do: ntfy, Discord and Slack webhooks, Telegram, GitHub, Open-Meteo. "
    "These need the local lab (tyke lab) and proxy: true: Notion, Resend, Linear."
)
MAX_NEWS = 30
SHOWN_PASSAGES = 3  # of each search


class LabExtension(Extension):
    def __init__(
        self, deployment: Deployment, edits: ConcurrentEdits, step: UndoStep, news: Sequence[str]
    ) -> None:
        self._deployment, self._edits, self._step = deployment, edits, step
        self._folder = AgentFolder(deployment.home)
        self._news = news
        self._found: list[Json] = []

    def sources(self, answer: Message) -> Json | None:
        """The page's event: what the answer cites, or else the passages that its searches gave."""
        files, cited = self._folder.listing(), (answer.provider_data or {}).get("sources")
        places = {
            (place["path"], place["page"], place["line"]): place
            for place in (self._found if cited is None else cited)
            if any(f"{place['path']}/".startswith(f"{name}/") for name in files)  # or in an archive
        }
        if not places:
            return None
        return {"type": "sources", "cited": cited is not None, "places": [*places.values()]}

    def turn_context(self, context: ToolContext, message: Message) -> Iterable[Context]:
        """What the person did on the page, and the documents if they are not all named yet."""
        if self._news:
            deeds = "".join(f"\n- {deed}" for deed in self._news[-MAX_NEWS:])
            yield Context(f"(Since your last reply, the user:{deeds})", source="the page")
        names = [name for name in self._folder.listing() if name.startswith(f"{DOCUMENTS}/")]
        note = f"(The user gave you these documents, to search and read: {listed(names, 20)}.)"
        said = (part for old in context.run.conversation.messages for part in old.parts)
        if names and not any(isinstance(part, Context) and note in part.text for part in said):
            yield Context(note, source="documents")

    def before_request(self, context: ToolContext, request: Request) -> Request:
        makes_skills = any(tool.name == "create_skill" for tool in request.tools)
        if self._deployment.kind == "hosted" and makes_skills:
            return replace(request, sections=[*request.sections, ("the hosted lab", IN_A_BROWSER)])
        return request

    def before_call(self, context: ToolContext, call: ToolCall) -> str | None:
        if self._deployment.guest:
            self._folder.check_size()
        self._edits.before_call()
        if self._deployment.kind == "hosted":
            skill = skills.installed(self._deployment.home).get(call.name)
            if isinstance(skill, skills.Skill) and skill.proxy:
                refusal = f"{skill.id} needs the local lab: a browser cannot call it. {LOCAL_LAB}"
                context.run.emit(Notice(refusal, "warn"))  # the model may not pass it on
                return refusal
        return None

    def after_call(self, context: ToolContext, call: ToolCall, result: ToolResult) -> ToolResult:
        text = result.text
        if result.status != "ok":
            text = self._deployment.for_the_page(text)
        for found in getattr(result.data, "passages", ())[:SHOWN_PASSAGES]:
            place = {"path": found.path, "line": found.line, "page": found.page}
            self._found.append(place | {"quote": found.text})
        for name, both in self._edits.merge_into(result.changed, self._step, context.run).items():
            if both:
                context.run.emit(Notice(f"You both changed {name}, so both changes are kept."))
                text += f"\n(The user changed {name} meanwhile. It now holds their changes too.)"
            else:
                context.run.emit(Notice(f"You both changed {name}, and your version is kept."))
                text += f"\n(The user changed {name} meanwhile, so your change was taken back.)"
        return replace(result, text=text)
