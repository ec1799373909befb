"""One function's life, from the index. All but `trace` expect the analysis to have caught up."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from driftctl.drift.analyzer import catch_up
from driftctl.drift.function_tracker import initial_identities
from driftctl.drift.search_indexer import files_containing_name
from driftctl.history.function_selector import FunctionSelector, ambiguous, best
from driftctl.model.changes import ChangeType
from driftctl.model.source import Function, FunctionLocation
from driftctl.project.project import Project
from driftctl.storage.index.functions import FunctionEvent, TrackedFunction
from driftctl.system.errors import DriftError


@dataclass(frozen=True)
class FunctionHistory:
    events: Sequence[FunctionEvent]
    """Oldest first, starting with its addition."""
    now: Function | None
    """At the last step. None if it is gone."""
    gaps: Mapping[int, int]
    """For each event's step that follows pruned ones, the kept step before it, or 0."""

    @property
    def places(self) -> list[FunctionLocation]:
        """Oldest first."""
        past = [place for event in self.events for place in (event.before, event.after) if place]
        return [*past, self.now] if self.now else past

    def event_at(self, step: int) -> FunctionEvent | None:
        return next((event for event in reversed(self.events) if event.step <= step), None)

    def place_at(self, step: int) -> FunctionLocation | None:
        """Its lines are those of its latest change, and may have shifted since."""
        event = self.event_at(step)
        return event.after if event else None


def trace(project: Project, meanings: Sequence[FunctionSelector]) -> FunctionHistory:
    project.last_step()
    catch_up(project)
    for wanted in meanings:
        if len(found := lives_fitting(project, wanted)) == 1:
            return found[0]
        if found:
            raise ambiguous(wanted, [(it.places[-1], _remark(it)) for it in found])
    raise DriftError(f"No step has a function named {meanings[-1]}. See `driftctl diff --functions` for some names.")


def lives_fitting(project: Project, wanted: FunctionSelector) -> list[FunctionHistory]:
    lives = _lives_named(project, wanted.plain_names)
    found = best(lives, lambda life: max(map(wanted.fit, life.places)))
    if wanted.path or wanted.line:
        # The list of candidates gives each one's latest place, so that place must be enough to pick it.
        found = best(found, lambda life: wanted.fit(life.places[-1])) or found
        found = [it for it in found if it.places[-1].start_line == wanted.line] or found
    if wanted.line:
        found = [it for it in found if it.now] or found[-1:]
    return sorted(found, key=lambda life: (life.places[-1].path, life.places[-1].start_line))


def life_of(project: Project, step: int, function: Function, beside: Sequence[Function]) -> FunctionHistory | None:
    """For a function as a step has it, beside the others of its file."""

    def home(place: FunctionLocation | None) -> tuple[str, str] | None:
        return (place.path, place.qualified) if place else None

    twins = [it for it in beside if it.qualified == function.qualified]
    lives = [it for it in _lives_named(project, [function.name]) if home(it.place_at(step)) == home(function)]
    if len(twins) > 1 or len(lives) > 1:
        twins = [it for it in twins if it.digest == function.digest]
        lives = [it for it in lives if (event := it.event_at(step)) and event.digest == function.digest]
    lives.sort(key=lambda life: (life.place_at(step) or function).start_line)
    return lives[twins.index(function)] if len(lives) == len(twins) else None


def _lives_named(project: Project, names: Sequence[str]) -> list[FunctionHistory]:
    lineage, step_table = project.index.functions, project.index.steps
    present: dict[str, Function] = {}
    for source in files_containing_name(project.index.search, project.sources, names[-1]):
        present |= {record.identity: it for record, it in _tracked(project, source.path) if it.name in names}
    lives = []
    for identity in dict.fromkeys([*(it for name in names for it in lineage.identities_named(name)), *present]):
        events, now = lineage.events(identity), present.get(identity)
        if not now and (latest := events[-1].after):
            now = next((it for record, it in _tracked(project, latest.path) if record.identity == identity), None)
        if not events or events[0].before:
            events.insert(0, _birth(project, identity, events, now))
        gaps = {it.step: step_table.before(it.step) for it in events if step_table.follows_gap(it.step)}
        lives.append(FunctionHistory(events, now, gaps))
    return lives


def _tracked(project: Project, path: str) -> Iterator[tuple[TrackedFunction, Function]]:
    records = project.index.functions.tracked(path)
    if records is None:
        entry = project.shadow.entry(project.commit(project.last_step()), path)
        records = initial_identities(project.sources.of(path, entry)) if entry else []
    for record in records:
        yield record, project.sources.get(record.path, record.blob).outline.functions[record.position]


def _birth(project: Project, identity: str, events: Sequence[FunctionEvent], now: Function | None) -> FunctionEvent:
    """The baseline is not parsed when it is recorded, so what it added has no event in the index."""
    place = events[0].before if events else now
    assert place
    first = project.index.steps.first()
    if entry := project.shadow.entry(project.commit(first), place.path):
        source = project.sources.of(place.path, entry)
        for record, function in zip(initial_identities(source), source.outline.functions, strict=True):
            if record.identity == identity:
                return FunctionEvent(first, identity, ChangeType.ADDED, None, function, None, function.digest)
    digest = events[0].old_digest if events else now.digest if now else None
    return FunctionEvent(first, identity, ChangeType.ADDED, None, place, None, digest)


def _remark(life: FunctionHistory) -> str:
    return f"line {life.now.start_line}" if life.now else f"gone since step {life.events[-1].step}"
