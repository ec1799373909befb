"""A function's history, read from the index. The analysis must have caught up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from driftctl.drift.function_tracker import initial_identities
from driftctl.drift.search_indexer import IndexedTree
from driftctl.history.function_selector import FunctionSelector, best_matches
from driftctl.model.changes import ChangeType
from driftctl.model.source import Function, FunctionLocation
from driftctl.project.project import Project
from driftctl.storage.index.functions import FunctionEvent


@dataclass(frozen=True)
class FunctionHistory:
    events: Sequence[FunctionEvent]
    """Oldest first, starting with its addition."""
    now: Function | None
    """The function at the last step, or None if it is gone."""
    gaps: Mapping[int, int]
    """For each event's step that follows pruned ones, the kept step before it, or 0."""

    @property
    def locations(self) -> list[FunctionLocation]:
        """Return every location that it has had, oldest first."""
        past = [location for event in self.events for location in (event.before, event.after) if location]
        return [*past, self.now] if self.now else past

    @property
    def remark(self) -> str:
        return f"line {self.now.start_line}" if self.now else f"gone since step {self.events[-1].step}"

    def event_at(self, step: int) -> FunctionEvent | None:
        return next((event for event in reversed(self.events) if event.step <= step), None)

    def location_at(self, step: int) -> FunctionLocation | None:
        """Return its location at a step. The lines are those of its latest change, and may have shifted since."""
        event = self.event_at(step)
        return event.after if event else None


def matching_histories(project: Project, selector: FunctionSelector) -> list[FunctionHistory]:
    histories = _histories_named(project, selector.plain_names)
    found = best_matches(histories, lambda history: max(map(selector.score, history.locations)))
    if selector.path or selector.line:
        # The ambiguity error lists each candidate's latest location, so that must be enough to select it.
        found = best_matches(found, lambda history: selector.score(history.locations[-1])) or found
        found = [it for it in found if it.locations[-1].start_line == selector.line] or found
    if selector.line:
        found = [it for it in found if it.now] or found[-1:]
    return sorted(found, key=lambda history: (history.locations[-1].path, history.locations[-1].start_line))


def history_of(project: Project, step: int, function: Function, siblings: Sequence[Function]) -> FunctionHistory | None:
    """Return the history of a function at a step. `siblings` are all the functions of its file."""
    overloads = [it for it in siblings if it.qualified == function.qualified]
    key, named = (function.path, function.qualified), _histories_named(project, [function.name])
    histories = [it for it in named if (at := it.location_at(step)) and (at.path, at.qualified) == key]
    if len(overloads) > 1 or len(histories) > 1:
        overloads = [it for it in overloads if it.digest == function.digest]
        histories = [it for it in histories if (event := it.event_at(step)) and event.digest == function.digest]
    histories.sort(key=lambda history: (history.location_at(step) or function).start_line)
    return histories[overloads.index(function)] if len(histories) == len(overloads) else None


def _histories_named(project: Project, names: Sequence[str]) -> list[FunctionHistory]:
    function_table, step_table = project.index.functions, project.index.steps
    current: dict[str, Function] = {}
    for source in IndexedTree(project.index.search, project.sources).files_containing_name(names[-1]):
        current |= {key: it for key, it in _functions_by_identity(project, source.path).items() if it.name in names}
    histories = []
    for identity in dict.fromkeys([*(it for name in names for it in function_table.identities_named(name)), *current]):
        events, now = function_table.events(identity), current.get(identity)
        if not now and (latest := events[-1].after):
            now = _functions_by_identity(project, latest.path).get(identity)
        if not events or events[0].before:
            events.insert(0, _addition(project, identity, events, now))
        gaps = {it.step: step_table.before(it.step) for it in events if step_table.follows_gap(it.step)}
        histories.append(FunctionHistory(events, now, gaps))
    return histories


def _functions_by_identity(project: Project, path: str) -> dict[str, Function]:
    records = project.index.functions.tracked(path)
    if records is None:
        entry = project.shadow.entry(project.commit(project.last_step()), path)
        records = initial_identities(project.sources.of(path, entry)) if entry else []
    return {it.identity: project.sources.get(it.path, it.blob).outline.functions[it.position] for it in records}


def _addition(project: Project, identity: str, events: Sequence[FunctionEvent], now: Function | None) -> FunctionEvent:
    """Return the event that added a function. The index has none for the baseline, which is parsed lazily."""
    location = events[0].before if events else now
    assert location
    first = project.index.steps.first()
    if entry := project.shadow.entry(project.commit(first), location.path):
        source = project.sources.of(location.path, entry)
        for record, function in zip(initial_identities(source), source.outline.functions, strict=True):
            if record.identity == identity:
                return FunctionEvent(first, identity, ChangeType.ADDED, None, function, None, function.digest)
    digest = events[0].old_digest if events else now.digest if now else None
    return FunctionEvent(first, identity, ChangeType.ADDED, None, location, None, digest)
