"""The agent's background jobs, as the person sees and stops them."""

from tyke.agent.session import Session
from tyke.core.errors import UsageError
from tyke.tools.builtin.jobs import BackgroundJob, list_jobs, stop_job


def jobs_of(session: Session) -> list[BackgroundJob]:
    if not session.resources.peek("jobs"):  # the footer asks at every frame
        return []
    return list_jobs(session.resources)


def stop(session: Session, which: str) -> list[BackgroundJob]:
    """Stop the job of that number, or `all`. With no number, the only one that runs."""
    running = [job.id for job in jobs_of(session) if job.running]
    if not which.isdecimal() and which != "all" and (which or len(running) > 1):
        raise UsageError("Write /jobs stop NUMBER, or /jobs stop all.")
    return [
        stop_job(session.resources, id) for id in ([int(which)] if which.isdecimal() else running)
    ]
