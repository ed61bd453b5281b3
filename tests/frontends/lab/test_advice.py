"""Advice names the controls of the front end that shows it, and other text passes untouched."""

from pathlib import Path
from typing import get_args

import pytest

from tyke.config.options import Options
from tyke.core.errors import ModelError, Setting, ToolError, prefixed
from tyke.frontends.lab.deployment import Deployment
from tyke.models.providers.api_errors import ADVICE
from tyke.tools.base import NetworkPolicy
from tyke.tools.http import hosts

LOCAL, WORKSHOP = (Deployment(k, Path("/a"), Path("/p"), Options()) for k in ("local", "workshop"))


def test_the_lab_words_every_setting():
    assert set(LOCAL.wordings) == set(WORKSHOP.wordings) == set(get_args(Setting))


@pytest.mark.parametrize("kind", ADVICE)
def test_a_servers_words_are_kept_and_only_the_advice_changes(kind):
    cause = "It said: commit {this} with -m.\n"
    shown = LOCAL.for_the_page(ModelError(prefixed(cause, ADVICE[kind])))
    assert shown.startswith(cause) and shown.endswith("in Settings.")
    assert " -" not in shown.removeprefix(cause)


def test_a_visitor_is_sent_to_the_host_for_what_only_the_host_can_set():
    with pytest.raises(ToolError) as caught:
        hosts.vet(NetworkPolicy(), "http://10.0.0.1/", "10.0.0.1")
    error = caught.value
    assert str(error).endswith("The user can allow it by starting tyke with --allow-host 10.0.0.1.")
    assert "The user can add 10.0.0.1 in Settings, under Addresses" in LOCAL.for_the_page(error)
    assert WORKSHOP.for_the_page(error).endswith("can ask the workshop's host to allow 10.0.0.1.")


def test_files_are_named_as_the_page_lists_them():
    assert LOCAL.for_the_page("/a/AGENT.md, line 2") == "AGENT.md, line 2"
