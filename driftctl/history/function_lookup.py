"""Finding a function by name in the files of a step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from driftctl.drift.analyzer import catch_up
from driftctl.drift.search_indexer import IndexedTree
from driftctl.history.function_history import FunctionHistory, history_of, matching_histories
from driftctl.history.function_selector import FunctionSelector, ambiguity_error, best_matches
from driftctl.model.source import FileKind, Function
from driftctl.project.project import Project
from driftctl.source.source_cache import FileVersion
from driftctl.system.errors import DriftError
from driftctl.system.paths import encode, is_within


@dataclass(frozen=True)
class FunctionInFile:
    version: FileVersion
    function: Function


def find_function(project: Project, step: int, selectors: Sequence[FunctionSelector]) -> FunctionInFile:
    """Find a function by the name that it had at the step, or else by any name that it has had."""
    for selector in selectors:
        files = _candidate_files(project, step, selector)
        functions = (FunctionInFile(file, function) for file in files for function in file.outline.functions)
        if found := best_matches(functions, lambda it: selector.score(it.function)):  # noqa: B023
            return _single_match(selector, [it for it in found if it.function.start_line == selector.line] or found)
    catch_up(project)
    for selector in selectors:
        histories = matching_histories(project, selector)
        if found := [it for history in histories for it in _functions_in_history(project, step, history)]:
            return _single_match(selector, found)
        if histories and not any(history.location_at(step) for history in histories):
            last = project.index.steps.before(event.step) if (event := histories[0].event_at(step)) else None
            first = histories[0].events[0].step
            hint = f"It last existed at step {last}" if last else f"It first exists at step {first}"
            raise DriftError(f"{selector} does not exist at step {step}. {hint}.")
    name = selectors[-1]
    raise DriftError(f"Step {step} has no function named {name}. See `driftctl diff --functions` for some names.")


def parse_named_file(project: Project, path: str, blob: str) -> FileVersion:
    """Return a version of a file that the user named. It is parsed even if it looks generated."""
    version = project.sources.get(path, blob)
    if version.grammar or project.shadow.size(blob) > project.settings.limits_parse_size:
        return version
    return FileVersion(path, blob, project.shadow.read(blob), FileKind.CODE)


def _candidate_files(project: Project, step: int, selector: FunctionSelector) -> Iterator[FileVersion]:
    commit, name = project.commit(step), selector.plain_names[-1]
    if entry := project.shadow.entry(commit, selector.path):
        yield parse_named_file(project, selector.path, entry.blob)
        return
    catch_up(project)
    paths = {it.path for it in IndexedTree(project.index.search, project.sources).files_containing_name(name)}
    paths |= {it.path for it in project.shadow.changes(commit, project.commit(project.last_step())) if it.before}
    for path in sorted(it for it in paths if is_within(it, {selector.path})):
        entry = project.shadow.entry(commit, path)
        if entry and encode(name) in (version := project.sources.of(path, entry)).raw:
            yield version


def _functions_in_history(project: Project, step: int, history: FunctionHistory) -> Iterator[FunctionInFile]:
    if (location := history.location_at(step)) and (entry := project.shadow.entry(project.commit(step), location.path)):
        version = project.sources.of(location.path, entry)
        for function in (it for it in version.outline.functions if it.qualified == location.qualified):
            own = history_of(project, step, function, version.outline.functions)
            if own and own.events[0].identity == history.events[0].identity:
                yield FunctionInFile(version, function)


def _single_match(selector: FunctionSelector, found: Sequence[FunctionInFile]) -> FunctionInFile:
    if len(found) > 1:
        raise ambiguity_error(selector, [(it.function, f"line {it.function.start_line}") for it in found])
    return found[0]
