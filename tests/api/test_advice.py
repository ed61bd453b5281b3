"""A RunError names the argument that would mend it, and no flag."""

import pytest

from tyke import Agent, RunError
from tyke.testing import ScriptedModel, call


def test_a_limit_names_its_argument(tmp_path):
    model = ScriptedModel(call("calc", expression="1+1"), "Two.")
    with pytest.raises(RunError, match=r"Allow more with `max_turns=`\.$"):
        Agent(model=model, tools=["calc"], max_turns=1, cwd=tmp_path).run("Add.")
