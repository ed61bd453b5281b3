import json

import pytest
from scripted import reply

from tyke.agent.session import Session
from tyke.config.options import Options
from tyke.core import paths
from tyke.core.schema import validator


def is_query(value):
    return isinstance(value, str) and "SELECT" in value


class Guided:
    """Runs turns in which the model writes the given values. All but queries must fit a schema.

    A function gives its value from the task, which a follow-up's first value writes out in full.
    """

    def __init__(self, server, ws):
        self.server, self.ws, self.session = server, ws, None

    def __call__(self, task, *values, words=None, status="done", functions=(), **options):
        if not self.session or options or functions:
            usual = {"cwd": self.ws, "mode": "yolo", "tool_mode": "guided"}
            self.session = Session(Options(**usual | options), functions=functions)
        in_full = values[0] if callable(values[3] if len(values) > 3 else None) else None
        values = [value(in_full or task) if callable(value) else value for value in values]
        before, self.events = len(self.server.requests), []
        texts = (value if is_query(value) else json.dumps(value) for value in values)
        self.server.script(*map(reply, texts), *filter(None, [words]))
        outcome = self.session.send(task, emit=self.events.append)
        assert outcome.status == status, outcome.error
        self.requests = self.server.requests[before:]
        assert len(self.requests) == len(values) + bool(words)
        for number, value in enumerate(values):
            assert is_query(value) or self.allows(number, value), value
        return outcome.text

    def allows(self, number, value):
        try:
            validator(self.requests[number]["response_format"]["json_schema"]["schema"])(value)
        except ValueError:
            return False
        return True

    def shown(self, number):
        return self.requests[number]["messages"][-1]["content"]


@pytest.fixture
def guided(server, ws):
    (paths.private(paths.config_dir()) / "config.toml").write_text("small = true")
    return Guided(server, ws)
