"""What became of each function in some changed files, syntax errors notwithstanding."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from driftctl.model.changes import ChangeType, FileChange, FunctionChange
from driftctl.model.source import FileKind, Function
from driftctl.source.function_matching import Matcher


@dataclass(frozen=True)
class Comparison:
    changes: Sequence[FunctionChange]
    origins: Mapping[Function, Function]
    """The earlier version of every function that has one, changed or not."""
    present: Mapping[str, Sequence[Function]]
    """By path: the functions that parse, and those that a syntax error hides."""


def is_tracked(file: FileChange) -> bool:
    """A file that stops being read, by growing too large for example, has not lost its functions."""
    return all(source.kind is FileKind.CODE for source in (file.before, file.after) if source)


def compare_functions(files: Sequence[FileChange], known: Mapping[str, Sequence[Function]] | None = None) -> Comparison:
    """`known` gives, by old path, the functions that were being tracked, where the outline alone would miss some."""
    files = [file for file in files if is_tracked(file)]
    before = {
        file: (known or {}).get(file.old_path, file.before.outline.functions) if file.before else () for file in files
    }
    after = {file.path: list(_trusted(file, before[file])) for file in files if file.after}
    renamed = {file.old_path: file.path for file in files}
    olds = [function for functions in before.values() for function in functions]
    news = [function for functions in after.values() for function in functions]
    origins = Matcher(olds, news, renamed).match()
    changes = [FunctionChange(fate, origins.get(new), new) for new in news if (fate := _fate(origins, new))]
    matched = set(origins.values())
    for file in files:
        for old in (function for function in before[file] if function not in matched):
            if _is_hidden(old, file):
                after[file.path].append(old)
            else:
                changes.append(FunctionChange(ChangeType.REMOVED, old, None))
    return Comparison(changes, origins, after)


def _newly_broken(file: FileChange) -> bool:
    return bool(file.before and file.after and file.after.outline.errors > file.before.outline.errors)


def _trusted(file: FileChange, known: Sequence[Function]) -> Iterator[Function]:
    """After a new error, a known function that seems to be cut short or in another class is a misreading."""
    assert file.after
    names, places = {it.name for it in known}, {it.qualified for it in known}
    for function in file.after.outline.functions:
        misread = function.name in names and (function.broken or function.qualified not in places)
        if not (misread and _newly_broken(file)):
            yield function


def _is_hidden(function: Function, file: FileChange) -> bool:
    if not file.before or not file.after or not file.after.outline.errors:
        return False
    if _newly_broken(file):
        return True
    if function in file.before.outline.functions:
        # One error can replace another and hide more, so go by whether its first line is still there.
        return file.before.keys[function.start_line - 1] in file.after.keys and function.name in file.after.text
    return function.name in file.after.text or file.after.outline.errors >= file.before.outline.errors


def _fate(origins: Mapping[Function, Function], new: Function) -> ChangeType | None:
    if not (old := origins.get(new)):
        return ChangeType.ADDED
    if (old.path, old.container) != (new.path, new.container):
        return ChangeType.MOVED
    if old.name != new.name:
        return ChangeType.RENAMED
    return None if (old.header, old.digest) == (new.header, new.digest) else ChangeType.MODIFIED
