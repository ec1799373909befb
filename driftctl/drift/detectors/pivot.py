"""Reports a step that discards much of the project or of the session's work, and starts again."""

from collections.abc import Callable, Iterator, Sequence

from driftctl.drift.heuristics.moves import MOVED_SHARE
from driftctl.drift.history import MOVE_WINDOW, History
from driftctl.model.changes import ChangeOrigin, FileChange, LineDelta, StepChange
from driftctl.model.findings import Finding, Kind, Severity
from driftctl.model.source import Source, is_first_party
from driftctl.model.steps import Cause
from driftctl.text.lines import is_significant, key_hash, significant_hashes, smallest_hashes

_SAMPLE_SIZE = 200
_MAX_WATCHED_PATHS = 20


def detect(change: StepChange, history: History) -> Iterator[Finding]:
    settings = history.settings
    files = [file for file in change.authored if all(is_first_party(it) for it in (file.before, file.after) if it)]
    if change.step.cause is Cause.OUTSIDE or sum(len(file.removed) for file in files) < settings.pivot_removed_lines:
        return
    step, deltas = change.number, history.line_deltas_around(change.number)
    added = sum(len(_countable_lines(it.after, it.added, deltas.removals, step)) for it in files if it.after)
    lost = {it: _countable_lines(it.before, it.removed, deltas.additions, step) for it in files if it.before}
    removed = sum(map(len, lost.values()))
    if added + removed < settings.pivot_lines or removed < settings.pivot_removed_lines:
        return
    if added + removed >= settings.pivot_project_share * change.project_lines:
        reason = f"the project had {change.project_lines:,}"
    elif (share := _lost_session_share(lost, change, history)) is not None:
        reason = f"{share:.0%} of what this session had added is gone"
    else:
        return
    hashes = significant_hashes(file.before.keys[n] for file, lines in lost.items() if file.before for n in lines)
    yield Finding(
        Kind.PIVOT,
        Severity.WARNING,
        step,
        f"one step added {added:,} lines and removed {removed:,}: {reason}",
        history.references.diff(step - 1, step),
        watched=tuple(file.old_path for file in sorted(lost, key=lambda it: -len(lost[it]))[:_MAX_WATCHED_PATHS]),
        evidence={"lost": smallest_hashes(hashes, _SAMPLE_SIZE)},
    )


def resolves(finding: Finding, change: StepChange, history: History) -> bool:
    """Whether most of the removed lines are restored, or appear elsewhere as the second half of a move."""
    lost = set(finding.evidence["lost"])
    recovered: set[int] = set()
    if change.number - finding.step <= MOVE_WINDOW:
        deltas = history.line_deltas_around(finding.step)
        for line in lost:
            removed_from = {it.path for it in deltas.removals(line) if it.step == finding.step}
            if any(it.step > finding.step and {it.path} != removed_from for it in deltas.additions(line)):
                recovered.add(line)
    for file in change.files:
        if file.after and file.origin in (ChangeOrigin.RESTORE, ChangeOrigin.STASH):
            recovered |= significant_hashes(file.after.keys) & lost
    return bool(lost) and len(recovered) >= MOVED_SHARE * len(lost)


def _lost_session_share(lost: dict[FileChange, list[int]], change: StepChange, history: History) -> float | None:
    """Return the share of the session's added lines that the step removed, or None if that is too little to report."""
    if change.step.cause is Cause.REPLAY:
        return None
    added, origins = history.lines_added_in_session(change.step.session), change.removed_blame
    undone = sum(origins.get(file.old_path, {}).get(n) in added for file, lines in lost.items() for n in lines)
    # Losing half of a session that has barely begun is not a pivot.
    minimum = max(history.settings.pivot_removed_lines / 2, history.settings.pivot_session_share * sum(added.values()))
    return undone / sum(added.values()) if undone >= minimum else None


def _countable_lines(
    source: Source, lines: Sequence[int], other_half: Callable[[int], Sequence[LineDelta]], step: int
) -> list[int]:
    """Leave out comments, and lines that complete a recent move. A blank line is treated like the line before it."""
    countable, is_excluded = [], False
    for line in lines:
        if source.language and source.lines[line].strip() and not source.code.shape_of(line):
            is_excluded = True
        elif is_significant(key := source.keys[line]):
            is_excluded = any(it.step < step and it.path != source.path for it in other_half(key_hash(key)))
        if not is_excluded:
            countable.append(line)
    return countable
