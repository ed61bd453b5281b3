"""One person's lab, behind one interface: requests go to `handle`, and events to `listen`."""

import base64
import inspect
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

from tyke.agent import packaging
from tyke.core import paths
from tyke.core.atomic import write_atomic
from tyke.core.codec import encode
from tyke.core.errors import TykeError, UsageError
from tyke.core.messages import Json, user
from tyke.documents.read import read as read_document
from tyke.extensions import skills
from tyke.extensions.journey import take_choice
from tyke.extensions.journey.steps import Journey
from tyke.frontends.lab import documents, folder, readonly_files, view
from tyke.frontends.lab.chat import LabChat
from tyke.frontends.lab.deployment import MADE_BY_LAB, Deployment
from tyke.frontends.lab.drafts import Drafts
from tyke.frontends.lab.merge import merge
from tyke.frontends.lab.sessions import secrets_of
from tyke.frontends.lab.settings import LabSettings
from tyke.frontends.lab.transcript import PageLog
from tyke.safety import undo
from tyke.safety.diff import unified
from tyke.safety.secrets import Secrets
from tyke.spec import agent_file

PageListener = Callable[[Json], None]
MAX_MESSAGE = 200_000

# The methods that a page may call. Each takes text, and returns an object or nothing. After a
# command, every page gets the new state.
FILE_QUERIES = "read read_bytes passage".split()  # they can be slow, so they take no lock
QUERIES = [
    *FILE_QUERIES,
    *"source diff xray settings abilities download keep_draft newest_draft mentions".split(),
]
COMMANDS = (
    "send answer stop clear journey undo redo save delete rename add_document detach install "
    "save_settings choose keep_secret drop_secret upload restart"
).split()


class Lab:
    def __init__(self, deployment: Deployment) -> None:
        self.deployment, self.folder = deployment, folder.AgentFolder(deployment.home)
        self._lock = threading.RLock()  # never held while anything waits
        self._listeners: list[PageListener] = []
        self._files: dict[str, str] | None = None
        self._agent: Json = {}
        if not deployment.home.exists() or not any(deployment.home.iterdir()):
            self._write_starter()
        paths.private(deployment.private)
        self._settings, self._drafts = LabSettings(deployment), Drafts(deployment.private)
        self._transcript = PageLog(deployment.private, self._publish, self._redact)
        self.chat = LabChat(deployment, self._transcript, self._lock, self._changed)

    def handle(self, name: str, args: Json) -> Json:
        """The answer to a page's request: its result, or an `error` for the person."""
        try:
            if name not in (*QUERIES, *COMMANDS):
                raise UsageError(f"The lab knows no request {name!r}. Reload the page.")
            method = getattr(self, name)
            wanted = inspect.signature(method).parameters
            if args.keys() != wanted.keys() or not all(isinstance(v, str) for v in args.values()):
                raise UsageError(f"{name} takes this text: {', '.join(wanted) or 'none'}.")
            with nullcontext() if name in FILE_QUERIES else self._lock:
                result: Json = method(**args) or {}
                if name in COMMANDS:
                    self._changed()
                return result
        except (TykeError, OSError, ValueError) as error:
            said = getattr(error, "strerror", None) or error
            return {"error": self.deployment.for_the_page(said)}

    def listen(self, listener: PageListener) -> Callable[[], None]:
        """Sends the state and the chat, then each event. Returns the function that unsubscribes."""
        with self._lock:
            self.refresh()
            listener(self._state() | {"drafts": self._drafts.values})
            listener(self._transcript.replay())
            self._listeners = [*self._listeners, listener]

        def unsubscribe() -> None:
            with self._lock:
                self._listeners = [each for each in self._listeners if each is not listener]

        return unsubscribe

    def refresh(self) -> None:
        """Notice what another program has done to the files."""
        with self._lock:
            if self.folder.listing() != self._files:
                self._changed()

    # The chat.

    def send(self, text: str) -> None:
        self._check_idle()
        if not text.strip():
            raise UsageError("Type a message first.")
        if len(text) > MAX_MESSAGE:
            raise UsageError(f"A message takes {MAX_MESSAGE:,} characters. Send less.")
        if text.strip() in ("/undo", "/redo"):  # as in the terminal's chat
            self.chat.changes.restore("", undo=text.strip() == "/undo")
            return
        state = self._state()
        if state["problem"]:
            raise UsageError(state["problem"])
        self._greet()
        self.chat.send(text, self._settings, state["step"])

    def answer(self, id: str, choice: str, text: str) -> None:
        self.chat.answer(id, choice, text)

    def journey(self, step: str, choice: str) -> None:
        """A button under the journey's question."""
        self._check_idle()
        journey = Journey(self.deployment.home)
        if not (stage := journey.current()) or stage.id != step or choice not in stage.choices:
            raise UsageError("That question is closed.")
        self._greet()
        self._transcript.add(encode(user(choice.capitalize())))
        if choice == "yes":
            self.install(stage.skill)
        else:
            self._transcript.tell(f'chose not to answer "{stage.question}"')
        said = take_choice(journey, stage, choice)
        self._transcript.add({"type": "greeting", "text": said})

    def stop(self) -> None:
        self.chat.stop()

    def clear(self) -> None:
        self._check_idle()
        self.chat.clear()
        self.chat.changes.clear()

    def xray(self) -> Json:
        return {"steps": self.chat.trace.redacted(self._secrets.redact)}

    def keep_draft(self, name: str, text: str, was: str) -> None:
        self._drafts.set(name, text, was)
        self._publish({"type": "draft", "name": name})

    def newest_draft(self, name: str, text: str) -> Json:
        return {"text": self._drafts.newest(name, text)}

    # What a turn did to the files.

    def diff(self, id: str) -> Json:
        return {"text": self._redact(self.chat.changes.diff(id))}

    def undo(self, id: str) -> None:
        self._check_idle()
        self.chat.changes.restore(id, undo=True)

    def redo(self, id: str) -> None:
        self._check_idle()
        self.chat.changes.restore(id, undo=False)

    # The files.

    def read(self, path: str) -> Json:
        if kind := self.folder.picture_type(path):
            return {"text": "", "editable": False, "picture": kind}
        if not self.folder.is_editable(path):
            return {"text": self.folder.preview(path), "editable": False}
        return {"text": self.folder.read(path), "editable": True}

    def read_bytes(self, path: str) -> Json:
        return {"data": base64.b64encode(self.folder.data(path)).decode()}

    def passage(self, path: str, page: str, line: str, quote: str) -> Json:
        document = read_document(self.folder.path(path), path)
        return documents.passage(document, max(int(page), 0), max(int(line), 1), quote)

    def source(self, path: str) -> Json:
        return {"text": readonly_files.read(path)}

    def save(self, path: str, text: str, base: str) -> Json:
        """Writes `text`, an edit of `base`, along with whatever has changed in the file since.

        If there is a `doubt` about that, nothing is written, and the page must ask.
        """
        if max(len(text.encode()), len(base)) > agent_file.LARGEST or "\0" in text:
            raise UsageError(f"A file must be text, of {agent_file.LARGEST // 10**6} MB at most.")
        if self.deployment.guest and len(text) >= len(base):
            self.folder.check_size()
        theirs = self.folder.read(path) if self.folder.path(path).exists() else base
        text, doubt = merge(base, text, theirs, independent=True)
        if doubt:
            diff = unified(path, theirs.encode(), text.encode())
            return {"text": text, "doubt": doubt, "theirs": theirs, "diff": diff}
        self.folder.write(path, text)
        self.chat.edits.saved(path, text)
        self._transcript.tell(f"edited {path}")
        return {"text": text}

    def delete(self, path: str) -> None:
        if (file := self.folder.path(path)).exists():
            with self._change(f"deleted {path}", file):
                file.unlink()

    def rename(self, path: str, to: str) -> None:
        with self._change(f"renamed {path} to {to}", *map(self.folder.path, (path, to))):
            self.folder.rename(path, to)

    def add_document(self, name: str, data: str) -> Json:
        """It also goes with the next message."""
        content = base64.b64decode(data)
        path = self.folder.document_name(name, content)
        with self._change(f"added {path}", file := self.folder.path(path)):
            write_atomic(file, content)
        self._transcript.attach([*self._transcript.attached, path])
        return {"path": path, "warning": self.folder.why_unsearchable(path)}

    def detach(self, path: str) -> None:
        self._transcript.attach([name for name in self._transcript.attached if name != path])

    def abilities(self) -> Json:
        return view.abilities(self.deployment)

    def install(self, id: str) -> None:
        with self._change(f"installed your skill {id}", self.folder.path(f"skills/{id}.md")):
            skills.install(self.deployment.home, id)

    def download(self) -> Json:
        name, (files, masked) = (
            view.slug(self.deployment),
            self.folder.contents(self._secrets.redact),
        )
        data = packaging.archive(packaging.under(name, files))
        return {"name": f"{name}.zip", "data": base64.b64encode(data).decode(), "masked": masked}

    def upload(self, data: str) -> None:
        self._check_wipeable()
        files = folder.unpack(base64.b64decode(data))
        with self.chat.changes.recording("The user uploaded an agent", None):
            self.folder.replace(files)
        self.chat.clear()

    # The settings.

    def settings(self) -> Json:
        return view.settings(self.deployment, self._settings, self._secrets)

    def mentions(self, text: str) -> Json:
        """The page asks before it stores a secret that would rewrite the chat."""
        return {"count": self._transcript.mentions(text.strip())}

    def save_settings(self, values: str, secret_name: str, secret_value: str) -> None:
        """All of it or none. `values` is a form's encoding of the settings that change."""
        checked = self._settings.checked(dict(parse_qsl(values, keep_blank_values=True)))
        if secret_name or secret_value:
            self.keep_secret(secret_name, secret_value)
        self._settings.write(checked)
        self.chat.redact_history(self._secrets.redact)

    def choose(self, name: str, value: str) -> None:
        self.save_settings(urlencode({name: value}), "", "")

    def keep_secret(self, name: str, value: str) -> None:
        self._secrets.set(name.strip(), value.strip())
        self.chat.redact_history(self._secrets.redact)

    def drop_secret(self, name: str) -> None:
        self._secrets.remove(name)

    def restart(self) -> None:
        from tyke.documents.search import index

        self._check_wipeable()
        secrets, private = self._secrets, self.deployment.private
        for name in secrets.everyones().get(secrets.agent, {}):
            secrets.remove(name)
        home = self.deployment.home
        for searched in {home, *((home / name).parent for name in self.folder.listing())}:
            index.location(searched).unlink()  # it holds the text of the files
        self._write_starter()
        shutil.rmtree(private)
        paths.private(private)
        self._settings, self._drafts = LabSettings(self.deployment), Drafts(private)
        self.chat.clear()
        if not self.deployment.guest:
            undo.forget(home)

    @property
    def _secrets(self) -> Secrets:
        return secrets_of(self.deployment, self._settings)

    def _redact(self, text: str) -> str:
        return self._secrets.redact(text)

    @contextmanager
    def _change(self, deed: str, *files: Path) -> Iterator[None]:
        """For what a button does to `files`. The agent is told, and it gets a card with Undo."""
        if self.chat.busy:  # the turn may hold undo's store, and be waiting for our lock
            yield
        else:
            self._greet()
            with self.chat.changes.recording(f"The user {deed}", files) as step:
                yield
            self.chat.changes.show(step, downloads=False)
        self._transcript.tell(deed)

    def _check_idle(self) -> None:
        if self.chat.busy:
            raise UsageError("The agent is still at work. Wait, or press Stop.")

    def _check_wipeable(self) -> None:
        self._check_idle()
        if not self.deployment.made_here:
            raise UsageError(
                "The lab did not make this agent, so it will not wipe its files. "
                "For a new one, run: tyke lab NEW-NAME"
            )

    def _write_starter(self) -> None:
        files = {**self.deployment.starter, MADE_BY_LAB: packaging.PackedFile(b"")}
        self.folder.replace(files, dotfiles_too=True)

    def _greet(self) -> None:
        """The greeting that an empty chat shows becomes its first entry."""
        if self._transcript.is_empty:
            self._transcript.add({"type": "greeting", "text": self._state()["greeting"]})

    def _state(self) -> Json:
        if (files := self.folder.listing()) != self._files:
            self._files, self._agent = files, view.agent(self.deployment)
        chosen = self._settings.values.get("model") or self.deployment.options.model
        state = {"type": "state", "files": files, "model": chosen or self.chat.model_name}
        return state | self._agent | self.chat.status()

    def _changed(self) -> None:
        self._files = None  # the listing does not show the journey's progress
        self._publish(self._state())

    def _publish(self, event: Json) -> None:
        for listener in self._listeners:
            listener(event)
