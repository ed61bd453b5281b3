"""Stores secrets, and takes them out of any text."""

import json
import re
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, quote_plus

from tyke.core import paths
from tyke.core.errors import UsageError
from tyke.core.json_store import JsonStore
from tyke.core.messages import Json

SECRET_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
MASK = r"\[secret (\w+)\]"  # how a secret looks once redacted
SHORTEST = 4
LONGEST_SECRET = 16_384
SHORTEST_KEY = 8  # local servers are given dummy keys such as "ollama", which are no secret

_learning = threading.Lock()  # calls may run side by side


class Secret(NamedTuple):
    value: str
    hosts: tuple[str, ...] = ()  # where it may be sent


class Secrets:
    """The user's secrets and, over them, those of one agent."""

    def __init__(
        self, agent: str = "", keys: Iterable[tuple[str, str]] = (), folder: Path | None = None
    ) -> None:
        """`agent` identifies the agent; provider `keys` are redacted but never handed out."""
        self.agent = agent
        self.path = (folder or paths.config_dir() / "secrets") / "secrets.json"
        self._file = JsonStore(self.path, "owners", _parse, lock="lock", indent=1)
        self._forms: dict[str, str] = {}  # each way to write a secret, and its mask
        for name, key in keys:
            if len(key) >= SHORTEST_KEY:
                self.learn(name, key)
        self.everyones()

    def everyones(self) -> dict[str, dict[str, Secret]]:
        """All that is stored, by owner and name. The user is the owner ""."""
        stored = _parse(self._file.read())
        for own in stored.values():
            for name, secret in own.items():
                self.learn(name, secret.value)
        return stored

    def all(self) -> dict[str, Secret]:
        """Those that this agent may use."""
        stored = self.everyones()
        return stored.get("", {}) | stored.get(self.agent, {})

    def set(self, name: str, value: str, hosts: tuple[str, ...] = ()) -> None:
        check_name(name)
        if len(value) < SHORTEST:
            raise UsageError(f"A secret needs {SHORTEST} characters, or it could not be hidden.")
        self.learn(name, value)
        self._store(self.agent, name, Secret(value, hosts))
        if (paths.data_dir() / "undo").exists():  # it may have been pasted into a prompt
            from tyke.safety import undo

            undo.redact_history(self.redact)

    def bind(self, name: str, host: str) -> None:
        """Let a secret go to `host`, whoever owns it."""
        stored = self.everyones()
        owner = self.agent if name in stored.get(self.agent, {}) else ""
        value, hosts = stored[owner][name]
        self._store(owner, name, Secret(value, (*hosts, host)))

    def remove(self, name: str) -> None:
        self._store(self.agent, name, None)

    def redact(self, text: str) -> str:
        forms = self._forms
        if not (found := [form for form in forms if form in text]):
            return text
        # One pass, in which a mask stands for itself, so that redacting twice changes nothing.
        return re.sub("|".join(map(re.escape, found)), lambda match: forms[match[0]], text)

    def split_unfinished(self, text: str) -> tuple[str, str]:
        """Redacted `text` from a stream, split before an end that may be the start of a secret."""
        cut = len(text)
        for form in self._forms:
            at = text.find(form[:1], max(len(text) - len(form) + 1, 0))
            while 0 <= at < cut and not form.startswith(text[at:]):
                at = text.find(form[:1], at + 1)
            cut = at if 0 <= at < cut else cut
        return text[:cut], text[cut:]

    def learn(self, name: str, value: str, after: str = "") -> None:
        """Redact `value` from now on, without storing it. With `after`, only behind that text."""
        if after + value in self._forms:
            return
        escaped = json.dumps(value)[1:-1]
        in_url = {quote(value), quote(value, safe=""), quote_plus(value)}
        forms = {value, escaped, escaped.replace("/", "\\/"), repr(value)[1:-1], *in_url}
        forms.add(json.dumps(value, ensure_ascii=False)[1:-1])
        forms |= {re.sub("%..", lambda code: code[0].lower(), form) for form in in_url}
        mask = f"[secret {name}]"
        new = {after + form: after + mask for form in forms} | {mask: mask}
        with _learning:
            # Longest first, as one secret may hold another.
            self._forms = dict(sorted((self._forms | new).items(), key=lambda item: -len(item[0])))

    def _store(self, owner: str, name: str, secret: Secret | None) -> None:
        with self._file.edit() as owners:
            own = owners.setdefault(owner, {})
            if secret:
                own[name] = secret._asdict()
            else:
                own.pop(name, None)
        self.everyones()  # learn what other processes have stored meanwhile


def _parse(owners: Json) -> dict[str, dict[str, Secret]]:
    return {
        owner: {name: Secret(s["value"], tuple(s["hosts"])) for name, s in own.items()}
        for owner, own in owners.items()
    }


def check_name(name: str) -> None:
    if not re.fullmatch(SECRET_NAME, name):
        raise UsageError(f"{name!r} cannot name a secret: use letters, digits and _.")


def masked(value: str) -> str:
    """The last four characters, unless that would give most of it away."""
    return "…" + value[-4:] if len(value) >= SHORTEST_KEY else "…"
