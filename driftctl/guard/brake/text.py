"""The brake in plain words, for a terminal and for a chat."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from driftctl.guard.brake.limits import ANY_CLIENT, Limits, amount, in_force
from driftctl.guard.brake.run_status import BrakeStatus, RunProgress
from driftctl.guard.brake.target import BrakeTarget
from driftctl.model.runs import Feedback, Limit, LimitSource, Measure, RunRecord
from driftctl.system.paths import command_line
from driftctl.text.phrases import counted, shortened

if TYPE_CHECKING:
    from driftctl.guard.brake.calibration import Calibrated, ClientCalibration

_LISTED = 3
_LEFT_OUT = {
    "failed": "labelled as failed",
    "unfinished": "that did not end by themselves",
    "no_calls": "with no call",
    "subagent": "of subagents",
    "excluded": "excluded",
    "no_tokens": "whose tokens are unknown",
    "same_task": "of a task that is counted already",
}


def command(target: BrakeTarget, *words: str) -> str:
    return f"`{command_line(['guard', *words, *target.options])}`"


def standing_rows(target: BrakeTarget, standing: BrakeStatus, *, acts: bool) -> list[tuple[str, str]]:
    idle = "" if acts else " (not enforced now)"
    held = [f"{_whom(target, standing.limits, client)}{_limit(it)}" for client, it in sorted(standing.limits.items())]
    if standing.budget and ANY_CLIENT not in standing.limits:
        held.append(f"{'other clients: ' * bool(held)}{_limit(Limit(standing.budget))}")
    rows = [("Limit", it + idle) for it in held] or [("Limit", f"none. {command(target, 'calibrate')} learns one.")]
    if standing.watched:
        marks = [f"{n:,} {word}" for n, word in ((standing.mistaken, "mistaken"), (standing.excluded, "excluded")) if n]
        rows.append(("Runs", ", ".join([f"{standing.watched:,} watched", f"{standing.stopped:,} stopped", *marks])))
    rows += [("Running", f"{_run(it.run)}: {progress(it)}") for it in standing.running[:_LISTED]]
    for run in (it.run for it in standing.stops[:_LISTED]):
        said = f", {run.feedback}" if run.feedback else ""
        rows.append(("Stopped", f"{_run(run)} after {counted(run.calls, 'call')}{said}. {run.reason}".rstrip()))
    return rows


def progress(gauge: RunProgress) -> str:
    if gauge.limit is None or gauge.allowed is None:
        return amount(gauge.length, Measure.CALLS)
    return f"{gauge.length:,} of {amount(gauge.allowed, gauge.limit.measure)}"


def calibration_lines(target: BrakeTarget, done: "Calibrated", budget: int, *, acts: bool) -> list[str]:
    lines = []
    for lesson in done.lessons:
        whom = "" if target.name is not None or lesson.client == ANY_CLIENT else f" for {lesson.client}"
        if lesson.learnt:
            whom = whom or " for every client that has none of its own" * (target.name is None)
            size = amount(lesson.learnt.length, lesson.learnt.measure)
            lines.append(f"The limit{whom} is {size}, learnt from {counted(lesson.runs, 'good run')}.")
        else:
            have = counted(lesson.runs, "good run")
            lines.append(f"Too few runs to learn a limit{whom}: with {have}, it needs {lesson.needed:,} more.")
        lines += [f"  {it}" for it in _remarks(target, lesson, done.limits, budget)]
    if any(it.learnt for it in done.lessons):
        lines += _promise(done)
        lines += [] if acts else [f"It is not enforced now: see {command(target)}."]
    return lines


def cleared_lines(target: BrakeTarget, gone: Limits, left: Limits, budget: int) -> list[str]:
    lines = [f"Cleared: {_whom(target, gone, client)}{_limit(it)}." for client, it in gone.items()]
    holding = [f"Still holds: {_whom(target, left, client)}{_limit(it)}." for client, it in left.items()]
    holding += [f"Still holds: {_limit(Limit(budget))}."] if budget and ANY_CLIENT not in left else []
    return [*(lines or ["There was no such limit to clear."]), *(holding or ["Runs have no limit."])]


def feedback_line(run: RunRecord) -> str:
    if run.feedback is None:
        return f"The feedback on {_run(run)} is taken back."
    if run.subagent:
        return f"Marked {_run(run)} as {run.feedback}. Subagents' runs never count towards a limit."
    if run.feedback is Feedback.EXCLUDED:
        return f"Excluded {_run(run)}, of {counted(run.calls, 'call')}. The next calibration leaves it out."
    return f"Marked the stop of {_run(run)} as mistaken. The next calibration counts it as a good run, and the longest."


def _remarks(target: BrakeTarget, lesson: "ClientCalibration", limits: Limits, budget: int) -> list[str]:
    remarks = []
    if lesson.left_out:
        remarks.append(f"Left out: {'; '.join(f'{n:,} {_LEFT_OUT[why]}' for why, n in lesson.left_out.items())}.")
    if lesson.cut_short:
        remarks.append(f"Cut short by a limit, and so counted as longer than any other: {lesson.cut_short:,}.")
    if lesson.learnt:
        own = [f"{client} ({amount(*it[:2])})" for client, it in limits.items() if client != ANY_CLIENT]
        keepers = [f"These keep their own: {', '.join(own)}."] if own and lesson.client == ANY_CLIENT else []
        return [*remarks, *keepers]
    if lesson.cut_short:
        exclude = command(target, "feedback", "ID", "--exclude")
        remarks.append(f"If they were good runs, that limit is too low. If not, leave them out with {exclude}.")
    return [*remarks, *_what_holds(target, lesson.client, limits, budget)]


def _what_holds(target: BrakeTarget, client: str, limits: Limits, budget: int) -> Sequence[str]:
    kept = limits if client == ANY_CLIENT else {it: limits[it] for it in (client, ANY_CLIENT) if it in limits}
    if not kept and (fixed := in_force({}, client, budget)):
        return [f"Meanwhile {_limit(fixed)} holds."]
    if not kept:
        return ["There is no limit meanwhile. `driftctl config set guard.budget 120` sets a fixed one."]
    names = list(kept) if client == ANY_CLIENT else list(kept)[:1]
    lines = [f"The earlier limit still holds: {_whom(target, kept, it)}{_limit(kept[it])}." for it in names]
    return [*lines, f"{command(target, 'calibrate', '--clear')} takes limits away."]


def _promise(done: "Calibrated") -> list[str]:
    alpha, confidence, _ = done.promise
    condition = "if your tasks, model and tools stay like those of these runs."
    if confidence is not None:
        return [f"With {_share(confidence)} confidence it stops at most {_share(alpha)} of good runs, {condition}"]
    from driftctl.guard.brake.conformal import runs_needed

    lack = runs_needed(alpha, 0.9) - min(it.runs for it in done.lessons if it.learnt)
    return [
        f"It stops at most {_share(alpha)} of good runs on average, {condition}",
        "This one limit may stop more. `--confidence 0.9` gives one that keeps the promise 9 times in 10"
        + (f", and needs {counted(lack, 'more good run')}." if lack > 0 else "."),
    ]


def _limit(limit: Limit) -> str:
    size = amount(limit.length, limit.measure)
    if limit.source is LimitSource.BUDGET:
        return f"a budget of {size}"
    sure = f", confidence {limit.confidence:g}" if limit.confidence else ""
    where = " in files" * (limit.source is LimitSource.FILES)
    return f"{size}, from {counted(limit.runs, 'good run')}{where} (alpha {limit.alpha:g}{sure})"


def _whom(target: BrakeTarget, limits: Limits, client: str) -> str:
    if client != ANY_CLIENT:
        return f"{client}: "
    return "other clients: " if len(limits) > 1 and target.name is None else ""


def _run(run: RunRecord) -> str:
    who = f"a subagent of {run.client}" if run.subagent else run.client
    return f"run {run.id} ({who if run.session is not None else shortened(run.task, 40) or who})"


def _share(share: float) -> str:
    return f"{100 * share:.6g}%"
