"""Signs people in, and finds the lab that is theirs."""

import asyncio
import hmac
import re
import secrets
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path

from tyke.agent.packaging import PackedFile
from tyke.config.options import Options
from tyke.core import paths
from tyke.core.atomic import write_atomic
from tyke.core.errors import UsageError
from tyke.core.json_store import JsonStore
from tyke.frontends.lab.deployment import Deployment, private_folder
from tyke.frontends.lab.engine import Lab

WRONG_GUESS_SECONDS = 1.0
MAX_VISITORS = 500
CODE_ALPHABET = "23456789ABCDEFGHJKMNPQRSTVWXYZ"  # none that is mistaken for another
CODE_LENGTH = 12
SIGNED_OUT = "signed-out"  # in `devices/ID`, in place of a folder's name

Cookies = Mapping[str, str]


class SignInError(UsageError):
    """A wrong password or recovery code."""


class Owner:
    """The local lab: one person, who holds the token of the sign-in URL."""

    def __init__(self, home: Path, options: Options, port: int) -> None:
        paths.private(paths.config_dir() / "secrets")
        self.token = secrets.token_urlsafe(24)
        self.cookie_name = f"tyke-lab-{port}"  # all ports of a host share their cookies
        self.labs = {self.token: Lab(Deployment("local", home, private_folder(home), options))}

    def accepts(self, token: str) -> bool:
        return _same(token, self.token)

    def lab(self, cookies: Cookies) -> Lab | None:
        return self.labs[self.token] if self.accepts(cookies.get(self.cookie_name, "")) else None


class Workshop:
    """Whoever knows the password gets a folder of their own, which outlasts the server.

    A browser's cookie holds a random token. Its HMAC under the password is the browser's id, so a
    new password signs everyone out. A visitor's folder is named by the id of their first browser,
    and `devices/ID` names the folder of a browser that has given a recovery code.
    """

    cookie_name = "tyke-workshop"  # with no port in it, so that the server can move

    def __init__(
        self,
        password: str,
        options: Options,
        starter: Mapping[str, PackedFile],
        tell_host: Callable[[str], None],
    ) -> None:
        self._tell_host = tell_host
        self._password, self._options, self._starter = password, options, starter
        self.root = paths.private(paths.data_dir() / "workshop").resolve()
        self.labs: dict[Path, Lab] = {}
        self._lock = threading.Lock()
        self._guessing: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        for home in self.root.glob("*/agent"):
            if not (home.parent / "visitor.json").exists():  # stored before there were codes
                _recovery_code(home.parent)

    async def sign_in(self, password: str, code: str, cookies: Cookies, address: str) -> str:
        """The token for the browser's cookie. Guesses from one address queue behind a wrong one."""
        async with self._guessing[address]:
            try:
                if not _same(password.strip(), self._password):
                    raise SignInError("Wrong password.")
                recovered = self._recover(code) if code.strip() else None
            except SignInError:
                await asyncio.sleep(WRONG_GUESS_SECONDS)
                raise
        # A browser keeps its token, which may also be its key to a workshop with another password.
        token = cookies.get(self.cookie_name, "")
        if not re.fullmatch(r"[\w-]{32}", token, re.ASCII) or self._name(token) == SIGNED_OUT:
            token = secrets.token_urlsafe(24)
        if folder := recovered or self._folder(cookies):
            write_atomic(self.root / "devices" / self._id(token), folder.name.encode())
        elif len(self.labs) >= MAX_VISITORS:
            raise UsageError(f"This workshop is full: it has {MAX_VISITORS} visitors.")
        else:
            paths.private(self.root / self._id(token))
        return token

    def sign_out(self, cookies: Cookies) -> None:
        """The browser's token is void from now on. The recovery code still opens the agent."""
        device = self.root / "devices" / self._id(cookies[self.cookie_name])
        write_atomic(device, SIGNED_OUT.encode())

    def lab(self, cookies: Cookies) -> Lab | None:
        if not (folder := self._folder(cookies)):
            return None
        with self._lock:
            if folder not in self.labs:
                home, private, code = folder / "agent", folder / "private", _recovery_code(folder)
                self.labs[folder] = Lab(
                    Deployment(
                        "workshop",
                        home,
                        private,
                        self._options,
                        self._starter,
                        code,
                        self._tell_host,
                    )
                )
            return self.labs[folder]

    def _folder(self, cookies: Cookies) -> Path | None:
        folder = self.root / self._name(cookies.get(self.cookie_name, ""))
        return folder if folder.is_dir() else None

    def _name(self, token: str) -> str:
        """Of the folder that the token opens."""
        device = self.root / "devices" / self._id(token)
        return device.read_text() if device.exists() else device.name

    def _recover(self, code: str) -> Path:
        given = re.sub(r"[\W_]", "", code).upper()
        for path in self.root.glob("*/visitor.json"):
            if _same(given, _recovery_code(path.parent).replace("-", "")):
                return path.parent
        raise SignInError("No agent here has that recovery code. Check it, or leave it empty.")

    def _id(self, token: str) -> str:
        return hmac.new(_bytes(self._password), _bytes(token), "sha256").hexdigest()[:32]


def _recovery_code(folder: Path) -> str:
    """The visitor's code, made when it is first needed."""
    if not (code := JsonStore(folder / "visitor.json").read().get("recovery_code")):
        letters = "".join(secrets.choice(CODE_ALPHABET) for _ in range(CODE_LENGTH))
        code = "-".join(re.findall("....", letters))
        JsonStore(folder / "visitor.json").write({"recovery_code": code})
    return str(code)


def _same(given: str, right: str) -> bool:
    return hmac.compare_digest(_bytes(given), _bytes(right))


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")
