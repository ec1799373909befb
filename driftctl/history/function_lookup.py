"""One function as a step has it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from driftctl.drift.analyzer import catch_up
from driftctl.drift.search_indexer import files_containing_name
from driftctl.history.function_selector import FunctionSelector, ambiguous, best
from driftctl.history.restore import FileAtStep
from driftctl.history.trace import FunctionHistory, life_of, lives_fitting
from driftctl.model.source import FileKind, Function
from driftctl.project.project import Project
from driftctl.source.source_cache import FileVersion
from driftctl.system.errors import DriftError
from driftctl.system.paths import encode, is_within


@dataclass(frozen=True)
class Found:
    version: FileVersion
    function: Function


def show_function(project: Project, name: str, meanings: Sequence[FunctionSelector]) -> tuple[FileAtStep, Function]:
    from driftctl.source.editing.replace_function import encoded_like
    from driftctl.source.editing.syntax_members import excerpt

    step = project.step_named(name)
    found = find_function(project, step, meanings)
    content, whole = excerpt(found.version, found.function), project.shadow.read(found.version.blob)
    if not whole.endswith(found.version.raw):  # It is in UTF-16.
        content = encoded_like(content, whole)
    path = found.function.path
    return FileAtStep(step, path, content, project.index.steps.skipped(step).get(path)), found.function


def find_function(project: Project, step: int, meanings: Sequence[FunctionSelector]) -> Found:
    """By the name that it had at that step, or else by any name that it has had."""
    for wanted in meanings:
        everything = (Found(it, function) for it in _files(project, step, wanted) for function in it.outline.functions)
        if found := best(everything, lambda it: wanted.fit(it.function)):  # noqa: B023
            return _only(wanted, [it for it in found if it.function.start_line == wanted.line] or found)
    catch_up(project)
    for wanted in meanings:
        lives = lives_fitting(project, wanted)
        if found := [it for life in lives for it in _versions(project, step, life)]:
            return _only(wanted, found)
        if lives and not any(life.place_at(step) for life in lives):
            event = lives[0].event_at(step)
            first = lives[0].events[0].step
            held = event and project.index.steps.before(event.step)
            hint = f"It last existed at step {held}" if held else f"It first exists at step {first}"
            raise DriftError(f"{wanted} does not exist at step {step}. {hint}.")
    raise DriftError(
        f"Step {step} has no function named {meanings[-1]}. See `driftctl diff --functions` for some names."
    )


def parsed(project: Project, path: str, blob: str) -> FileVersion:
    """A file that was asked for by name is parsed even if it looks generated."""
    version = project.sources.get(path, blob)
    if version.grammar or project.shadow.size(blob) > project.settings.limits_parse_size:
        return version
    return FileVersion(path, blob, project.shadow.read(blob), FileKind.CODE)


def _files(project: Project, step: int, wanted: FunctionSelector) -> Iterator[FileVersion]:
    commit, name = project.commit(step), wanted.plain_names[-1]
    if entry := project.shadow.entry(commit, wanted.path):
        yield parsed(project, wanted.path, entry.blob)
        return
    catch_up(project)
    paths = {it.path for it in files_containing_name(project.index.search, project.sources, name)}
    paths |= {it.path for it in project.shadow.changes(commit, project.commit(project.last_step())) if it.before}
    for path in sorted(it for it in paths if is_within(it, {wanted.path})):
        if (entry := project.shadow.entry(commit, path)) and encode(name) in (
            it := project.sources.of(path, entry)
        ).raw:
            yield it


def _versions(project: Project, step: int, life: FunctionHistory) -> Iterator[Found]:
    if (place := life.place_at(step)) and (entry := project.shadow.entry(project.commit(step), place.path)):
        version = project.sources.of(place.path, entry)
        for function in (it for it in version.outline.functions if it.qualified == place.qualified):
            own = life_of(project, step, function, version.outline.functions)
            if own and own.events[0].identity == life.events[0].identity:
                yield Found(version, function)


def _only(wanted: FunctionSelector, found: Sequence[Found]) -> Found:
    if len(found) > 1:
        raise ambiguous(wanted, [(it.function, f"line {it.function.start_line}") for it in found])
    return found[0]
