"""Counters. Their totals are kept as they were last sent, so that pruning never makes one fall."""

import json
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from driftctl.model.findings import Finding
from driftctl.notify.otel.spans import label
from driftctl.storage.journal import notify_queries
from driftctl.storage.journal.journal import Journal

CALLS, TOKENS, COST, FINDINGS, STOPS = (f"driftctl.{it}" for it in ("calls", "tokens", "cost", "findings", "stops"))
MEANINGS = {
    CALLS: ("{call}", "Tool calls"),
    TOKENS: ("{token}", "Tokens spent, of all kinds"),
    COST: ("USD", "Money spent, where the price is known"),
    FINDINGS: ("{finding}", "Findings raised"),
    STOPS: ("{run}", "Runs that the guard stopped"),
}
_KEY = "export_counters"
_STILL_OPEN = 20
"""Steps. The latest may yet be given findings, so theirs are told apart by id."""


class Point(NamedTuple):
    name: str
    attributes: Mapping[str, str]
    value: float


class CounterState(NamedTuple):
    started: float
    time: float
    totals: Mapping[str, float] = {}
    """By series: its name and attributes, as JSON."""
    call: int = 0
    guard_finding: int = 0
    step: int = 0
    """Findings on earlier steps are all counted."""
    findings: Sequence[str] = ()
    """Those counted from that step on."""

    def points(self, since: "CounterState | None" = None) -> list[Point]:
        if not since:
            return [Point._make((*json.loads(series), total)) for series, total in self.totals.items()]
        gains = {series: round(total - since.totals.get(series, 0), 9) for series, total in self.totals.items()}
        return self._replace(totals={series: gain for series, gain in gains.items() if gain}).points()


def last_sent(journal: Journal) -> CounterState:
    if saved := journal.db.get(_KEY):
        return CounterState(**saved)
    started = min(notify_queries.first_time(journal.db) or time.time(), time.time())
    return CounterState(started, started)


def note_sent(journal: Journal, tally: CounterState) -> None:
    journal.db.put(_KEY, tally._asdict())


def brought_up_to_date(
    journal: Journal, last: CounterState, of_steps: Iterable[Finding], analyzed: int
) -> CounterState:
    """`of_steps` are the findings on the steps from `last.step` on, but for the guard's."""
    db, totals = journal.db, defaultdict[str, float](int, last.totals)
    calls, guards = notify_queries.call_counts(db, last.call), notify_queries.finding_counts(db, last.guard_finding)
    for client, tool, failed, count, _ in calls:
        attributes = {"gen_ai.tool.name": label(tool), "driftctl.outcome": "error" if failed else "ok"}
        totals[_series(CALLS, attributes | ({"driftctl.client": label(client)} if client else {}))] += count
    found, counted = list(of_steps), set(last.findings)
    for kind, severity, count, _ in (*guards, *((it.kind, it.severity, 1, 0) for it in found if it.id not in counted)):
        totals[_series(FINDINGS, {"driftctl.finding.kind": kind, "driftctl.finding.severity": severity})] += count
    spend = journal.total_spend()
    unpruned = {_series(TOKENS, {}): spend.tokens, _series(COST, {}): spend.usd}
    for client, count in notify_queries.stop_counts(db).items():
        unpruned[_series(STOPS, {"driftctl.client": label(client)})] = count
    totals.update((series, max(total, totals[series])) for series, total in unpruned.items() if total is not None)
    step = max(last.step, analyzed - _STILL_OPEN)
    # A finding is out of sight for a while if the index is being rebuilt, or its rule is switched off.
    recent = {it.id for it in found if it.step >= step} | (counted - {it.id for it in found})
    return CounterState(
        last.started,
        time.time(),
        dict(totals),
        max((it[-1] for it in calls), default=last.call),
        max((it[-1] for it in guards), default=last.guard_finding),
        step,
        sorted(recent),
    )


def _series(name: str, attributes: Mapping[str, str]) -> str:
    return json.dumps([name, attributes], sort_keys=True)
