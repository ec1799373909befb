"""What happened to a function, as `trace` lists it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from driftctl.drift.analyzer import catch_up
from driftctl.drift.history import LONG_MOVE_WINDOW
from driftctl.history.function_history import FunctionHistory, matching_histories
from driftctl.history.function_selector import FunctionSelector, ambiguity_error
from driftctl.model.changes import ChangeType
from driftctl.model.source import Function
from driftctl.model.steps import Cause
from driftctl.project.project import Project
from driftctl.storage.index.functions import FunctionEvent
from driftctl.system.errors import DriftError


@dataclass(frozen=True)
class TraceEntry:
    event: FunctionEvent
    by_git: bool
    is_copy: bool = False
    """Whether it is an edit of a copy that had not yet replaced the function."""
    since: int | None = None
    """For a move that took several steps, the step that made the copy or removed the original."""


@dataclass(frozen=True)
class Trace:
    entries: Sequence[TraceEntry]
    now: Function | None
    gaps: Mapping[int, int]


def trace(project: Project, selectors: Sequence[FunctionSelector]) -> Trace:
    """Return a function's history, in which a move is one entry however many steps it took."""
    history = _selected_history(project, selectors)
    copies = project.index.functions.copy_events(history.events[0].identity)
    entries: list[TraceEntry] = []
    copied_at = None
    for event in sorted([*copies, *history.events], key=lambda it: it.step):
        entry = TraceEntry(event, _is_by_git(project, event), is_copy=event in copies)
        if entry.is_copy and event.change_type is ChangeType.ADDED:
            copied_at = event.step
        elif copied_at and not entry.is_copy and event.change_type in (ChangeType.MOVED, ChangeType.RENAMED):
            entries.append(replace(entry, since=copied_at))
            copied_at = None
        elif entries and (move := _as_move(entries[-1], entry)):
            entries[-1] = move
        else:
            entries.append(entry)
    return Trace(entries, history.now, history.gaps)


def _is_by_git(project: Project, event: FunctionEvent) -> bool:
    step, paths = project.step(event.step), {it.path for it in (event.before, event.after) if it}
    return not step.pruned and (step.cause is Cause.GIT or not paths.isdisjoint((*step.by_git, *step.unstashed)))


def _as_move(removal: TraceEntry, addition: TraceEntry) -> TraceEntry | None:
    """Join a removal with the function's return in another place soon after."""
    old, new = removal.event.before, addition.event.after
    if removal.event.after or not old or not new or (old.path, old.container) == (new.path, new.container):
        return None
    if removal.by_git or addition.by_git or addition.event.step - removal.event.step > LONG_MOVE_WINDOW:
        return None
    move = addition.event._replace(change_type=ChangeType.MOVED, before=old)
    return TraceEntry(move, by_git=False, since=removal.event.step)


def _selected_history(project: Project, selectors: Sequence[FunctionSelector]) -> FunctionHistory:
    project.last_step()
    catch_up(project)
    for selector in selectors:
        if len(found := matching_histories(project, selector)) == 1:
            return found[0]
        if found:
            raise ambiguity_error(selector, [(it.locations[-1], it.remark) for it in found])
    raise DriftError(f"No step has a function named {selectors[-1]}. See `driftctl diff --functions` for some names.")
