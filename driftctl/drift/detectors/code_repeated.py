"""Reports new code that copies code which is still there, even with other names."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from driftctl.config.settings import Settings
from driftctl.drift.heuristics.clones import Copy, CopyFinder
from driftctl.drift.heuristics.test_syntax import is_test_function
from driftctl.drift.history import History
from driftctl.model.changes import FileChange, StepChange
from driftctl.model.findings import Finding, Kind, Severity
from driftctl.model.source import FileKind, Source, is_first_party
from driftctl.model.steps import Skip
from driftctl.text.fingerprints import BLOCK_LINES, WINDOW
from driftctl.text.lexer import CONTROL
from driftctl.text.path_kinds import are_platform_twins, is_documentation, is_migration, is_sample, is_test
from driftctl.text.words import stems_of_name

_MAX_FILES_PER_FINGERPRINT = 30
_MAX_FILES_PER_CHUNK = 3
_CHUNK_FINGERPRINTS = 8
"""Each chunk of new code votes for its own likeliest originals, so a small copy is not outvoted in a large step."""
_EVIDENCE_FINGERPRINTS = 12
_BOILERPLATE_COUNT = 1000
"""A fingerprint that occurs this often in one file points to no original, and aligning such files is slow."""
_CONVENTION_COUNT = 3
"""Code that the project already has this often is its way of doing something."""
_LONG_FRAGMENT = 1.3
"""Part of a function needs this multiple of `repeat.tokens` for a warning, because less is seldom worth a helper."""
_EXPECTED_LIKENESS = 2
"""The same for code that is expected to look alike: a series of calls, or two functions that one interface names."""
_WHOLE_FUNCTION = 0.5
_LONG_TEXT = 2
"""Text needs this multiple of `repeat.lines` for a warning, because configuration often has no way to share lines."""


def detect(change: StepChange, history: History) -> Iterator[Finding]:
    reported: dict[str, set[int]] = defaultdict(set)
    added = {file.path: set(file.added) for file in change.files}

    def is_new(copy: Copy) -> bool:
        return copy.original_lines[len(copy.original_lines) // 2] in added.get(copy.original.path, ())

    for file in reversed(change.authored):
        if not (finder := copy_finder(file, history.settings)):
            continue
        copies = [copy for other in likely_originals(finder, history) for copy in finder.find_copies(other)]
        copies = [copy for copy in copies if not _is_in_test(copy.original, copy.original_lines)]
        of_old_code = [copy for copy in copies if not is_new(copy)]
        for copy in sorted(copies, key=lambda it: (is_new(it), -it.tokens, not it.exact, -it.lines.start)):
            if len(reported[file.path].intersection(copy.lines)) <= len(copy.lines) // 3:
                reported[file.path].update(copy.lines)
                reported[copy.original.path].update(copy.original_lines)
                # Parts of one file that are written at once, such as its handlers, follow one plan.
                is_parallel = is_new(copy) and copy.original is file.source and not copy.is_whole
                if severity := _severity(copy, _count_originals(copy, of_old_code), finder, history.settings):
                    severity = Severity.NOTE if is_parallel or is_sample(file.path) else severity
                    yield _finding(copy, file.source, severity, change.number, history)


def resolves(finding: Finding, change: StepChange, history: History) -> bool:
    """Whether most of the fingerprints that the copy shared with its original now occur less often than they did."""
    if Skip.IGNORED in map(change.step.skipped.get, finding.watched):
        return True
    files = filter(None, map(change.by_path.get, finding.watched))
    if finding.step == change.number or not any(hunk.old for file in files for hunk in file.hunks):
        return False
    sources = list(filter(None, map(history.current_source, finding.watched)))
    shared = finding.evidence["prints"]
    return sum(_occurrences(it, sources) >= count for it, count in shared) < len(shared) / 2


def _occurrences(fingerprint: int, sources: Iterable[Source]) -> int:
    return sum(source.fingerprint_counts.get(fingerprint, 0) for source in sources)


def copy_finder(file: FileChange, settings: Settings) -> CopyFinder | None:
    """Return None if the change can hold no copy."""
    if not is_first_party(file.after) or len(file.added) < settings.repeat_lines or is_migration(file.path):
        return None
    finder = CopyFinder(file, settings.repeat_lines, settings.repeat_tokens)
    return finder if finder.may_find_copies else None


def likely_originals(finder: CopyFinder, history: History) -> Iterator[Source]:
    """Yield the files that share the most fingerprints with the new code. A rare fingerprint counts for more."""
    source, counts = finder.source, finder.source.fingerprint_counts
    fingerprints = [it for it, line in source.fingerprints if line in finder.lines and counts[it] < _BOILERPLATE_COUNT]
    paths_with = history.files_with_fingerprints(set(fingerprints), _MAX_FILES_PER_FINGERPRINT)
    chosen: dict[str, None] = {}
    for start in range(0, len(fingerprints), _CHUNK_FINGERPRINTS // 2):
        votes: dict[str, float] = defaultdict(float)
        for fingerprint in fingerprints[start : start + _CHUNK_FINGERPRINTS]:
            for path in paths_with[fingerprint]:
                votes[path] += 1 / len(paths_with[fingerprint])
        votes.pop(source.path, None)
        chosen.update(dict.fromkeys(sorted(votes, key=lambda path: (-votes[path], path))[:_MAX_FILES_PER_CHUNK]))
    if not is_test(source.path) and any(counts[fingerprint] > 1 for fingerprint in fingerprints):
        yield source
    paths = (it for it in chosen if not (is_test(it) or is_migration(it) or are_platform_twins(it, source.path)))
    for other in filter(None, map(history.current_source, paths)):
        # Documentation that quotes a file is not a second copy of it.
        if other.kind is source.kind and is_documentation(other.path) == is_documentation(source.path):
            yield other


def _count_originals(copy: Copy, copies: Sequence[Copy]) -> int:
    """Count the separate places that have at least half of the copy's lines."""
    seen: set[tuple[str, int]] = set()
    count = 0
    for other in copies:
        if 2 * len(set(other.lines).intersection(copy.lines)) >= len(copy.lines):
            lines = {(other.original.path, line) for line in other.original_lines}
            count += seen.isdisjoint(lines)
            seen |= lines
    return count


def _severity(copy: Copy, originals: int, finder: CopyFinder, settings: Settings) -> Severity | None:
    """Return None for an idiom, and a note for a copy that is seldom worth removing."""
    source = finder.source
    if source.kind is not FileKind.CODE:
        is_serious = len(copy.lines) >= _LONG_TEXT * settings.repeat_lines and not is_documentation(source.path)
    else:
        size = finder.rare_tokens(copy) / settings.repeat_tokens
        if not copy.is_whole and (size < 1 or originals >= _CONVENTION_COUNT):
            return None
        is_serious = size >= _warning_size(copy, source)
    is_serious = is_serious and originals < _CONVENTION_COUNT and not _is_in_test(source, copy.lines)
    return Severity.WARNING if is_serious else Severity.NOTE


def _warning_size(copy: Copy, source: Source) -> float:
    """Return the multiple of `repeat.tokens` from which a copy of code is a warning."""
    if _is_same_method(copy, source):
        return _EXPECTED_LIKENESS
    if copy.is_whole:
        return _WHOLE_FUNCTION
    ours, theirs = _function_name(source, copy.lines), _function_name(copy.original, copy.original_lines)
    has_branches = any(not CONTROL.isdisjoint(shape := source.code.shape_of(n)) or "?" in shape for n in copy.lines)
    if not has_branches or (ours and ours == theirs and source is not copy.original):
        return _EXPECTED_LIKENESS
    # `load_user_cached` is a variant of `load_user`.
    words = set(stems_of_name(theirs or ""))
    return 1 if len(words) > 1 and words < set(stems_of_name(ours or "")) else _LONG_FRAGMENT


def _is_same_method(copy: Copy, source: Source) -> bool:
    """Whether the two are one method of different classes, as the implementations of an interface are."""
    sides = ((source, copy.lines), (copy.original, copy.original_lines))
    ours, theirs = (side.outline.functions_at(lines[len(lines) // 2])[:1] for side, lines in sides)
    return any(a.name == b.name and a.container and b.container not in ("", a.container) for a in ours for b in theirs)


def _is_in_test(source: Source, lines: range) -> bool:
    around = source.outline.functions_at(lines[len(lines) // 2])
    return is_test(source.path) or any(is_test_function(it) or "tests" in it.container.split(".") for it in around)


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


def _function_name(source: Source, lines: range) -> str | None:
    """Return the function's name, if the lines overlap exactly one function."""
    outer = (it for it in source.outline.functions if not it.nested)
    names = [it.name for it in outer if it.start_line <= lines.stop and it.end_line > lines.start]
    return names[0] if len(names) == 1 else None


def _describe_location(source: Source, lines: range) -> str:
    name = _function_name(source, lines)
    return f"{source.path}:{lines.start + 1}-{lines.stop}" + (f" ({name})" if name else "")


def _finding(copy: Copy, source: Source, severity: Severity, step: int, history: History) -> Finding:
    location, original = _describe_location(source, copy.lines), _describe_location(copy.original, copy.original_lines)
    counts = [(it, _occurrences(it, {source, copy.original})) for it in _shared_fingerprints(copy, source)]
    return Finding(
        Kind.CODE_REPEATED,
        severity,
        step,
        f"{location} repeats {original}" + ("" if copy.exact else ", with small changes"),
        history.references.diff(step - 1, step, source.path),
        path=source.path,
        function=_function_name(source, copy.lines),
        line=copy.lines.start + 1,
        confident=source.kind is FileKind.CODE,
        mark=str(copy.lines.start),
        watched=(source.path, copy.original.path),
        evidence={"prints": counts},
    )
