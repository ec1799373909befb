"""Recognizes logic that one step cuts out of a function, and that a later step writes again as a function."""

from dataclasses import replace

from driftctl.drift.heuristics.clones import CopyFinder
from driftctl.drift.history import History
from driftctl.model.changes import DeletedBlob, FileChange
from driftctl.model.source import FileKind, Function
from driftctl.text.fingerprints import WINDOW
from driftctl.text.lines import consecutive_ranges
from driftctl.text.path_kinds import is_test

_MIN_LINES, _MIN_TOKENS = 4, 40
"""These are below the limits for a copy, because a new function that matches removed lines is seldom a coincidence."""
_MIN_SHARE = 0.5
"""How much of the new function must be the old logic."""


def cut_fingerprints(file: FileChange) -> list[int]:
    """Return the fingerprints that the file lost with runs of lines from inside a function."""
    old, new = file.before, file.after
    if not old or not new or old.kind is not FileKind.CODE or is_test(file.path):
        return []
    starts = old.code.starts
    runs = [it for it in consecutive_ranges(file.removed) if len(it) >= _MIN_LINES]
    runs = [it for it in runs if any(it.start >= outer.start_line for outer in old.outline.functions_at(it.start))]
    lines = {line for run in runs for line in run if starts[line] + WINDOW <= starts[run.stop]}
    return [it for it, line in old.fingerprints if line in lines and it not in new.fingerprint_counts] if lines else []


def find_cut_logic(file: FileChange, function: Function, history: History) -> tuple[DeletedBlob, Function] | None:
    """Return the latest removal of a new function's logic, and the function that it was cut from."""
    if len(function.body) < _MIN_TOKENS or is_test(file.path):
        return None
    lines = function.lines
    if not (removals := history.latest_removals(it for it, line in file.source.fingerprints if line in lines)):
        return None
    finder = CopyFinder(
        replace(file, before=None, added=[it for it in file.added if it in lines]), _MIN_LINES, _MIN_TOKENS
    )
    for removal in sorted(set(removals.values()), reverse=True):
        old = history.source(removal.path, removal.blob)
        for copy in finder.find_copies(old) if old.kind is FileKind.CODE else ():
            around = old.outline.functions_at(copy.original_lines[len(copy.original_lines) // 2])
            if around and copy.tokens >= _MIN_SHARE * len(function.body):
                return removal, around[-1]
    return None
