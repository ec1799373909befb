"""Giving one function back: finding where it belongs today, and writing it there."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from driftctl.drift.analyzer import analyze_with_deadline, catch_up
from driftctl.history.function_lookup import Found, find_function, parsed
from driftctl.history.function_selector import FunctionSelector
from driftctl.history.restore import Restoration, present_files, write_edits
from driftctl.history.trace import life_of
from driftctl.model.source import FileKind, Function
from driftctl.model.steps import LINK, Change, Entry, State, Status
from driftctl.project.project import Project
from driftctl.source.editing.missing_imports import Import, missing_functions, missing_imports
from driftctl.source.function_diff import compare_functions
from driftctl.source.moved_lines import file_changes
from driftctl.source.source_cache import FileVersion
from driftctl.system.errors import DriftError

_NEIGHBOURS = 5
"""How many of a method's neighbours are asked where their class went."""


@dataclass(frozen=True)
class FunctionRestoration:
    restoration: Restoration
    function: Function
    """As it now stands."""
    replaced: Function | None
    left: Function | None
    """What it had become, where that could not be replaced."""
    rebuilt: Sequence[str]
    missing_imports: Sequence[Import]
    missing_functions: Sequence[str]


def restore_function(
    project: Project, name: str, meanings: Sequence[FunctionSelector], *, dry_run: bool = False
) -> FunctionRestoration:
    from driftctl.source.editing.replace_function import encoded_like, graft, preamble

    catch_up(project)
    with project.locked():
        step = project.step_named(name)
        found = find_function(project, step, meanings)
        old, function = found.version, found.function
        present, unrecorded = present_files(project)
        path, heir = FunctionLocator(project, step, found, present, unrecorded).destination()
        entry = present.files.get(path)
        today = _editable(project, path, present) if entry else FileVersion(path, "", preamble(old), FileKind.CODE)
        here = next((it for it in today.outline.functions if heir and _is_same(it, heir)), None)
        result = graft(old, function, today, here)
        blob = project.shadow.write_blob(encoded_like(result.version.raw, project.shadow.read(today.blob or old.blob)))
        then = project.state(step)
        stale = {path: then.skipped[old.path]} if old.path in then.skipped else {}
        model = replace(present if entry else then, skipped=stale)
        wanted = {path: Entry(blob, model.files[path].mode)}
        restoration = write_edits(project, step, present, model, wanted, dry_run=dry_run)
    if restoration.step:
        analyze_with_deadline(project)
    return FunctionRestoration(
        restoration,
        result.function,
        result.replaced,
        None if here and result.replaced is here else heir,
        result.rebuilt,
        missing_imports(old, function, result.version),
        missing_functions(old, function, result.version),
    )


class FunctionLocator:
    """Follows functions and files from a step to the disk: by the index, and then through what is not yet recorded."""

    def __init__(self, project: Project, step: int, found: Found, present: State, unrecorded: Sequence[Change]) -> None:
        self._project, self._step, self._present, self._unrecorded = project, step, present, unrecorded
        self._old, self._function = found.version, found.function
        edits = [it for it in unrecorded if it.alters_content]
        self._edited = {it.old_path for it in edits}
        self._origins = compare_functions(file_changes(edits, project.sources)).origins

    def destination(self) -> tuple[str, Function | None]:
        """The file to write, and what the function has become."""
        function, path = self._function, self._path()
        entry = self._present.files.get(path)
        there = self._project.sources.of(path, entry).outline.functions if entry else ()
        heir = self._successor(function)
        keeps_its_place = any(
            (it.qualified, it.parameters) == (function.qualified, function.parameters) for it in there
        )
        if heir and not keeps_its_place and bool(heir.container) == bool(function.container):
            return heir.path, heir
        if function.container and not any(it.container == function.container for it in there):
            neighbours = [it for it in self._old.outline.functions if it.container == function.container]
            heirs = [it for it in map(self._successor, neighbours[:_NEIGHBOURS]) if it and it.container]
            name = function.container.rpartition(".")[2]
            if heirs and not (entry and name in self._declared(path, entry)):
                path = Counter(it.path for it in heirs).most_common(1)[0][0]
        return (path if path in self._present.files else function.path), heir

    def _declared(self, path: str, entry: Entry) -> set[str]:
        """The names in a file, less those that it imports."""
        version = self._project.sources.of(path, entry)
        lines = set(range(len(version.lines)))
        own, imported = (
            {token for line in part & lines for token in version.code.tokens_of(line)}
            for part in (lines, set(version.imports))
        )
        return own - imported

    def _successor(self, function: Function) -> Function | None:
        life = life_of(self._project, self._step, function, self._old.outline.functions)
        if not life or not life.now or life.now.path not in self._edited:
            return life.now if life else None
        return next((now for now, was in self._origins.items() if _is_same(was, life.now)), None)

    def _path(self) -> str:
        step_table, path, step = self._project.index.steps, self._function.path, self._step
        while renames := [
            it
            for it in step_table.versions(path, before=step_table.last() + 1)
            if it.step > step and it.change.status is Status.RENAMED and it.change.old_path == path
        ]:
            step, path = renames[0].step, renames[0].change.path
        return next((it.path for it in self._unrecorded if it.old_path == path), path)


def _is_same(one: Function, other: Function) -> bool:
    """A file may have been parsed twice."""
    return (one.path, one.start_byte, one.qualified, one.digest) == (
        other.path,
        other.start_byte,
        other.qualified,
        other.digest,
    )


def _editable(project: Project, path: str, present: State) -> FileVersion:
    entry = present.files[path]
    version = parsed(project, path, entry.blob)
    is_binary = not version.raw and project.shadow.size(entry.blob) > len(b"BOM")
    if entry.mode == LINK or not version.grammar or is_binary:
        raise DriftError(
            f"{path} is now a link, is not code, or is larger than limits.parse_size.\n"
            "Nothing was changed. Copy the function in from `driftctl show`, or restore the whole file."
        )
    return version
