"""Advice for the command line is reworded for the page, and other text passes untouched."""

from pathlib import Path

import pytest

from tyke.config.options import Options
from tyke.frontends.lab.advice import FOR_TOOLS, for_the_page
from tyke.frontends.lab.deployment import Deployment

LOCAL, WORKSHOP = (Deployment(k, Path("/a"), Path("/p"), Options()) for k in ("local", "workshop"))
PRIVATE = "The user can allow it by starting tyke with --allow-host 10.0.0.1."


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("No such model.\nChoose another with -m.", "No such model.\nChoose another in Settings."),
        ("Set X_API_KEY, in the environment or .env.", "Set X_API_KEY in Settings."),
        ("It failed.\nTry --tool-mode auto, or --tools none.", "It failed.\nChoose another model"),
        ("Stopped. Allow more with --max-turns.", "Stopped. Send another message to go on."),
        (PRIVATE, "The user can add 10.0.0.1 in Settings, under Addresses"),
        ("/a/AGENT.md, line 2", "AGENT.md, line 2"),
    ],
)
def test_advice_names_the_pages_controls(said, shown):
    assert for_the_page(said, LOCAL).startswith(shown)


def test_a_visitor_is_sent_to_the_host_for_what_only_the_host_can_set():
    assert (
        for_the_page(PRIVATE, WORKSHOP) == "The user can ask the workshop's host to allow 10.0.0.1."
    )


def test_a_commands_own_output_is_untouched():
    output = "error: give a message with -m. Allow more with --depth."
    assert for_the_page(output, LOCAL, FOR_TOOLS) == output
