"""Restoring one function: finding where it belongs now, and writing it there."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

from driftctl.drift.analyzer import analyze_with_deadline, catch_up
from driftctl.history.function_history import history_of
from driftctl.history.function_lookup import FunctionInFile, find_function, parse_named_file
from driftctl.history.function_selector import FunctionSelector
from driftctl.history.restore import Restoration, write_edits
from driftctl.model.source import FileKind, Function, FunctionLocation
from driftctl.model.steps import LINK, Change, Entry, State, Status
from driftctl.project.deferred import locked_when_complete
from driftctl.project.project import Project
from driftctl.project.scan import unrecorded_changes
from driftctl.source.editing.missing_imports import Import, missing_functions, missing_imports
from driftctl.source.function_diff import compare_functions
from driftctl.source.function_similarity import is_later_version
from driftctl.source.moved_lines import file_changes
from driftctl.source.source_cache import FileVersion
from driftctl.system.errors import DriftError

_MAX_SIBLINGS = 5
"""How many methods of a class are followed to find where the class went."""
_function_key = attrgetter("path", "start_byte", "qualified", "digest")
"""Identifies a function even if its file was parsed twice."""


@dataclass(frozen=True)
class FunctionRestoration:
    restoration: Restoration
    function: Function
    """The function as it is after the restore."""
    replaced: FunctionLocation | None
    later_version: Function | None
    """The function that the history links it to, if that was not replaced."""
    rebuilt: Sequence[str]
    missing_imports: Sequence[Import]
    missing_functions: Sequence[str]


def restore_function(
    project: Project, name: str, selectors: Sequence[FunctionSelector], *, dry_run: bool = False
) -> FunctionRestoration:
    # These load tree-sitter.
    from driftctl.source.editing.encodings import apply_edit, encode_like, transcode
    from driftctl.source.editing.replace_function import preamble, put_function

    catch_up(project)
    with locked_when_complete(project):
        step = project.step_named(name)
        found = find_function(project, step, selectors)
        old, function = found.version, found.function
        current, unrecorded = unrecorded_changes(project)
        locator = FunctionLocator(project, step, found, current, unrecorded)
        path, successor = locator.destination()
        entry = current.files.get(path)
        new = _parse_for_edit(project, path, entry) if entry else FileVersion(path, "", preamble(old), FileKind.CODE)
        content = project.shadow.read(entry.blob) if entry else encode_like(new.raw, project.shadow.read(old.blob))
        by_key = {_function_key(it): it for it in new.outline.functions}
        existing = by_key.get(_function_key(successor)) if successor and not locator.was_removed() else None
        recoded = transcode(old, function, new, content)
        result = put_function(recoded, recoded.outline.functions[old.outline.functions.index(function)], new, existing)
        blob = project.shadow.write_blob(apply_edit(content, new.raw, result.version.raw))
        source = project.state(step)
        stale = {path: source.skipped[old.path]} if old.path in source.skipped else {}
        target = replace(current if entry else source, skipped=stale)
        wanted = {path: Entry(blob, target.files[path].mode)}
        restoration = write_edits(project, step, current, target, wanted, dry_run=dry_run)
    if restoration.step:
        analyze_with_deadline(project)
    gone = result.replaced
    is_replaced = gone and successor and (gone.path, gone.start_line) == (successor.path, successor.start_line)
    return FunctionRestoration(
        restoration,
        result.function,
        result.replaced,
        None if is_replaced else successor,
        result.rebuilt,
        missing_imports(old, function, result.version),
        missing_functions(old, function, result.version),
    )


class FunctionLocator:
    """Follows a function from a step to the files on disk, through the index and then the unrecorded changes."""

    def __init__(
        self, project: Project, step: int, found: FunctionInFile, current: State, unrecorded: Sequence[Change]
    ) -> None:
        self._project, self._step, self._current, self._unrecorded = project, step, current, unrecorded
        self._old, self._function = found.version, found.function
        edits = [it for it in unrecorded if it.alters_content]
        self._edited = {it.old_path for it in edits}
        origins = compare_functions(file_changes(edits, project.sources)).origins
        self._successors = {_function_key(old): new for new, old in reversed(list(origins.items()))}

    def destination(self) -> tuple[str, Function | None]:
        """Return the file to write, and the function that this one has become."""
        function, path = self._function, self._current_path()
        entry = self._current.files.get(path)
        functions = self._project.sources.of(path, entry).outline.functions if entry else ()
        successor = self._successor(function)
        is_in_place = (function.qualified, function.parameters) in [(it.qualified, it.parameters) for it in functions]
        is_moved = successor and not is_in_place and is_later_version(function, successor)
        if successor and is_moved and bool(successor.container) == bool(function.container):
            return successor.path, successor
        if function.container and not any(it.container == function.container for it in functions):
            siblings = [it for it in self._old.outline.functions if it.container == function.container]
            pairs = [(it, self._successor(it)) for it in siblings[:_MAX_SIBLINGS]]
            successors = [now for was, now in pairs if now and now.container and is_later_version(was, now)]
            name = function.container.rpartition(".")[2]
            if successors and not (entry and name in self._declared_names(path, entry)):
                path = Counter(it.path for it in successors).most_common(1)[0][0]
        return (path if path in self._current.files else function.path), successor

    def was_removed(self) -> bool:
        """Return whether the function was gone at some step since, so that only a likeness links it to today's."""
        history = history_of(self._project, self._step, self._function, self._old.outline.functions)
        events = history.events if history else ()
        return any(it.step > self._step and not it.after for it in events)

    def _declared_names(self, path: str, entry: Entry) -> set[str]:
        """Return the names in a file, without those that it imports."""
        version = self._project.sources.of(path, entry)
        lines, imports = range(len(version.lines)), set(version.imports)
        imported = {token for line in lines if line in imports for token in version.code.tokens_of(line)}
        return {token for line in lines for token in version.code.tokens_of(line)} - imported

    def _successor(self, function: Function) -> Function | None:
        history = history_of(self._project, self._step, function, self._old.outline.functions)
        if not history or not history.now or history.now.path not in self._edited:
            return history.now if history else None
        return self._successors.get(_function_key(history.now))

    def _current_path(self) -> str:
        step_table, path, step = self._project.index.steps, self._function.path, self._step
        while renames := [
            it
            for it in step_table.versions(path, before=step_table.last() + 1)
            if it.step > step and it.change.status is Status.RENAMED and it.change.old_path == path
        ]:
            step, path = renames[0].step, renames[0].change.path
        return next((it.path for it in self._unrecorded if it.old_path == path), path)


def _parse_for_edit(project: Project, path: str, entry: Entry) -> FileVersion:
    version = parse_named_file(project, path, entry.blob)
    is_binary = not version.raw and project.shadow.size(entry.blob) > len(b"BOM")
    if entry.mode == LINK or not version.grammar or is_binary:
        raise DriftError(
            f"{path} is now a link, is not code, or is larger than limits.parse_size.\n"
            "Nothing was changed. Copy the function in from `driftctl show`, or restore the whole file."
        )
    return version
