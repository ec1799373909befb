"""Runs of a brake in Python. It has a journal only if alerts or export want one, and only they read it."""

from contextlib import closing

from driftctl.model.agent_events import Agent, Ending
from driftctl.model.settings import Settings
from driftctl.workflows.location import Location
from driftctl.workflows.outbound import alert_urls, dispatching


def pass_on(
    location: Location,
    settings: Settings,
    agent: Agent,
    *,
    times: tuple[float, float],
    calls: int,
    tokens: int | None,
    ending: Ending,
    reason: str,
) -> None:
    """Once for each run, when it is stopped or ends. The brake's folder must exist."""
    if not settings.export_auto and not (ending is Ending.STOPPED and alert_urls(settings)):
        return
    from driftctl.journal.exporting import forget_runs
    from driftctl.workflows.outbound.journals import impatient_journal

    with dispatching(location), closing((journal := impatient_journal(location)).db), journal.db.transaction():
        run = journal.runs.start(agent, 0, 0, times[0])
        run.calls, run.tokens, run.ending, run.notes.stopped_because = calls, tokens, ending, reason
        journal.runs.save(run, times[1])
        forget_runs(journal.db, run.number - settings.export_backlog)
