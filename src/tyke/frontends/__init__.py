"""The ways in which people and programs reach an agent. None holds agent or permission logic."""
