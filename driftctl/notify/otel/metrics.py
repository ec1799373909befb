"""The exported counters. Their totals are saved as last sent, so that pruning never makes one decrease."""

import json
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from driftctl.model.findings import Finding
from driftctl.notify.otel.spans import safe_name
from driftctl.storage.journal import notify_queries
from driftctl.storage.journal.journal import Journal

CALLS, TOKENS, COST, FINDINGS, STOPS = (f"driftctl.{it}" for it in ("calls", "tokens", "cost", "findings", "stops"))
UNITS_AND_DESCRIPTIONS = {
    CALLS: ("{call}", "Tool calls"),
    TOKENS: ("{token}", "Tokens spent, of all kinds"),
    COST: ("USD", "Money spent, where the price is known"),
    FINDINGS: ("{finding}", "Findings raised"),
    STOPS: ("{run}", "Runs that the guard stopped"),
}
_STATE_KEY = "export_counters"
_RECENT_STEPS = 20
"""This many of the latest steps may still get new findings, so their counted findings are tracked by id."""


class Point(NamedTuple):
    name: str
    attributes: Mapping[str, str]
    value: float


class CounterState(NamedTuple):
    started: float
    time: float
    totals: Mapping[str, float] = {}
    """Keyed by series, which is the counter's name and attributes as JSON."""
    call: int = 0
    guard_finding: int = 0
    step: int = 0
    """Findings on earlier steps are all counted."""
    findings: Sequence[str] = ()
    """The ids of the findings that are counted from `step` on."""

    def points(self, since: "CounterState | None" = None) -> list[Point]:
        if not since:
            return [Point._make((*json.loads(series), total)) for series, total in self.totals.items()]
        deltas = {series: round(total - since.totals.get(series, 0), 9) for series, total in self.totals.items()}
        return self._replace(totals={series: delta for series, delta in deltas.items() if delta}).points()


def last_sent(journal: Journal) -> CounterState:
    if saved := journal.db.get(_STATE_KEY):
        return CounterState(**saved)
    started = min(notify_queries.first_session_time(journal.db) or time.time(), time.time())
    return CounterState(started, started)


def save_sent(journal: Journal, state: CounterState) -> None:
    journal.db.put(_STATE_KEY, state._asdict())


def current_state(
    journal: Journal, last: CounterState, step_findings: Iterable[Finding], analyzed: int
) -> CounterState:
    """Add what is new since `last`. `step_findings` are the findings from `last.step` on, except the guard's."""
    db, totals = journal.db, defaultdict[str, float](int, last.totals)
    calls = notify_queries.call_counts(db, last.call)
    guard_findings = notify_queries.finding_counts(db, last.guard_finding)
    for client, tool, failed, count, _ in calls:
        attributes = {"gen_ai.tool.name": safe_name(tool), "driftctl.outcome": "error" if failed else "ok"}
        totals[_series(CALLS, attributes | ({"driftctl.client": safe_name(client)} if client else {}))] += count
    found, counted = list(step_findings), set(last.findings)
    new_findings = [(it.kind, it.severity, 1, 0) for it in found if it.id not in counted]
    for kind, severity, count, _ in (*guard_findings, *new_findings):
        totals[_series(FINDINGS, {"driftctl.finding.kind": kind, "driftctl.finding.severity": severity})] += count
    spend = journal.spend.total()
    unpruned = {_series(TOKENS, {}): spend.tokens, _series(COST, {}): spend.priced_usd}
    for client, count in notify_queries.stop_counts(db).items():
        unpruned[_series(STOPS, {"driftctl.client": safe_name(client)})] = count
    totals.update((series, max(total, totals[series])) for series, total in unpruned.items() if total is not None)
    step = max(last.step, analyzed - _RECENT_STEPS)
    # Keep the ids that are missing now: a finding disappears while the index is rebuilt or its rule is off.
    recent = {it.id for it in found if it.step >= step} | (counted - {it.id for it in found})
    return CounterState(
        last.started,
        time.time(),
        dict(totals),
        max((it[-1] for it in calls), default=last.call),
        max((it[-1] for it in guard_findings), default=last.guard_finding),
        step,
        sorted(recent),
    )


def _series(name: str, attributes: Mapping[str, str]) -> str:
    return json.dumps([name, attributes], sort_keys=True)
