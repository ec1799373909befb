"""The brake's messages, for the terminal and for chat commands."""

from driftctl.guard.brake.calibration import CalibrationResult, ClientCalibration
from driftctl.guard.brake.conformal import runs_needed
from driftctl.guard.brake.limits import ANY_CLIENT, Limits, amount, in_force
from driftctl.guard.brake.run_status import BrakeStatus, RunProgress
from driftctl.guard.brake.target import BrakeTarget
from driftctl.model.runs import Feedback, Limit, LimitSource, Measure, RunRecord
from driftctl.system.paths import command_line
from driftctl.text.phrases import counted, prompt_name, shortened

_MAX_LISTED = 3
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


def brake_rows(target: BrakeTarget, status: BrakeStatus, *, is_enforced: bool) -> list[tuple[str, str]]:
    note = "" if is_enforced else " (not enforced now)"
    limits = [text for _, text in sorted(_limit_texts(target, status.limits).items())]
    if status.budget and ANY_CLIENT not in status.limits:
        limits.append(f"{'other clients: ' * bool(limits)}{_limit_text(Limit(status.budget))}")
    rows = [("Limit", it + note) for it in limits] or [("Limit", f"none. {command(target, 'calibrate')} learns one.")]
    if status.recorded:
        marks = [f"{n:,} {word}" for n, word in ((status.mistaken, "mistaken"), (status.excluded, "excluded")) if n]
        rows.append(("Runs", ", ".join([f"{status.recorded:,} watched", f"{status.stopped:,} stopped", *marks])))
    for it in status.running[:_MAX_LISTED]:
        rows.append(("Running", f"{_label(it.run, it.prompt_title)}: {progress_text(it)}{', held' * it.is_held}"))
    for it in status.stops[:_MAX_LISTED]:
        calls = ", ".join(filter(None, (counted(it.run.calls, "call"), it.run.feedback)))
        rows.append(("Stopped", f"{_label(it.run, it.prompt_title)} after {calls}. {it.run.reason}".rstrip()))
    return rows


def progress_text(run: RunProgress) -> str:
    if run.limit is None or run.allowed is None:
        return amount(run.length, Measure.CALLS)
    return f"{run.length:,} of {amount(run.allowed, run.limit.measure)}"


def calibration_lines(target: BrakeTarget, result: CalibrationResult, budget: int, *, is_enforced: bool) -> list[str]:
    lines = []
    for entry in result.clients:
        scope = "" if target.name is not None or entry.client == ANY_CLIENT else f" for {entry.client}"
        if entry.limit:
            scope = scope or " for every client that has none of its own" * (target.name is None)
            size = amount(entry.limit.length, entry.limit.measure)
            lines.append(f"The limit{scope} is {size}, learnt from {counted(entry.runs, 'good run')}.")
        else:
            have = counted(entry.runs, "good run")
            lines.append(f"Too few runs to learn a limit{scope}: with {have}, it needs {entry.needed:,} more.")
        lines += [f"  {it}" for it in _remarks(target, entry, result.limits, budget)]
    if any(it.limit for it in result.clients):
        lines += _guarantee_lines(result)
        lines += [] if is_enforced else [f"It is not enforced now: see {command(target)}."]
    return lines


def cleared_lines(target: BrakeTarget, gone: Limits, left: Limits, budget: int) -> list[str]:
    lines = [f"Cleared: {text}." for text in _limit_texts(target, gone).values()]
    remaining = [f"Still holds: {text}." for text in _limit_texts(target, left).values()]
    remaining += [f"Still holds: {_limit_text(Limit(budget))}."] if budget and ANY_CLIENT not in left else []
    return [*(lines or ["There was no such limit to clear."]), *(remaining or ["Runs have no limit."])]


def feedback_line(run: RunRecord) -> str:
    if run.feedback is None:
        return f"The feedback on {_label(run)} is cleared."
    if run.subagent:
        return f"Marked {_label(run)} as {run.feedback}. Subagents' runs never count towards a limit."
    if run.feedback is Feedback.EXCLUDED:
        return f"Excluded {_label(run)}, of {counted(run.calls, 'call')}. The next calibration leaves it out."
    return f"Marked the stop of {_label(run)} as mistaken. The next calibration counts it as the longest good run."


def _remarks(target: BrakeTarget, entry: ClientCalibration, limits: Limits, budget: int) -> list[str]:
    remarks = []
    if entry.left_out:
        remarks.append(f"Left out: {'; '.join(f'{n:,} {_LEFT_OUT[why]}' for why, n in entry.left_out.items())}.")
    if entry.cut_short:
        remarks.append(f"Cut short by a limit, and so counted as longer than any other: {entry.cut_short:,}.")
    if entry.limit:
        own = [f"{client} ({amount(*it[:2])})" for client, it in limits.items() if client != ANY_CLIENT]
        if own and entry.client == ANY_CLIENT:
            remarks.append(f"These clients keep their own limits: {', '.join(own)}.")
        return remarks
    if entry.cut_short:
        exclude = command(target, "feedback", "ID", "--exclude")
        remarks.append(f"If they were good runs, that limit is too low. If not, leave them out with {exclude}.")
    return [*remarks, *_remaining_limit_lines(target, entry.client, limits, budget)]


def _remaining_limit_lines(target: BrakeTarget, client: str, limits: Limits, budget: int) -> list[str]:
    kept = limits if client == ANY_CLIENT else {it: limits[it] for it in (client, ANY_CLIENT) if it in limits}
    if not kept and (fixed := in_force({}, client, budget)):
        return [f"Meanwhile {_limit_text(fixed)} holds."]
    if not kept:
        return ["There is no limit meanwhile. `driftctl config set guard.budget 120` sets a fixed one."]
    texts = list(_limit_texts(target, kept).values())
    lines = [f"The earlier limit still holds: {text}." for text in (texts if client == ANY_CLIENT else texts[:1])]
    return [*lines, f"{command(target, 'calibrate', '--clear')} removes limits."]


def _guarantee_lines(result: CalibrationResult) -> list[str]:
    alpha, confidence, _ = result.params
    condition = "if your tasks, model and tools stay like those of these runs."
    if confidence is not None:
        return [f"With {_percent(confidence)} confidence it stops at most {_percent(alpha)} of good runs, {condition}"]
    missing = runs_needed(alpha, 0.9) - min(it.runs for it in result.clients if it.limit)
    return [
        f"It stops at most {_percent(alpha)} of good runs on average, {condition}",
        "This one limit may stop more. `--confidence 0.9` gives one that stays within that share 9 times in 10"
        + (f", and needs {counted(missing, 'more good run')}." if missing > 0 else "."),
    ]


def _limit_text(limit: Limit) -> str:
    size = amount(limit.length, limit.measure)
    if limit.source is LimitSource.BUDGET:
        return f"a budget of {size}"
    confidence = f", confidence {limit.confidence:g}" if limit.confidence else ""
    where = " in files" * (limit.source is LimitSource.FILES)
    return f"{size}, from {counted(limit.runs, 'good run')}{where} (alpha {limit.alpha:g}{confidence})"


def _limit_texts(target: BrakeTarget, limits: Limits) -> dict[str, str]:
    """Describe each client's limit, with the client's name where it is needed."""
    default = "other clients: " if len(limits) > 1 and target.name is None else ""
    return {name: (default if name == ANY_CLIENT else f"{name}: ") + _limit_text(it) for name, it in limits.items()}


def _label(run: RunRecord, title: str = "") -> str:
    who = f"a subagent of {run.client}" if run.subagent else run.client
    who += f", {prompt_name(run.prompt, title)}" if run.prompt else ""
    return f"run {run.id} ({who if run.session is not None else shortened(run.task, 40) or who})"


def _percent(share: float) -> str:
    return f"{100 * share:.6g}%"
