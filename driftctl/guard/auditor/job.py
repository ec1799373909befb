"""The detached process that audits a recorded run, so that no hook waits for the audit command."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

from driftctl.guard.auditor.command import AuditedCall, AuditInput, ask_auditor
from driftctl.guard.context import EventContext
from driftctl.guard.dispatch import fail_open
from driftctl.history.diff import PromptDiff
from driftctl.model.agent_events import Agent, Event, EventType
from driftctl.model.calls import RuleHit
from driftctl.storage import error_log, layout
from driftctl.storage.location import Location
from driftctl.system.errors import Busy, DriftError

_LOCK = "audit.lock"
_MAX_WAITING = 3
"""Audits run one at a time, and one is given up after waiting for this many timeouts."""


def _audit(location: Location, run: int, claims: Sequence[str]) -> None:
    """The store is closed while the command runs."""
    event = Event(EventType.AFTER_CALLS, Agent("", ""))
    if not (found := fail_open(location, event, lambda it: (it.settings, _read_input(it, run, claims)))):
        return
    settings, given = found
    try:
        with layout.locked(location.store, _MAX_WAITING * settings.guard_audit_timeout, _LOCK):
            hit = ask_auditor(settings, location.root, given)
    except Busy:
        error_log.log_error(location.root, DriftError("An audit was skipped, because earlier ones were still running."))
    except (DriftError, OSError) as error:
        error_log.log_error(location.root, error)
    else:
        if hit:
            fail_open(location, event, lambda context: _save_objection(context, run, hit))


def _read_input(context: EventContext, number: int, claims: Sequence[str]) -> AuditInput:
    journal = context.journal
    if not (prompt := next((journal.prompts.get(it.prompt) for it in journal.runs.by_number([number])), None)):
        raise DriftError("An audit was skipped, because its run has no recorded prompt.")
    calls = [AuditedCall(it.tool, it.summary, it.outcome) for it in journal.calls.of_prompt(prompt.number)]
    patch = b"".join(PromptDiff(context.project, str(prompt.number), ()).patches())
    return AuditInput(prompt.text, claims, calls, patch.decode(errors="replace"))


def _save_objection(context: EventContext, number: int, hit: RuleHit) -> None:
    """Store the finding. If the run still goes on, its next call counts it as a signal."""
    runs = context.journal.runs
    with context.journal.db.transaction():
        for run in runs.by_number([number]):
            context.session, context.files = run.session, runs.last_snapshot()
            context.report(run, [hit._replace(call=run.ended_calls)])
            if not run.ending:
                with context.rules(run) as rules:
                    rules.timed.add_signals([hit])
                run.state.is_check_due = True
                runs.save(run, run.active)


if __name__ == "__main__":
    root, store, *arguments = json.load(sys.stdin)
    _audit(Location(Path(root), Path(store), store_named=True), *arguments)
