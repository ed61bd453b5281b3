"""The lab under Pyodide, where `fetch` stands in for sockets and JSPI lets the loop wait on it.

web/src/worker.ts starts this, and passes the browser's functions as `bridge`.
"""

import asyncio
import base64
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pyodide.ffi import JsException, run_sync, to_js  # type: ignore[import-not-found]

from tyke.config.options import Options
from tyke.core.cancel import CancelToken
from tyke.core.errors import ModelError, ToolError, TykeError
from tyke.frontends.lab import folder, passphrase
from tyke.frontends.lab.deployment import Deployment
from tyke.frontends.lab.engine import Lab
from tyke.frontends.lab.extension import LOCAL_LAB
from tyke.models.address import shown
from tyke.models.http import Response, WebCall
from tyke.tools.http import hosts

ROOT = Path("/lab")  # the worker keeps all that is under it in the browser's storage


class BrowserCancelToken(CancelToken):
    """A token whose sleep lets the worker take the page's requests."""

    def sleep(self, seconds: float) -> None:
        woken = asyncio.get_event_loop().create_future()
        with self.hook(lambda: woken.set_result(None)):
            run_sync(asyncio.wait([woken], timeout=seconds))
        self.check()


class BrowserTransport:
    def __init__(self, bridge: Any) -> None:
        self._bridge = bridge

    @contextmanager
    def open(
        self,
        url: str,
        body: bytes | None,
        headers: Mapping[str, str],
        *,
        cancel: CancelToken,
        stall: float,
        web: WebCall | None = None,
    ) -> Iterator[Response]:
        def wait(promise: Any) -> Any:
            try:
                return run_sync(promise)
            except JsException as error:
                cancel.check()
                raise self._failure(url, error.message, web) from None

        def chunks() -> Iterator[bytes]:
            while chunk := wait(fetch.read()):
                yield chunk.to_bytes()

        if not web:
            # With a User-Agent of ours, some browsers would send a preflight, which Ollama refuses.
            headers = {name: value for name, value in headers.items() if name != "User-Agent"}
        elif hosts.host_of(url) == "hooks.slack.com":
            headers = {}  # it refuses the preflight that JSON's type would bring
        wanted = {"url": url, "headers": headers, "seconds": stall}
        if web:
            wanted |= {"method": web.method, "secret": web.secret}
        else:
            wanted |= {"method": "GET" if body is None else "POST", "secret": True}
        fetch = self._bridge.request(json.dumps(wanted), to_js(body))
        try:
            with cancel.hook(fetch.abort):
                yield Response(**json.loads(wait(fetch.head())), chunks=chunks())
        finally:
            fetch.abort()

    def _failure(self, url: str, cause: str, web: WebCall | None) -> TykeError:
        if web:  # a browser tells a page nothing of why: a refusal looks like an outage
            refusal = (
                f"The browser could not call {hosts.host_of(url)} ({cause}). Unless it is down, it "
                f"allows no calls from a web page (CORS), and needs the local lab. {LOCAL_LAB}"
            )
            web.warn(refusal)  # the model may not pass it on
            return ToolError(refusal)
        plain = " If it has no TLS, use http://." if url.startswith("https:") else ""
        return ModelError(
            f"Cannot reach {shown(url)} from this browser ({cause}).{plain}\n"
            "Check that it is running and lets this page call it. For Ollama, start it with "
            f"OLLAMA_ORIGINS={self._bridge.origin}",
            "outage",
        )


def start(bridge: Any, site_json: str) -> Callable[[str, str], str]:
    """Returns the function that takes the page's requests."""
    site = json.loads(site_json)
    chosen: dict[str, Any] = {
        key: tuple(v) if isinstance(v, list) else v for key, v in site["options"].items()
    }
    deployment = Deployment(
        "hosted",
        ROOT / "agent",
        ROOT / "private",
        Options(**chosen),
        folder.unpack(base64.b64decode(site["seed"])),
        # JSPI can suspend only what the event loop called.
        spawn=asyncio.get_event_loop().call_soon,
        token=BrowserCancelToken,
        transport=BrowserTransport(bridge),
    )
    lab, passed = Lab(deployment), ROOT / "private" / "passed"
    digest = site.get("gate")
    locked = bool(digest) and not (passed.exists() and passed.read_text() == digest)

    def subscribe() -> None:
        lab.listen(lambda event: bridge.emit(json.dumps(event)))

    def handle(name: str, args_json: str) -> str:
        nonlocal locked
        args = json.loads(args_json)
        if not locked:
            return json.dumps(lab.handle(name, args))
        if name != "unlock" or not passphrase.matches(args["password"], digest):
            return json.dumps({"error": "Wrong password."})
        locked = False
        passed.write_text(digest)
        subscribe()
        return "{}"

    bridge.emit('{"type": "locked"}') if locked else subscribe()
    return handle
