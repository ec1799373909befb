"""One step throws much away and starts afresh."""

from collections.abc import Callable, Iterator, Sequence

from driftctl.drift.heuristics.moves import MOSTLY
from driftctl.drift.history import MOVE_WINDOW, History
from driftctl.model.changes import ChangeOrigin, FileChange, LineDelta, StepChange
from driftctl.model.findings import Finding, Kind, Severity
from driftctl.model.source import Source, is_first_party
from driftctl.model.steps import Cause
from driftctl.text.lines import is_telling, key_hash, sample_of, telling_hashes

_SAMPLE = 200
_WATCHED = 20


def detect(change: StepChange, history: History) -> Iterator[Finding]:
    settings = history.settings
    files = [file for file in change.blamed if all(is_first_party(it) for it in (file.before, file.after) if it)]
    if change.step.cause is Cause.OUTSIDE or sum(len(file.removed) for file in files) < settings.pivot_removed_lines:
        return
    traffic = history.traffic_around(change.number)
    added = sum(len(_counted(it.after, it.added, traffic.departures, change.number)) for it in files if it.after)
    lost = {it: _counted(it.before, it.removed, traffic.arrivals, change.number) for it in files if it.before}
    removed = sum(map(len, lost.values()))
    if added + removed < settings.pivot_lines or removed < settings.pivot_removed_lines:
        return
    if not (reason := _against_project(added + removed, change, history) or _against_session(lost, change, history)):
        return
    hashes = telling_hashes(file.before.keys[n] for file, lines in lost.items() if file.before for n in lines)
    yield Finding(
        Kind.PIVOT,
        Severity.WARNING,
        change.number,
        f"one step added {added:,} lines and removed {removed:,}: {reason}",
        history.cite.diff(change.number - 1, change.number),
        watched=tuple(file.old_path for file in sorted(lost, key=lambda it: -len(lost[it]))[:_WATCHED]),
        evidence={"lost": sample_of(hashes, _SAMPLE)},
    )


def resolves(finding: Finding, change: StepChange, history: History) -> bool:
    """What it removed is given back, or turns up elsewhere as the second half of a move."""
    lost = set(finding.evidence["lost"])
    back: set[int] = set()
    if change.number - finding.step <= MOVE_WINDOW:
        traffic = history.traffic_around(finding.step)
        for line in lost:
            losers = {it.path for it in traffic.departures(line) if it.step == finding.step}
            if any(it.step > finding.step and {it.path} != losers for it in traffic.arrivals(line)):
                back.add(line)
    for file in change.files:
        if file.after and file.maker in (ChangeOrigin.RESTORE, ChangeOrigin.STASH):
            back |= telling_hashes(file.after.keys) & lost
    return bool(lost) and len(back) >= MOSTLY * len(lost)


def _against_project(changed: int, change: StepChange, history: History) -> str | None:
    if changed < history.settings.pivot_project_share * change.project_lines:
        return None
    return f"the project had {change.project_lines:,}"


def _against_session(lost: dict[FileChange, list[int]], change: StepChange, history: History) -> str | None:
    if change.step.cause is Cause.REPLAY:
        return None
    added = history.session_lines(change.step.session)
    undone = sum(
        change.lost_origins.get(file.old_path, {}).get(n) in added for file, lines in lost.items() for n in lines
    )
    # Half of a session that has barely begun is no change of course.
    floor = history.settings.pivot_removed_lines / 2
    if undone < max(floor, history.settings.pivot_session_share * sum(added.values())):
        return None
    return f"{undone / sum(added.values()):.0%} of what this session had added is gone"


def _counted(
    source: Source, lines: Sequence[int], other_half: Callable[[int], Sequence[LineDelta]], step: int
) -> list[int]:
    """Not comments, nor lines that finish a move begun just before. Blank lines go with their neighbours."""
    found, is_spared = [], False
    for line in lines:
        if source.language and source.lines[line].strip() and not source.code.shape_of(line):
            is_spared = True
        elif is_telling(key := source.keys[line]):
            is_spared = any(it.step < step and it.path != source.path for it in other_half(key_hash(key)))
        if not is_spared:
            found.append(line)
    return found
