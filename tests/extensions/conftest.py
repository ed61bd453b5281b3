"""A repository, a home folder, and an agent that runs in them against the scripted server."""

import json
from pathlib import Path

import pytest

from tyke.agent.session import Session
from tyke.config.options import Options
from tyke.core.events import Answer, Notice
from tyke.core.messages import Message


class Project:
    def __init__(self, root, server):
        self.root, self.server, self.notices, self.questions = root, server, [], []
        self.put(".git/HEAD", "ref: refs/heads/main\n")

    def put(self, name, content):
        path = self.root / Path(name).expanduser()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def link(self, name, target):
        path = self.root / Path(name).expanduser()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(target)

    def session(self, cwd=".", **options):
        (self.root / cwd).mkdir(parents=True, exist_ok=True)
        return Session(Options(cwd=self.root / cwd, **{"mode": "yolo"} | options))

    def run(self, *script, session=None, answers=None, **options):
        """One turn, and the results of its calls. With no `answers`, nobody can be asked."""
        results, self.notices, self.questions = [], [], []

        def emit(event):
            if isinstance(event, Notice) and event.level != "debug":
                self.notices.append(event.text)
            elif isinstance(event, Message):
                results.extend(event.results)

        def ask(question):
            self.questions.append(question)
            return Answer(answers.pop(0))

        self.server.script(*script)
        self.server.default = "Done."
        session = session or self.session(**options)
        self.end = session.send("go", emit=emit, ask=None if answers is None else ask)
        return results

    @property
    def system(self):
        return self.server.requests[-1]["messages"][0]["content"]

    @property
    def offered(self):
        return [tool["function"]["name"] for tool in self.server.requests[-1]["tools"]]

    @property
    def told(self):
        return "\n".join(self.notices)


@pytest.fixture
def project(ws, server):
    return Project(ws, server)
