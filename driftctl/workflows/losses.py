"""The files and functions that earlier steps had and that are still gone, with the way to get each back."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from driftctl.changes.nature import nature_by_name
from driftctl.journal.losses import Deletion, deleted_files, removed_functions
from driftctl.model.change import Removal
from driftctl.model.citations import Citations, Command
from driftctl.model.finding import Finding, Kind, Standing
from driftctl.workflows.project import Project


@dataclass(frozen=True)
class Loss:
    step: int
    """The step that removed it."""
    path: str
    function: str | None
    """None for a whole file."""
    held: Sequence[str]
    """The functions that went with a file."""
    command: Command


def losses(project: Project, findings: Sequence[Finding], limit: int) -> tuple[list[Loss], int]:
    """The latest few, after those that are still called, and how many there are. What was dismissed is not missed."""
    closed = {
        (it.step, it.path, it.function)
        for it in findings
        if it.kind is Kind.WORK_DELETED and it.confident and it.state is not Standing.OPEN
    }
    called = {it.function for it in findings if it.kind is Kind.FUNCTION_LOST and it.state is Standing.OPEN}
    deletions = {(it.step, it.path): it for it in deleted_files(project.index.db) if not nature_by_name(it.path)}
    dismissed = {(it.step, it.path) for it in findings if it.state is Standing.DISMISSED and not it.function}
    held: dict[tuple[int, str], list[str]] = defaultdict(list)
    gone: list[Deletion | Removal] = []
    for removal in removed_functions(project.index.db):
        function = removal.function
        place = (removal.step, function.path)
        if function.nested or (*place, function.name) in closed:
            continue
        if place in deletions and ((*place, None) not in closed or place in dismissed):
            held[place].append(function.qualified)
        else:
            gone.append(removal)
    gone += [it for place, it in deletions.items() if (*place, None) not in closed]
    gone = [it for it in gone if not project.index.ledger.follows_gap(it.step)]
    gone.sort(key=lambda it: (not (isinstance(it, Removal) and it.function.name in called), -it.step))
    return [
        _function(project, it) if isinstance(it, Removal) else _file(project, it, held[it.step, it.path])
        for it in gone[:limit]
    ], len(gone)


def _file(project: Project, deletion: Deletion, held: Sequence[str]) -> Loss:
    command = Citations().get_back(deletion.step - 1, deletion.path)
    return Loss(deletion.step, deletion.path, None, held, _for_store(project, command))


def _function(project: Project, removal: Removal) -> Loss:
    function, step = removal.function, removal.step - 1
    entry = project.shadow.entry(project.commit(step), function.path)
    source = project.sources.of(function.path, entry) if entry else None
    there = (it for it in (source.outline.functions if source else ()) if it.start_byte == function.start_byte)
    function = next((it for it in there if it.qualified == function.qualified), function)
    command = Citations().get_function_back(step, function, source)
    return Loss(removal.step, function.path, function.qualified, (), _for_store(project, command))


def _for_store(project: Project, command: Command) -> Command:
    if project.is_replay and command[0] == "restore":
        command = ("show", *command[1:])
    return (*project.location.store_option, *command)
