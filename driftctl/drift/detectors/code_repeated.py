"""New code repeats code that is still there, even with names changed."""

from collections import defaultdict
from collections.abc import Iterator

from driftctl.drift.heuristics.clones import Copy, NewCode
from driftctl.drift.heuristics.test_syntax import is_test_function
from driftctl.drift.history import History
from driftctl.model.changes import StepChange
from driftctl.model.findings import Finding, Kind, Severity
from driftctl.model.source import FileKind, Source, is_first_party
from driftctl.text.fingerprints import BLOCK_LINES, WINDOW
from driftctl.text.path_kinds import is_documentation, is_test

_FILES_FOR_A_PRINT = 30
_FILES_FOR_A_STRETCH = 3
_STRETCH = 8
"""Fingerprints. Each stretch names its own likeliest originals, so a small copy is not outvoted in a large step."""
_EVIDENCE = 12
_A_PATTERN = 1000
"""A fingerprint that one file has this often points to no original, and aligning such files is slow."""


def detect(change: StepChange, history: History) -> Iterator[Finding]:
    reported: dict[str, set[int]] = defaultdict(set)
    added = {file.path: set(file.added) for file in change.files}
    for file in reversed(change.blamed):
        if not is_first_party(file.after) or len(file.added) < history.settings.repeat_lines:
            continue
        new = NewCode(file, history.settings)
        copies = [copy for other in _likely_originals(new, history) for copy in new.copies_of(other)]

        def rank(copy: Copy) -> tuple[bool, int, bool, int]:
            is_new = copy.original_lines[len(copy.original_lines) // 2] in added.get(copy.original.path, ())
            return is_new, -copy.size, not copy.exact, -copy.lines.start

        for copy in sorted(copies, key=rank):
            if len(reported[file.path].intersection(copy.lines)) <= len(copy.lines) // 3:
                reported[file.path].update(copy.lines)
                reported[copy.original.path].update(copy.original_lines)
                yield _finding(copy, file.source, change.number, history)


def resolves(finding: Finding, change: StepChange, history: History) -> bool:
    """Less than half of what the two had in common is still there twice."""
    files = filter(None, map(change.by_path.get, finding.watched))
    if finding.step == change.number or not any(hunk.old for file in files for hunk in file.hunks):
        return False
    sources = list(filter(None, map(history.current, finding.watched)))
    prints = finding.evidence["prints"]
    return sum(sum(source.print_counts.get(it, 0) for source in sources) > 1 for it in prints) < len(prints) / 2


def _likely_originals(new: NewCode, history: History) -> Iterator[Source]:
    source = new.source
    prints = [it for it, line in source.prints if line in new.lines and source.print_counts[it] < _A_PATTERN]
    holders = {it: history.files_with(it, _FILES_FOR_A_PRINT) for it in dict.fromkeys(prints)}
    chosen: dict[str, None] = {}
    for start in range(0, len(prints), _STRETCH // 2):
        votes: dict[str, float] = defaultdict(float)
        for fingerprint in prints[start : start + _STRETCH]:
            for path in holders[fingerprint]:
                votes[path] += 1 / len(holders[fingerprint])
        votes.pop(source.path, None)
        chosen.update(dict.fromkeys(sorted(votes, key=lambda path: (-votes[path], path))[:_FILES_FOR_A_STRETCH]))
    if any(source.print_counts[fingerprint] > 1 for fingerprint in prints):
        yield source
    for other in filter(None, map(history.current, chosen)):
        # A manual that quotes a file is no second copy of it.
        if other.nature is source.nature and is_documentation(other.path) == is_documentation(source.path):
            yield other


def _shared_prints(copy: Copy, source: Source) -> list[int]:
    """Of those that lie wholly inside the copy, a few from all along it."""
    if source.nature is FileKind.CODE:
        starts = source.code.starts
        inside = [it for it, n in source.prints if n in copy.lines and starts[n] + WINDOW <= starts[copy.lines.stop]]
    else:
        inside = [it for it, n in source.prints if copy.lines.start <= n <= copy.lines.stop - BLOCK_LINES]
    theirs = {it for it, line in copy.original.prints if line in copy.original_lines}
    shared = [it for it in dict.fromkeys(inside) if it in theirs]
    return shared[:: max(1, len(shared) // _EVIDENCE)]


def _finding(copy: Copy, source: Source, step: int, history: History) -> Finding:
    def place(where: Source, lines: range) -> tuple[str, str | None]:
        inside = [
            it
            for it in where.outline.functions
            if not it.nested and it.start_line <= lines.stop and it.end_line > lines.start
        ]
        name = inside[0].name if len(inside) == 1 else None
        return f"{where.path}:{lines.start + 1}-{lines.stop}" + (f" ({name})" if name else ""), name

    around = (it for it in source.outline.functions if copy.lines[len(copy.lines) // 2] in it.lines)
    in_test = is_test(source.path) or any(is_test_function(it) or "tests" in it.container.split(".") for it in around)
    (ours, function), (theirs, _) = place(source, copy.lines), place(copy.original, copy.original_lines)
    return Finding(
        Kind.CODE_REPEATED,
        Severity.NOTE if in_test or is_documentation(source.path) else Severity.WARNING,
        step,
        f"{ours} repeats {theirs}" + ("" if copy.exact else ", with small changes"),
        history.cite.diff(step - 1, step, source.path),
        path=source.path,
        function=function,
        line=copy.lines.start + 1,
        confident=source.nature is FileKind.CODE,
        mark=str(copy.lines.start),
        watched=(source.path, copy.original.path),
        evidence={"prints": _shared_prints(copy, source)},
    )
