"""Starts no MCP server: their client needs compiled libraries."""

from tyke.tools.extension import Extension


class McpServers(Extension):
    def __init__(self, *setup: object) -> None:
        pass

    def declared(self, *context: object) -> list[object]:
        return []
