"""The part of a step's analysis that needs only the step's files, and that a worker process can therefore do early."""

import pickle
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from driftctl.drift.heuristics.broken_references import lost_names, may_take_away
from driftctl.drift.line_alignment import hunks_ignoring_whitespace
from driftctl.drift.line_blame import changed_line_hashes
from driftctl.drift.step_history import deleted_fingerprints
from driftctl.model.changes import ChangeOrigin, FileChange
from driftctl.model.steps import Change
from driftctl.source.edited_lines import edited_lines, line_edits
from driftctl.source.function_diff import Matches, find_matches
from driftctl.source.keywords import changed_words
from driftctl.source.moved_lines import file_changes
from driftctl.source.source_cache import FileVersion, SourceCache
from driftctl.system.errors import DriftError

_DERIVED = (
    changed_words,
    edited_lines,
    line_edits,
    changed_line_hashes,
    hunks_ignoring_whitespace,
    deleted_fingerprints,
)


class _Prepared(NamedTuple):
    versions: list[FileVersion]
    diffs: Sequence[tuple[Any, ...]]
    """For each file, the fields of its `FileChange` from `hunks` on."""
    matches: Matches


def prepare_step(sources: SourceCache, changes: Sequence[Change]) -> bytes:
    """Return the result for `load_step`, or nothing if a file is unreadable. Call it for the steps in order."""
    try:
        versions = [sources.of(it.old_path, it.before) for it in changes if it.before]
        versions = [it for it in versions if not it.is_parsed]
        versions += [sources.of(it.path, it.after) for it in changes if it.after]
        for version in versions:
            version.parse()
        files = file_changes(changes, sources)
    except DriftError:
        return b""
    for file in files:
        for function in (*_DERIVED, *[lost_names] * may_take_away(file)):
            function(file)
    diffs = [(it.hunks, it.added, it.removed, it.moved_from, it.renamed, it.derived) for it in files]
    prepared = _Prepared([it for it in versions if it.raw], diffs, find_matches(files))
    sources.retire(files)
    return pickle.dumps(prepared)


def load_step(
    sources: SourceCache, changes: Sequence[Change], origin_of: Callable[[Change], ChangeOrigin], result: bytes
) -> tuple[list[FileChange], Matches | None]:
    """Return the changed files, and how their functions match if a worker has found that."""
    if not result:
        return file_changes(changes, sources, origin_of), None
    prepared: _Prepared = pickle.loads(result)
    prepared.versions[:] = map(sources.add, prepared.versions)  # The cache alone may not hold a large step's.
    files = []
    for change, (*diff, derived) in zip(changes, prepared.diffs, strict=True):
        before = change.before and sources.of(change.old_path, change.before)
        after = change.after and sources.of(change.path, change.after)
        files.append(FileChange(before, after, origin_of(change), *diff))
        files[-1].derived.update(derived)
    return files, prepared.matches
