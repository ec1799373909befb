"""Running the guard's rules over saved transcripts. This needs no project, takes no snapshots and writes nothing."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from driftctl.config.settings import Settings
from driftctl.guard.rules import unverified_done
from driftctl.guard.rules.run_rules import RunRules
from driftctl.model.calls import CheckRun, Message, Outcome, RuleHit, Run, ToolUse, Usage
from driftctl.model.findings import Kind, Severity
from driftctl.model.prompts import Spend
from driftctl.model.runs import RunState
from driftctl.system.errors import DriftError
from driftctl.system.paths import basename
from driftctl.system.reporter import Reporter
from driftctl.text.redaction import redact
from driftctl.toolcalls.call_summary import summarize_call
from driftctl.toolcalls.shell_parser import parse
from driftctl.toolcalls.test_commands import judge_tests, parse_declared_tests, recognize_tests
from driftctl.toolcalls.tool_input import call_key, command_of, texts_in
from driftctl.transcripts.entries import dedupe_usage
from driftctl.transcripts.pricing import Prices
from driftctl.transcripts.read_runs import read_runs

_MAX_CHECK_TEXT = 100_000
_MAX_REQUEST = 4000
_Number = TypeVar("_Number", int, float)


class _Conversation:
    """Audits the runs of one conversation, which must be given in order."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._declared = parse_declared_tests((), settings.checks_commands)
        self._message_state: dict[str, Any] | None = None
        self._has_changed_files = False
        self._calls: list[ToolUse] = []
        self._requests: list[str] = []

    def audit_run(self, run: Run, *, is_open: bool, objections: Sequence[RuleHit]) -> Iterator[RuleHit]:
        """Unless the run `is_open`, also judge how it ended. `objections` are those of the audit command."""
        self._requests.append(run.request or "")
        rules = RunRules(self._settings, RunState({"dialogue": self._message_state}))
        outcomes: list[Outcome | None] = []
        times = () if run.is_subagent else run.times
        rules.timed.add_signals(early := [it for it in objections if not it.call])
        yield from early
        for event, time in zip_longest(run.events, times):
            hits = []
            if time:
                rules.timed.advance(time.made, was_waiting=time.follows_wait)
            if isinstance(event, ToolUse):
                check = self._test_run(event)
                outcomes.append(check.outcome if check else None)
                yield from rules.on_call(summarize_call(event, check=check), span=time[:2] if time else ())
                self._calls.append(event)
                self._has_changed_files |= rules.calls.window.epoch > 0
                hits += [it for it in objections if it.call == len(outcomes)]
                rules.timed.add_signals(hits)
                hits += rules.timed.check() if time and not event.cancelled else []
            elif event.is_reasoning:
                hits += rules.on_reasoning(event.text)
            else:
                hits += rules.timed.check() if time else []
                message = event._replace(time=time.made if time else None)
                hits += rules.on_message(message, self._mentions, files_changed=self._has_changed_files)
            yield from (hit._replace(call=len(outcomes)) for hit in hits)
        self._message_state = rules.save().dialogue
        if is_open:
            return
        if times and run.ended_by_itself:
            yield from (hit._replace(call=len(outcomes)) for hit in rules.timed.check())
        if Kind.UNVERIFIED_DONE not in self._settings.rules_off and (hit := unverified_done.detect(run, outcomes)):
            yield hit

    def _mentions(self, path: str) -> bool:
        """Whether a prompt, call or result contains the file's name. With no project, that stands for existing."""
        name = basename(path)
        texts = (text for call in self._calls for text in (*texts_in(call.input), call.result))
        return any(name in text for text in self._requests) or any(name in text for text in texts)

    def _test_run(self, use: ToolUse) -> CheckRun | None:
        command = command_of(use.tool, use.input)
        if use.cancelled or not command:
            return None
        output = use.result[-_MAX_CHECK_TEXT:]
        if not (candidate := recognize_tests(parse(command[:_MAX_CHECK_TEXT]), self._declared, output)):
            return None
        status = use.exit_status if use.exit_status is not None or use.failed is None else int(use.failed)
        outcome, reason = judge_tests(candidate, None if use.in_background else status, output)
        return CheckRun(0, candidate.key(""), "", outcome, reason)


@dataclass(frozen=True)
class AuditedRun:
    file: Path
    name: str
    request: str | None
    """Redacted."""
    success: bool | None
    calls: int
    spend: Spend
    hits: Sequence[RuleHit]


@dataclass(frozen=True)
class Audit:
    runs: Sequence[AuditedRun]
    copies: int
    """Runs that were left out, because a fork or a later copy of the transcript holds them too."""
    unreadable: Sequence[tuple[Path, str]]
    """Each file that could not be read, and why."""

    @property
    def hits(self) -> list[RuleHit]:
        return [hit for run in self.runs for hit in run.hits]

    def reaches(self, level: Severity) -> bool:
        return any(hit.severity.rank >= level.rank for hit in self.hits)

    @property
    def spend(self) -> Spend:
        """The total. Its `usd` is that of the runs whose whole cost is known."""
        parts = [run.spend for run in self.runs]
        return Spend(
            _sum_of_known(it.usd for it in parts),
            _sum_of_known(it.tokens for it in parts),
            _sum_of_known(it.priced_usd for it in parts),
            sum(it.unpriced_tokens for it in parts),
            tuple(sorted({model for it in parts for model in it.unpriced_models})),
        )


def _sum_of_known(values: Iterable[_Number | None]) -> _Number | None:
    known = [it for it in values if it is not None]
    return sum(known) if known else None


class _Reviewed(NamedTuple):
    """A run without its events, which may be far larger than memory when there are many files."""

    result: AuditedRun
    client: str | None
    task: str | None
    usage: Sequence[Usage]
    events: tuple[int, ...]
    """A hash of each."""

    def is_copy_of(self, other: "_Reviewed") -> bool:
        """Compare replies as well as events, because two subagents of one prompt can make the same calls."""
        is_prefix = other.events[: len(self.events)] == self.events
        return is_prefix and {it.id for it in self.usage} <= {it.id for it in other.usage}


def audit(files: Sequence[Path], settings: Settings, reporter: Reporter) -> Audit:
    """Audit the files. One that cannot be read is listed, and the others are still audited."""
    reviewed: list[_Reviewed] = []
    unreadable = []
    files = list(dict.fromkeys(files))
    for done, file in enumerate(files):
        reporter.progress("Reading transcripts", done, len(files))
        try:
            if not (runs := list(_review_runs(file, settings))):
                reporter.warn(f"{file} holds no runs.")
            reviewed += runs
        except DriftError as error:
            unreadable.append((file, str(error)))
    originals = _without_copies(reviewed)
    priced = _with_costs(originals, reviewed, Prices(settings.prices_models))
    return Audit(priced, len(reviewed) - len(originals), unreadable)


def audit_runs(
    runs: Iterable[Run],
    settings: Settings,
    open_runs: Container[str] = (),
    objections: Mapping[str, Sequence[RuleHit]] = {},
) -> Iterator[tuple[Run, list[RuleHit]]]:
    """Yield the runs of one file with their findings. The last two arguments go by the runs' names."""
    conversations: dict[str, _Conversation] = defaultdict(lambda: _Conversation(settings))
    for run in runs:
        conversation = conversations[run.conversation] if run.conversation else _Conversation(settings)
        hits = conversation.audit_run(run, is_open=run.name in open_runs, objections=objections.get(run.name, ()))
        yield run, list(hits)


def _review_runs(file: Path, settings: Settings) -> Iterator[_Reviewed]:
    for run, hits in audit_runs(read_runs(file, settings.limits_transcript_line), settings):
        request = redact(run.request[:_MAX_REQUEST]) if run.request else None
        result = AuditedRun(file, run.name, request, run.success, len(run.calls), Spend(tokens=run.tokens), hits)
        events = (it if isinstance(it, Message) else (it.id, call_key(it.tool, it.input)) for it in run.events)
        yield _Reviewed(result, run.client, run.task, run.usage, tuple(map(hash, events)))


def _without_copies(runs: Sequence[_Reviewed]) -> list[_Reviewed]:
    """Drop each run that has the same prompt as another, and the same events or a prefix of them."""
    kept: dict[int, _Reviewed] = {}
    by_prompt: dict[tuple[str, str], list[_Reviewed]] = defaultdict(list)
    for position, run in sorted(enumerate(runs), key=lambda it: -len(it[1].events)):
        same_prompt = by_prompt[run.client, run.task] if run.client and run.task else []
        if not any(map(run.is_copy_of, same_prompt)):
            same_prompt.append(run)
            kept[position] = run
    return [kept[position] for position in sorted(kept)]


def _with_costs(runs: Sequence[_Reviewed], all_runs: Sequence[_Reviewed], prices: Prices) -> list[AuditedRun]:
    """Charge each reply to the first run that has it, so that the runs add up to the total."""
    reports: dict[str | None, list[Usage]] = defaultdict(list)
    for run in all_runs:
        reports[run.client] += run.usage
    uncharged = {(client, it.id): it for client, usage in reports.items() for it in dedupe_usage(usage)}
    priced = []
    for run in runs:
        own = [usage for it in run.usage if (usage := uncharged.pop((run.client, it.id), None))]
        priced.append(replace(run.result, spend=prices.spend(own)) if run.usage else run.result)
    return priced
