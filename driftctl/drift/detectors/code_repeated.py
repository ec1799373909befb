"""Reports new code that copies code which is still there, even with other names."""

from collections import defaultdict
from collections.abc import Iterator

from driftctl.drift.heuristics.clones import Copy, CopyFinder
from driftctl.drift.heuristics.test_syntax import is_test_function
from driftctl.drift.history import History
from driftctl.model.changes import StepChange
from driftctl.model.findings import Finding, Kind, Severity
from driftctl.model.source import FileKind, Source, is_first_party
from driftctl.model.steps import Skip
from driftctl.text.fingerprints import BLOCK_LINES, WINDOW
from driftctl.text.path_kinds import is_documentation, is_test

_MAX_FILES_PER_FINGERPRINT = 30
_MAX_FILES_PER_CHUNK = 3
_CHUNK_FINGERPRINTS = 8
"""Each chunk of new code votes for its own likeliest originals, so a small copy is not outvoted in a large step."""
_EVIDENCE_FINGERPRINTS = 12
_BOILERPLATE_COUNT = 1000
"""A fingerprint that occurs this often in one file points to no original, and aligning such files is slow."""


def detect(change: StepChange, history: History) -> Iterator[Finding]:
    reported: dict[str, set[int]] = defaultdict(set)
    added = {file.path: set(file.added) for file in change.files}
    for file in reversed(change.authored):
        if not is_first_party(file.after) or len(file.added) < history.settings.repeat_lines:
            continue
        finder = CopyFinder(file, history.settings)
        copies = [copy for other in _likely_originals(finder, history) for copy in finder.find_copies(other)]

        def rank(copy: Copy) -> tuple[bool, int, bool, int]:
            is_new = copy.original_lines[len(copy.original_lines) // 2] in added.get(copy.original.path, ())
            return is_new, -copy.tokens, not copy.exact, -copy.lines.start

        for copy in sorted(copies, key=rank):
            if len(reported[file.path].intersection(copy.lines)) <= len(copy.lines) // 3:
                reported[file.path].update(copy.lines)
                reported[copy.original.path].update(copy.original_lines)
                yield _finding(copy, file.source, change.number, history)


def resolves(finding: Finding, change: StepChange, history: History) -> bool:
    """Whether fewer than half of the fingerprints that the copy shared with its original still occur twice."""
    if Skip.IGNORED in map(change.step.skipped.get, finding.watched):
        return True
    files = filter(None, map(change.by_path.get, finding.watched))
    if finding.step == change.number or not any(hunk.old for file in files for hunk in file.hunks):
        return False
    sources = list(filter(None, map(history.current_source, finding.watched)))
    shared = finding.evidence["prints"]
    return sum(sum(source.fingerprint_counts.get(it, 0) for source in sources) > 1 for it in shared) < len(shared) / 2


def _likely_originals(finder: CopyFinder, history: History) -> Iterator[Source]:
    """Yield the files that share the most fingerprints with the new code. A rare fingerprint counts for more."""
    source, counts = finder.source, finder.source.fingerprint_counts
    fingerprints = [it for it, line in source.fingerprints if line in finder.lines and counts[it] < _BOILERPLATE_COUNT]
    paths_with = {it: history.files_with_fingerprint(it, _MAX_FILES_PER_FINGERPRINT) for it in set(fingerprints)}
    chosen: dict[str, None] = {}
    for start in range(0, len(fingerprints), _CHUNK_FINGERPRINTS // 2):
        votes: dict[str, float] = defaultdict(float)
        for fingerprint in fingerprints[start : start + _CHUNK_FINGERPRINTS]:
            for path in paths_with[fingerprint]:
                votes[path] += 1 / len(paths_with[fingerprint])
        votes.pop(source.path, None)
        chosen.update(dict.fromkeys(sorted(votes, key=lambda path: (-votes[path], path))[:_MAX_FILES_PER_CHUNK]))
    if any(counts[fingerprint] > 1 for fingerprint in fingerprints):
        yield source
    for other in filter(None, map(history.current_source, chosen)):
        # Documentation that quotes a file is not a second copy of it.
        if other.kind is source.kind and is_documentation(other.path) == is_documentation(source.path):
            yield other


def _shared_fingerprints(copy: Copy, source: Source) -> list[int]:
    """Return an evenly spaced sample of the fingerprints that lie wholly inside the copy and occur in the original."""
    starting = [(it, line) for it, line in source.fingerprints if line in copy.lines]
    if source.kind is FileKind.CODE:
        inside = [it for it, n in starting if source.code.starts[n] + WINDOW <= source.code.starts[copy.lines.stop]]
    else:
        inside = [it for it, n in starting if n + BLOCK_LINES <= copy.lines.stop]
    in_original = {it for it, line in copy.original.fingerprints if line in copy.original_lines}
    shared = [it for it in dict.fromkeys(inside) if it in in_original]
    return shared[:: max(1, len(shared) // _EVIDENCE_FINGERPRINTS)]


def _describe_location(source: Source, lines: range) -> tuple[str, str | None]:
    """Return the location as text, and the function's name if the lines overlap exactly one function."""
    outer = (it for it in source.outline.functions if not it.nested)
    names = [it.name for it in outer if it.start_line <= lines.stop and it.end_line > lines.start]
    name = names[0] if len(names) == 1 else None
    return f"{source.path}:{lines.start + 1}-{lines.stop}" + (f" ({name})" if name else ""), name


def _finding(copy: Copy, source: Source, step: int, history: History) -> Finding:
    around = source.outline.functions_at(copy.lines[len(copy.lines) // 2])
    in_test = is_test(source.path) or any(is_test_function(it) or "tests" in it.container.split(".") for it in around)
    location, function = _describe_location(source, copy.lines)
    original, _ = _describe_location(copy.original, copy.original_lines)
    return Finding(
        Kind.CODE_REPEATED,
        Severity.NOTE if in_test or is_documentation(source.path) else Severity.WARNING,
        step,
        f"{location} repeats {original}" + ("" if copy.exact else ", with small changes"),
        history.references.diff(step - 1, step, source.path),
        path=source.path,
        function=function,
        line=copy.lines.start + 1,
        confident=source.kind is FileKind.CODE,
        mark=str(copy.lines.start),
        watched=(source.path, copy.original.path),
        evidence={"prints": _shared_fingerprints(copy, source)},
    )
