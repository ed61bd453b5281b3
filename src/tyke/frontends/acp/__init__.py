"""Runs an agent inside an editor, over the Agent Client Protocol."""

from tyke.frontends.acp.stdio import serve

__all__ = ["serve"]
