"""The features that come as extensions. The loop and the session know none of them."""

from collections.abc import Callable

from tyke.core.events import Ask, Emit, RunEnd
from tyke.spec.agent_file import AgentSpec

# Runs another agent on a task, within the rights and limits of the run that is going on.
Delegate = Callable[[AgentSpec, str, Emit, Ask | None], RunEnd]
