"""The connections to MCP servers that an agent's conversations share."""

import logging
import threading
import weakref
from collections.abc import Iterable

from mcp import types

from tyke.core.cancel import CancelToken
from tyke.core.errors import ToolError
from tyke.extensions.mcp.link import Link, McpServer
from tyke.extensions.mcp.oauth import Learn


class Pool:
    """The links of a session. They close when it is dropped, or Python exits."""

    def __init__(self, learn: Learn) -> None:
        self._learn = learn
        self._links: list[Link] = []
        self._lock = threading.Lock()
        self.close = weakref.finalize(self, _close, self._links)
        # With no handler at all, Python prints a traceback for each stray line of a server.
        if not (logger := logging.getLogger("mcp")).handlers:
            logger.addHandler(logging.NullHandler())

    def link(self, server: McpServer, *, retry: bool = True) -> Link:
        """Starts a server that is new, changed or dead; with `retry`, also if it never worked."""
        with self._lock:
            for link in self._links:
                if link.server.name == server.name:
                    if link.server == server and not (link.failure and (retry or link.worked)):
                        return link
                    _close([link])
                    self._links.remove(link)
            self._links.append(Link(server, self._learn))
            return self._links[-1]

    def tools(self, link: Link, cancel: CancelToken) -> list[types.Tool]:
        """A server that has died since the last turn is started again."""
        try:
            return link.tools(cancel)
        except ToolError:
            if not link.worked:
                raise
        return self.link(link.server).tools(cancel)


def _close(links: Iterable[Link]) -> None:
    for link in links:
        link.stop()
    for link in links:
        link.join()
