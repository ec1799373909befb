"""Every rule, applied to runs that are over. There are no snapshots, so all that is known is in the calls.

The guard's rules over saved transcripts and runs. It needs no project and writes nothing.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from driftctl.config.settings import Settings
from driftctl.guard.rules import unverified_done
from driftctl.guard.rules.call_rules import CallRules
from driftctl.guard.rules.message_rules import MessageRules
from driftctl.model.calls import Check, Message, Outcome, RuleHit, Run, ToolUse, Usage
from driftctl.model.findings import Kind, Severity
from driftctl.system.errors import DriftError
from driftctl.system.paths import basename
from driftctl.system.reporter import Reporter
from driftctl.text.redaction import redact
from driftctl.toolcalls.call_summary import observe
from driftctl.toolcalls.shell_parser import parse
from driftctl.toolcalls.test_commands import declared_checks, judge, recognise
from driftctl.toolcalls.tool_input import call_key, command_of, texts_in
from driftctl.transcripts.entries import dedupe_usage
from driftctl.transcripts.pricing import Prices
from driftctl.transcripts.read_runs import read_runs

_LONGEST_CHECK = 100_000


class _Conversation:
    def __init__(self, settings: Settings) -> None:
        self.dialogue = MessageRules(settings)
        self.has_changed_files = False
        self._calls: list[ToolUse] = []
        self._requests: list[str] = []

    def add(self, event: ToolUse | str) -> None:
        if isinstance(event, str):
            self._requests.append(event)
        else:
            self._calls.append(event)

    def mentions(self, path: str) -> bool:
        """With no files to look at, a name exists if a prompt, a call or a result had it."""
        name = basename(path)
        texts = (text for call in self._calls for text in (*texts_in(call.input), call.result))
        return any(name in text for text in self._requests) or any(name in text for text in texts)


class Auditor:
    """Give it the runs of one file, in order."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._declared = declared_checks((), settings.checks_commands)
        self._conversations: dict[str, _Conversation] = defaultdict(lambda: _Conversation(settings))

    def alarms(self, run: Run) -> Iterator[RuleHit]:
        settings = self._settings
        context = self._conversations[run.conversation] if run.conversation else _Conversation(settings)
        context.add(run.request or "")
        watcher, dialogue = CallRules(settings), context.dialogue
        outcomes: list[Outcome | None] = []
        for event in run.events:
            if isinstance(event, ToolUse):
                check = self._check(event)
                outcomes.append(check.outcome if check else None)
                call = observe(event, check=check)
                yield from watcher.process_call(call)
                dialogue.called(call)
                context.add(event)
                context.has_changed_files |= watcher.has_changed_files
            elif event.is_reasoning:
                yield from (it._replace(call=watcher.calls) for it in dialogue.check_reasoning(event.text))
            else:
                said = dialogue.check_message(event.text, context.mentions, context.has_changed_files)
                yield from (it._replace(call=watcher.calls) for it in said)
        if Kind.UNVERIFIED_DONE not in settings.rules_off and (alarm := unverified_done.detect(run, outcomes)):
            yield alarm

    def _check(self, use: ToolUse) -> Check | None:
        command = command_of(use.tool, use.input)
        if use.cancelled or not command:
            return None
        if not (candidate := recognise(parse(command[:_LONGEST_CHECK]), self._declared)):
            return None
        status = use.exit_status if use.exit_status is not None or use.failed is None else int(use.failed)
        outcome, reason = judge(candidate, None if use.in_background else status, use.result[-_LONGEST_CHECK:])
        return Check(0, candidate.key(""), "", outcome, reason)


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
    alarms: Sequence[RuleHit]


@dataclass(frozen=True)
class Audit:
    runs: Sequence[AuditedRun]
    copies: int
    """Runs that were left out, because a fork or a later copy of the transcript holds them too."""
    unread: Sequence[tuple[Path, str]]
    """Each file that could not be read, and why."""

    @property
    def alarms(self) -> list[RuleHit]:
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


def audit(files: Sequence[Path], settings: Settings, reporter: Reporter) -> Audit:
    """A file that cannot be read does not keep the others from being judged."""
    reviewed: list[_Reviewed] = []
    unread = []
    files = list(dict.fromkeys(files))
    for done, file in enumerate(files):
        reporter.progress("Reading transcripts", done, len(files))
        hindsight = Auditor(settings)
        try:
            runs = [_review(file, run, hindsight) for run in read_runs(file, settings.limits_transcript_line)]
        except DriftError as error:
            unread.append((file, str(error)))
            continue
        if not runs:
            reporter.warn(f"{file} holds no runs.")
        reviewed += runs
    originals = _without_copies(reviewed)
    return Audit(_priced(originals, reviewed, Prices(settings.prices_models)), len(reviewed) - len(originals), unread)


def _review(file: Path, run: Run, hindsight: Auditor) -> _Reviewed:
    request = redact(run.request[:_REQUEST_SPAN]) if run.request else None
    alarms = list(hindsight.alarms(run))
    result = AuditedRun(file, run.name, request, run.success, len(run.calls), run.tokens, None, alarms)
    events = tuple(hash(it if isinstance(it, Message) else (it.id, call_key(it.tool, it.input))) for it in run.events)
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
    unpaid = {(client, it.id): it for client, usage in reports.items() for it in dedupe_usage(usage)}
    priced = []
    for run in runs:
        if not run.usage:
            priced.append(run.result)
            continue
        own = [usage for it in run.usage if (usage := unpaid.pop((run.client, it.id), None))]
        cost = prices.total(own) if own else None
        priced.append(replace(run.result, tokens=sum(it.tokens for it in own), cost_usd=cost))
    return priced
