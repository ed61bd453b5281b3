"""The settings, and the options that a front end gives."""
