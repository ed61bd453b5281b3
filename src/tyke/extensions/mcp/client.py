"""The MCP client. Importing it loads the SDK, which takes about a second."""

from tyke.extensions.mcp.link import Link, McpServer
from tyke.extensions.mcp.offer import offer
from tyke.extensions.mcp.pool import Pool

__all__ = ["Link", "McpServer", "Pool", "offer"]
