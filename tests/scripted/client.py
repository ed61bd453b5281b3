"""A model in any wire format, pointed at a scripted server, for tests that run in process."""

import json
from dataclasses import replace

from tyke.core.cancel import CancelToken
from tyke.core.codec import decode, encode
from tyke.core.events import Notice, RunIO, StreamReset, TextDelta
from tyke.core.messages import Message, ToolResult, user
from tyke.core.model import Request, ToolSpec
from tyke.models.registry import ModelChoice, open_model

NAMES = {
    "chat": "openai:mock",
    "ollama": "ollama:mock",
    "anthropic": "anthropic:claude-sonnet-5-5",
    "gemini": "gemini:gemini-3.8-flash",
    "responses": "openai-responses:gpt-6.1-terra",
}
KEY = "sk-scripted-key"
READ = ToolSpec(
    "read_file",
    "Read a file.",
    {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
)


def settings(url):
    """The variables that point every provider at `url`."""
    vendors = ("OPENAI", "ANTHROPIC", "GEMINI")
    keys = {f"{vendor}_API_KEY": KEY for vendor in vendors}
    return {"OLLAMA_HOST": url} | {f"{vendor}_BASE_URL": url for vendor in vendors} | keys


class Hurried(CancelToken):
    """Records each wait instead of sitting through it."""

    def __init__(self):
        super().__init__()
        self.waits = []

    def sleep(self, seconds):
        self.waits.append(seconds)
        self.check()


class Client(RunIO):
    """Holds one conversation. Each reply goes through the log's JSON, as after a resume."""

    def __init__(self, url, name, env=None, **choice):
        self.events, self.messages = [], [user("Hi")]
        super().__init__(self.events.append, cancel=Hurried())
        self.request = Request([("agent", "Be brief.")], self.messages, [READ])
        self.choice = ModelChoice(setting=(settings(url) | (env or {})).get, **choice)
        self.use(name)

    def use(self, name):
        self.model = open_model(self.choice._replace(model=NAMES.get(name, name)))

    def step(self, **changes):
        """Get a reply, and answer its calls."""
        self.request = replace(self.request, **changes)
        self.model.connect(self)
        reply = self.model.reply(self.request, self)
        self.messages.append(decode(json.loads(json.dumps(encode(reply)))))
        self.messages += [Message("tool", (ToolResult(c.id, c.name, "text"),)) for c in reply.calls]
        return reply

    def say(self, text, **changes):
        self.messages.append(user(text))
        return self.step(**changes)

    def shown(self, thinking=False):
        """What a screen would hold."""
        text = ""
        for event in self.events:
            if isinstance(event, StreamReset):
                text = ""
            elif isinstance(event, TextDelta) and event.thinking == thinking:
                text += event.text
        return text

    def notices(self):
        return "\n".join(
            e.text for e in self.events if isinstance(e, Notice) and e.level != "debug"
        )
