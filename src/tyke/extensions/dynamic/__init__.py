"""Tools that the model writes in Python."""
