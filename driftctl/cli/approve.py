"""The `approve` and `deny` commands."""

import click

from driftctl.cli.base import TEXT, Command
from driftctl.cli.invocation import Invocation
from driftctl.model.llm_messages import HoldOutcome
from driftctl.storage import approvals
from driftctl.storage.journal.journal import open_existing_journal
from driftctl.storage.project_names import project_name, tracked_projects
from driftctl.system.errors import DriftError
from driftctl.views.proxy import held_document, outcome_text, past_hold_text


@click.command(cls=Command, examples=["driftctl approve 3fa9c1"])
@click.argument("call_id", type=TEXT, metavar="ID")
def approve_command(app: Invocation, call_id: str) -> None:
    """Approve a call that the proxy is holding."""
    _answer(app, call_id, approvals.Answer.APPROVED)


@click.command(cls=Command, examples=["driftctl deny 3fa9c1"])
@click.argument("call_id", type=TEXT, metavar="ID")
def deny_command(app: Invocation, call_id: str) -> None:
    """Deny a call that the proxy is holding.

    The client gets status 429, and is told not to retry. If the call was held for a loop, later calls go through.
    """
    _answer(app, call_id, approvals.Answer.DENIED)


def _answer(app: Invocation, call_id: str, answer: approvals.Answer) -> None:
    """Answer in this project or, unless one was named, in whichever holds the call."""
    call_id, here = call_id.strip().lower(), app.location
    candidates = [here, *(() if app.repo or app.store else tracked_projects())]
    location = next((it for it in candidates if any(call.id == call_id for call in approvals.held_calls(it))), None)
    if not location:
        with open_existing_journal(here.store) as journal:
            for hold in journal.guard_findings.past_holds() if journal else ():
                if hold.id == call_id:
                    raise DriftError(f"No call {call_id!r} is held. {past_hold_text(hold)}")
    location = location or here
    call, name = approvals.answer(location, call_id, answer), "" if location is here else project_name(location.root)
    app.report_line(held_document(call, answer, location), outcome_text(call, HoldOutcome(answer), name))
