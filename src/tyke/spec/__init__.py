"""Reads an agent from its file or folder, and finds it by name."""
