"""What an alert says. It is worded only when it is sent, so what has been dismissed or purged meanwhile stays here."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from driftctl.config.settings import Settings
from driftctl.model.findings import FindingState
from driftctl.storage.approvals import held_calls
from driftctl.storage.journal import notify_queries
from driftctl.storage.journal.journal import Journal
from driftctl.storage.journal.notify_queries import Subject, Topic
from driftctl.storage.location import Location
from driftctl.text.decoding import printable, well_formed
from driftctl.text.phrases import counted, shortened
from driftctl.text.redaction import redact, secret_values

_LISTED = 3
_LONGEST_LINE = 500
_LOOK = "To see more, run in the project: driftctl drift"
_ACTIVE = re.compile(r"[@!](?=\w)|:(?=//)|<(?=[^\s=<])|\](?=[(\[:])")
"""What starts a mention, a tag or a link in some service. A space of no width after it breaks that."""


class Message(NamedTuple):
    title: str
    body: str
    is_grave: bool = False


def trial(location: Location) -> Message:
    return _message(location, "test alert", ["Alerts about loops, stops and costly findings will arrive here."])


def about(location: Location, settings: Settings, journal: Journal, subject: Subject) -> Message | None:
    """None if there is nothing to say."""
    match subject.topic:
        case Topic.FINDING:
            return _about_finding(location, journal, subject.id)
        case Topic.STOP:
            return _about_stop(location, journal, int(subject.id))
        case Topic.STEP:
            return _about_step(location, settings, int(subject.id))


def _about_finding(location: Location, journal: Journal, finding: str) -> Message | None:
    if not (note := notify_queries.note(journal.db, finding)) or finding in journal.dismissed():
        return None
    facts = (
        note.client,
        note.step and f"step {note.step}",
        note.usd and f"${note.usd:,.2f} spent",
        f"finding {finding}",
    )
    held = [
        f"A call is held. Answer with: driftctl approve {it.id}, or driftctl deny {it.id}"
        for it in held_calls(location)
        if it.finding == finding
    ]
    return _message(location, note.kind, [note.message, _listed(facts), *(held or [_LOOK])])


def _about_stop(location: Location, journal: Journal, number: int) -> Message | None:
    if not (found := notify_queries.runs(journal.db, [number])):
        return None
    run, why = found[0], notify_queries.last_warning(journal.db, number)
    who = f"The subagent {run.agent.subagent_type}".strip() if run.agent.subagent else "The run"
    reason = f"{why.kind}: {why.message}" if why else notify_queries.stop_reason(journal.db, number)
    lines = [f"{who} was stopped after {counted(run.calls, 'call')}.", *([reason] if reason else [])]
    facts = (run.agent.client, run.session and f"session {run.session}", run.tokens and counted(run.tokens, "token"))
    lines += [_listed(facts), *([_LOOK] if location.has_store else [])]
    return _message(location, "run stopped", lines)._replace(is_grave=True)


def _about_step(location: Location, settings: Settings, step: int) -> Message | None:
    from driftctl.drift.analyzer import Analysis
    from driftctl.drift.findings import findings_since, with_cost_and_state
    from driftctl.project.open import open_project

    if not location.has_store:
        return None
    with open_project(location, settings=settings) as project:
        Analysis(project, float("inf")).run()
        own = [it for it in findings_since(project, step) if it.step == step and not it.kind.is_the_guards]
        found = [
            it for it in with_cost_and_state(project, own) if it.state is FindingState.OPEN and it.cost_usd is not None
        ]
    if not found:
        return None
    lines = [f"{it.kind}: {it.message}" for it in found[:_LISTED]]
    lines += [f"and {len(found) - _LISTED:,} more"] if len(found) > _LISTED else []
    return _message(location, found[0].kind, [*lines, f"Step {step} cost ${found[0].cost_usd:,.2f}.", _LOOK])


def _listed(facts: Sequence[object]) -> str:
    return ", ".join(str(it) for it in facts if it)


def _message(location: Location, what: str, lines: Sequence[str]) -> Message:
    secrets = secret_values(os.environ)

    def plain(text: str) -> str:
        line = shortened(printable(" ".join(redact(well_formed(text), secrets).split())), _LONGEST_LINE)
        return _ACTIVE.sub("\\g<0>\u200b", line)

    return Message(plain(f"driftctl: {what} in {location.root.name}"), "\n".join(map(plain, lines)))
