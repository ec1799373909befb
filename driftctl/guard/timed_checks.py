"""Judging the claims of a run that hooks or the proxy report, at its stop and every few minutes before that."""

import json
import os
from collections.abc import Sequence

from driftctl.guard import messages
from driftctl.guard.context import EventContext
from driftctl.guard.rules.run_rules import RunRules
from driftctl.model.agent_events import ALLOW, Action, Ending, Verdict
from driftctl.model.calls import Message, RuleHit
from driftctl.model.findings import Kind, Severity
from driftctl.model.llm_messages import PROXY
from driftctl.model.runs import RunRow
from driftctl.model.steps import BASELINE
from driftctl.storage import error_log
from driftctl.storage.guard_state import Mode
from driftctl.storage.location import Location
from driftctl.system import git

_MAX_FOLDERS = 20_000


def after_call(context: EventContext) -> Verdict:
    """Run the checks that are due. The agent's new messages must have been read."""
    has_changed = _has_changed_files(context)
    with context.run() as run, context.rules(run) as rules:
        hits = _judge_claims(context, run, rules, "", has_changed) if rules.timed.are_claims_due else []
        hits += rules.timed.check(can_ask=context.agent.client != PROXY)
        context.report(run, [it._replace(call=run.ended_calls) for it in hits])
        run.state.is_check_due = False
        if _escalation(hits, Severity.WARNING) and context.mode is not Mode.RECORD:
            run.state.hints.append(_request_to_verify(rules, "Before you go on"))
        return _end_if_due(context, run, hits)


def at_stop(context: EventContext, run: RunRow) -> Verdict:
    """Judge the run with its last message. In enforce mode, return the objection or the end of the run."""
    with context.rules(run) as rules:
        rules.timed.advance(context.now)
        text = context.without_secrets(context.event.text)
        hits = _judge_claims(context, run, rules, text, _has_changed_files(context))
        hits += rules.timed.check(can_ask=context.agent.client != PROXY)
        rules.timed.wait_from(context.now)
    context.report(run, hits)
    if (verdict := _end_if_due(context, run, hits)) is not ALLOW:
        return verdict
    signals = rules.timed.state.signals
    is_in_doubt = len(signals) > 1 or Kind.UNBACKED_CLAIMS in signals or Kind.PHANTOM_REFERENCE in signals
    if context.mode is not Mode.ENFORCE or not is_in_doubt:
        return ALLOW
    return Verdict(Action.BLOCK, _request_to_verify(rules, "Before you stop"))


def _judge_claims(context: EventContext, run: RunRow, rules: RunRules, text: str, has_changed: bool) -> list[RuleHit]:
    message, state = Message(text, time=context.now), rules.timed.state
    hits = rules.on_message(message, lambda name: _exists(context, name), files_changed=has_changed)
    state.judged_time = context.now
    if state.has_unaudited_claims and context.settings.guard_audit_command:
        state.has_unaudited_claims = False
        context.callback(_start_auditor, context.location, run.number, state.claims)
    return hits


def _start_auditor(location: Location, run: int, claims: Sequence[str]) -> None:
    """The claims are passed along, because the next prompt drops the run's state."""
    import tempfile

    from driftctl.system.spawn import spawn_self

    try:
        with tempfile.TemporaryFile() as stdin:
            stdin.write(json.dumps([str(location.root), str(location.store), run, claims]).encode())
            stdin.seek(0)
            spawn_self(module="driftctl.guard.auditor.job", detached=True, stdin=stdin.fileno())
    except OSError as error:
        error_log.log_error(location.root, error)


def _escalation(hits: Sequence[RuleHit], severity: Severity) -> RuleHit | None:
    return next((it for it in hits if it.kind is Kind.CLAIMS_UNRELIABLE and it.severity is severity), None)


def _request_to_verify(rules: RunRules, when: str) -> str:
    claims = rules.messages.state.claims or list(filter(None, [rules.timed.state.quote]))
    return messages.verify_claims(list(rules.timed.state.signals.values()), claims, when)


def _end_if_due(context: EventContext, run: RunRow, hits: Sequence[RuleHit]) -> Verdict:
    if context.mode is not Mode.ENFORCE or not (hit := _escalation(hits, Severity.ERROR)):
        return ALLOW
    reason = messages.with_prefix(f"The run is stopped: {hit.message}.")
    run.ending, run.state.stopped_because, run.state.refuses_calls = Ending.STOPPED, reason, True
    return Verdict(Action.STOP, reason)


def _has_changed_files(context: EventContext) -> bool:
    return (context.project.index.steps.session_span(context.session)[1] or 0) > BASELINE


def _exists(context: EventContext, name: str) -> bool:
    """Whether the name is a branch, or a path or the end of one, now or at any step. If in doubt, it exists."""
    root = context.location.root
    tail = name.removeprefix(f"{root}/").removeprefix("./").rstrip("/")
    if any(os.path.lexists(os.path.join(it, os.path.expanduser(name))) for it in (root, context.event.folder)):
        return True
    if context.project.index.steps.ever_had_path(tail):
        return True
    branches = git.output_or_none(root, "for-each-ref", "--format=%(refname)") or ""
    if any(ref.endswith(f"/{tail}") for ref in branches.split()):
        return True
    for searched, (folder, folders, _) in enumerate(os.walk(root)):  # For ignored files.
        if searched > _MAX_FOLDERS or os.path.lexists(os.path.join(folder, tail)):
            return True
        folders[:] = [it for it in folders if it != ".git"]
    return False
