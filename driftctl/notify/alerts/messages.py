"""The text of alerts. It is built only at sending, so nothing that was dismissed or purged meanwhile is sent."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from driftctl.config.settings import Settings
from driftctl.model.findings import FindingState
from driftctl.notify.alerts.outbox import QueuedAlert, Topic
from driftctl.storage.approvals import held_calls
from driftctl.storage.journal import notify_queries
from driftctl.storage.journal.journal import Journal
from driftctl.storage.location import Location
from driftctl.storage.project_names import project_name
from driftctl.text.decoding import printable, well_formed
from driftctl.text.phrases import counted, prompt_name, shortened
from driftctl.text.redaction import redact, secret_values

_MAX_LISTED = 3
_MAX_LINE = 500
_SEE_MORE = "To see more, run in the project: driftctl drift"
_MARKUP_START = re.compile(r"[@!](?=\w)|:(?=//)|<(?=[^\s=<])|\](?=[(\[:])")
"""Text that starts a mention, a tag or a link in some service. A zero-width space after it disables that."""


class Message(NamedTuple):
    title: str
    body: str
    is_failure: bool = False


def sample_message(location: Location) -> Message:
    return _message(location, "test alert", ["Alerts about loops, stops and costly findings will arrive here."])


def build(location: Location, settings: Settings, journal: Journal, alert: QueuedAlert) -> Message | None:
    """Return an alert's message, or None if there is no longer anything to report."""
    match Topic(alert.topic):
        case Topic.FINDING:
            return _finding_message(location, journal, alert.id)
        case Topic.STOP:
            return _stop_message(location, journal, int(alert.id))
        case Topic.STEP:
            return _step_message(location, settings, journal, int(alert.id))


def _finding_message(location: Location, journal: Journal, finding_id: str) -> Message | None:
    if not (finding := notify_queries.finding_by_id(journal.db, finding_id)) or finding_id in journal.dismissed():
        return None
    step, cost = finding.step and f"step {finding.step}", finding.usd and f"${finding.usd:,.2f} spent"
    details = _join_details(finding.client, step, cost, f"finding {finding_id}")
    held = [
        f"A call is held. Answer with: driftctl approve {it.id}, or driftctl deny {it.id}"
        for it in held_calls(location)
        if it.finding == finding_id
    ]
    lines = [finding.message, *_prompt_lines(journal, finding.prompt), details, *(held or [_SEE_MORE])]
    return _message(location, finding.kind, lines)


def _stop_message(location: Location, journal: Journal, number: int) -> Message | None:
    if not (runs := journal.runs.by_number([number])):
        return None
    run, warning = runs[0], notify_queries.last_warning(journal.db, number)
    who = f"The subagent {run.agent.subagent_type}".strip() if run.agent.subagent else "The run"
    reason = f"{warning.kind}: {warning.message}" if warning else run.state.stopped_because
    lines = [f"{who} was stopped after {counted(run.ended_calls, 'call')}.", *([reason] if reason else [])]
    lines += _prompt_lines(journal, run.prompt)
    details = (run.agent.client, run.session and f"session {run.session}", run.tokens and counted(run.tokens, "token"))
    lines += [_join_details(*details), *([_SEE_MORE] if location.has_store else [])]
    return _message(location, "run stopped", lines)._replace(is_failure=True)


def _step_message(location: Location, settings: Settings, journal: Journal, step: int) -> Message | None:
    # Only this kind of alert needs pygit2 and the parsers.
    from driftctl.drift.analyzer import catch_up
    from driftctl.drift.findings import findings_since, with_cost_and_state
    from driftctl.project.open import open_project

    if not location.has_store:
        return None
    with open_project(location, settings=settings) as project:
        catch_up(project)
        findings = [it for it in findings_since(project, step) if it.step == step and not it.kind.is_from_guard]
        findings = with_cost_and_state(project, findings)
    if not (found := [it for it in findings if it.state is FindingState.OPEN and it.cost_usd is not None]):
        return None
    lines = [f"{it.kind}: {it.message}" for it in found[:_MAX_LISTED]]
    lines += [f"and {len(found) - _MAX_LISTED:,} more"] if len(found) > _MAX_LISTED else []
    lines += _prompt_lines(journal, found[0].prompt)
    return _message(location, found[0].kind, [*lines, f"Step {step} cost ${found[0].cost_usd:,.2f}.", _SEE_MORE])


def _prompt_lines(journal: Journal, number: int | None) -> list[str]:
    if not (prompt := journal.prompts.get(number)):
        return []
    text = redact(prompt.text, secret_values(os.environ))  # A secret that is cut short would no longer match.
    return [f"For {prompt_name(prompt.number, text)}"]


def _join_details(*details: object) -> str:
    return ", ".join(str(it) for it in details if it)


def _message(location: Location, headline: str, lines: Sequence[str]) -> Message:
    secrets = secret_values(os.environ)

    def sanitize(text: str) -> str:
        line = shortened(printable(" ".join(redact(well_formed(text), secrets).split())), _MAX_LINE)
        return _MARKUP_START.sub("\\g<0>\u200b", line)

    return Message(sanitize(f"driftctl: {headline} in {project_name(location.root)}"), "\n".join(map(sanitize, lines)))
