"""The guard's rules over saved transcripts and runs. It needs no project and writes nothing."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from driftctl.guard.hindsight import Hindsight
from driftctl.guard.tools import call_key
from driftctl.model.activity import Run, Said, Usage
from driftctl.model.alarms import Alarm
from driftctl.model.errors import DriftError
from driftctl.model.finding import Severity
from driftctl.model.progress import Observer
from driftctl.model.settings import Settings
from driftctl.text.redaction import redact
from driftctl.transcripts.entries import once_each
from driftctl.transcripts.pricing import Prices
from driftctl.transcripts.reading import read_runs

_REQUEST_SPAN = 4000


@dataclass(frozen=True)
class AuditedRun:
    file: Path
    name: str
    request: str | None
    """Redacted."""
    success: bool | None
    calls: int
    tokens: int | None
    cost_usd: float | None
    alarms: Sequence[Alarm]


@dataclass(frozen=True)
class Audit:
    runs: Sequence[AuditedRun]
    copies: int
    """Runs that were left out, because a fork or a later copy of the transcript holds them too."""
    unread: Sequence[tuple[Path, str]]
    """Each file that could not be read, and why."""

    @property
    def alarms(self) -> list[Alarm]:
        return [alarm for run in self.runs for alarm in run.alarms]

    def reaches(self, level: Severity) -> bool:
        return any(alarm.severity.rank >= level.rank for alarm in self.alarms)

    @property
    def tokens(self) -> int | None:
        known = [run.tokens for run in self.runs if run.tokens is not None]
        return sum(known) if known else None

    @property
    def cost_usd(self) -> float | None:
        """Of the runs whose cost is known."""
        known = [run.cost_usd for run in self.runs if run.cost_usd is not None]
        return sum(known) if known else None


class _Reviewed(NamedTuple):
    """A run without its events, which may be far larger than memory when there are many files."""

    result: AuditedRun
    client: str | None
    task: str | None
    usage: Sequence[Usage]
    events: tuple[int, ...]
    """A hash of each."""


def audit(files: Sequence[Path], settings: Settings, observer: Observer) -> Audit:
    """A file that cannot be read does not keep the others from being judged."""
    reviewed: list[_Reviewed] = []
    unread = []
    files = list(dict.fromkeys(files))
    for done, file in enumerate(files):
        observer.progress("Reading transcripts", done, len(files))
        hindsight = Hindsight(settings)
        try:
            runs = [_review(file, run, hindsight) for run in read_runs(file, settings.limits_transcript_line)]
        except DriftError as error:
            unread.append((file, str(error)))
            continue
        if not runs:
            observer.warn(f"{file} holds no runs.")
        reviewed += runs
    originals = _without_copies(reviewed)
    return Audit(_priced(originals, reviewed, Prices(settings.prices_models)), len(reviewed) - len(originals), unread)


def _review(file: Path, run: Run, hindsight: Hindsight) -> _Reviewed:
    request = redact(run.request[:_REQUEST_SPAN]) if run.request else None
    alarms = list(hindsight.alarms(run))
    result = AuditedRun(file, run.name, request, run.success, len(run.calls), run.tokens, None, alarms)
    events = tuple(hash(it if isinstance(it, Said) else (it.id, call_key(it.tool, it.input))) for it in run.events)
    return _Reviewed(result, run.client, run.task, run.usage, events)


def _without_copies(runs: Sequence[_Reviewed]) -> list[_Reviewed]:
    """A copy answers the same prompt of a client, and has the same events, or the first of them."""
    kept: dict[int, _Reviewed] = {}
    by_prompt: dict[tuple[str, str], list[_Reviewed]] = defaultdict(list)
    for place, run in sorted(enumerate(runs), key=lambda it: -len(it[1].events)):
        rivals = by_prompt[run.client, run.task] if run.client and run.task else []
        if not any(it.events[: len(run.events)] == run.events and _may_be_copy(run, it) for it in rivals):
            rivals.append(run)
            kept[place] = run
    return [kept[place] for place in sorted(kept)]


def _may_be_copy(run: _Reviewed, original: _Reviewed) -> bool:
    """Two subagents of one prompt can do the very same, but then each has replies of its own."""
    return {it.id for it in run.usage} <= {it.id for it in original.usage}


def _priced(runs: Sequence[_Reviewed], copies_too: Sequence[_Reviewed], prices: Prices) -> list[AuditedRun]:
    """Each reply is charged to the first run that has it, so that the runs add up to the total."""
    reports: dict[str | None, list[Usage]] = defaultdict(list)
    for run in copies_too:
        reports[run.client] += run.usage
    unpaid = {(client, it.id): it for client, usage in reports.items() for it in once_each(usage)}
    priced = []
    for run in runs:
        if not run.usage:
            priced.append(run.result)
            continue
        own = [usage for it in run.usage if (usage := unpaid.pop((run.client, it.id), None))]
        cost = prices.total(own) if own else None
        priced.append(replace(run.result, tokens=sum(it.tokens for it in own), cost_usd=cost))
    return priced
