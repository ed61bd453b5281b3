"""The agent's background jobs, as the person sees and stops them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyke.agent.session import Session
from tyke.core.errors import UsageError

if TYPE_CHECKING:
    from tyke.tools.builtin.jobs import Job


def jobs_of(session: Session) -> list[Job]:
    if not session.resources.peek("jobs"):  # the footer asks at every frame
        return []
    from tyke.tools.builtin.jobs import list_jobs

    return list_jobs(session.resources)


def stop(session: Session, which: str) -> list[Job]:
    """Stop the job of that number, or `all`. With no number, the only one that runs."""
    from tyke.tools.builtin.jobs import stop_job

    running = [job.id for job in jobs_of(session) if job.running]
    if not which.isdecimal() and which != "all" and (which or len(running) > 1):
        raise UsageError("Write /jobs stop NUMBER, or /jobs stop all.")
    return [
        stop_job(session.resources, id) for id in ([int(which)] if which.isdecimal() else running)
    ]
