"""Serves agents as models, over OpenAI's Chat Completions."""

from tyke.frontends.serve.server import Server

__all__ = ["Server"]
