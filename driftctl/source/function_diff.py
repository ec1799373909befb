"""Lists the changes to the functions of some files, even if the files have syntax errors."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from driftctl.model.changes import ChangeType, FileChange, FunctionChange
from driftctl.model.source import FileKind, Function, Source
from driftctl.source.function_matching import match_functions

FunctionsByPath = Mapping[str, Sequence[Function]]
Matches = Sequence[tuple[int, int]]
"""The positions of each new function and its earlier version, in the outlines of all the files one after another."""


@dataclass(frozen=True)
class FunctionDiff:
    changes: Sequence[FunctionChange]
    origins: Mapping[Function, Function]
    """The earlier version of every function that has one, changed or not."""
    present: FunctionsByPath
    """For each path, the functions that parse and those that a syntax error hides."""


def is_tracked(file: FileChange) -> bool:
    """Return whether both sides are code. A file that grew too large to read has not lost its functions."""
    return all(source.kind is FileKind.CODE for source in (file.before, file.after) if source)


def find_matches(files: Sequence[FileChange]) -> Matches:
    """Do the slow part of `compare_functions`, in a form that can be sent to another process."""
    files = [file for file in files if is_tracked(file)]
    olds, news = _outlines(it.before for it in files), _outlines(it.after for it in files)
    positions = {function: n for side in (olds, news) for n, function in enumerate(side)}
    origins = match_functions(olds, news, {file.old_path: file.path for file in files})
    return [(positions[new], positions[old]) for new, old in origins.items()]


def _outlines(sources: Iterable[Source | None]) -> list[Function]:
    return [function for source in sources if source for function in source.outline.functions]


def compare_functions(
    files: Sequence[FileChange], known: FunctionsByPath | None = None, matches: Matches | None = None
) -> FunctionDiff:
    """Diff the functions. `known` gives the tracked functions by old path, in case syntax errors hide some."""
    files = [file for file in files if is_tracked(file)]
    known = known or {}
    before = {it: known.get(it.old_path, it.before.outline.functions) if it.before else () for it in files}
    after = {file.path: list(_reliable_functions(file, before[file])) for file in files if file.after}
    olds = [function for functions in before.values() for function in functions]
    news = [function for functions in after.values() for function in functions]
    if matches and olds == _outlines(it.before for it in files) and news == _outlines(it.after for it in files):
        origins = {news[new]: olds[old] for new, old in matches}
    else:
        origins = match_functions(olds, news, {file.old_path: file.path for file in files})
    changes = [FunctionChange(kind, origins.get(new), new) for new in news if (kind := _change_type(origins, new))]
    matched = set(origins.values())
    for file in files:
        for old in (function for function in before[file] if function not in matched):
            if _is_hidden(old, file):
                after[file.path].append(old)
            else:
                changes.append(FunctionChange(ChangeType.REMOVED, old, None))
    return FunctionDiff(changes, origins, after)


def _has_new_errors(file: FileChange) -> bool:
    return bool(file.before and file.after and file.after.outline.errors > file.before.outline.errors)


def _reliable_functions(file: FileChange, known: Sequence[Function]) -> Iterator[Function]:
    """Skip known functions that a new syntax error seems to have cut short or put in another class."""
    assert file.after
    if not _has_new_errors(file):
        yield from file.after.outline.functions
        return
    names, qualified_names = {it.name for it in known}, {it.qualified for it in known}
    for function in file.after.outline.functions:
        is_misparsed = function.name in names and (function.broken or function.qualified not in qualified_names)
        if not is_misparsed:
            yield function


def _is_hidden(function: Function, file: FileChange) -> bool:
    if not file.before or not file.after or not file.after.outline.errors:
        return False
    if _is_plainly_gone(function, file.before, file.after):
        return False
    if _has_new_errors(file):
        return True
    if function in file.before.outline.functions:
        # One error can replace another and hide more, so check whether its first line is still there.
        return file.before.keys[function.start_line - 1] in file.after.keys and function.name in file.after.text
    return function.name in file.after.text or file.after.outline.errors >= file.before.outline.errors


def _is_plainly_gone(function: Function, before: Source, after: Source) -> bool:
    """Return whether the text shows that a function is gone, whatever the errors elsewhere in the file are."""
    unclosed = after.code.unclosed_brackets()
    if any(unclosed) and (before.outline.errors or unclosed != before.code.unclosed_brackets()):
        return False  # The file may be half written.
    name = re.compile(rf"(?<![\w$]){re.escape(function.name)}(?![\w$])")
    if not (mentions := {number: line for number, line in enumerate(after.lines) if name.search(line)}):
        return True
    if function not in before.outline.functions or any(it.name == function.name for it in after.outline.functions):
        return False
    openings = (before.lines[it][: found.end()] for it in function.lines if (found := name.search(before.lines[it])))
    opening = next(openings, "").strip()
    return not any(
        opening in line or any(errors.start - 1 <= number <= errors.stop for errors in after.outline.error_lines)
        for number, line in mentions.items()
    )


def _change_type(origins: Mapping[Function, Function], new: Function) -> ChangeType | None:
    if not (old := origins.get(new)):
        return ChangeType.ADDED
    if (old.path, old.container) != (new.path, new.container):
        return ChangeType.MOVED
    if old.name != new.name:
        return ChangeType.RENAMED
    return None if (old.header, old.digest) == (new.header, new.digest) else ChangeType.MODIFIED
