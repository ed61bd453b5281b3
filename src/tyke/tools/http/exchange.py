"""The form of one HTTP exchange, which the web tools ask for and a transport carries out."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import NamedTuple

from tyke.core.cancel import CancelToken
from tyke.safety.plan import TIMEOUT


@dataclass(frozen=True)
class HttpRequest:
    url: str
    method: str = "GET"
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = None
    seconds: float = TIMEOUT  # for the whole exchange
    secret: bool = False  # it holds one, so no redirect may take it to another server


class HttpResponse(NamedTuple):
    url: str
    status: int
    headers: Mapping[str, str]  # names in lower case; each Set-Cookie on a line of its own
    chunks: Iterable[bytes]  # decompressed


# One exchange, following no redirect; it fails with a ToolError. The callable must be given each
# address before it is connected to, where the transport knows it.
Http = Callable[
    [HttpRequest, Callable[[str], None], CancelToken], AbstractContextManager[HttpResponse]
]
