"""Listing a project's steps and sessions."""

from collections.abc import Sequence
from dataclasses import dataclass

from driftctl.model.prompts import Prompt, PromptCall, Spend
from driftctl.model.steps import Change, Session, Step
from driftctl.project.line_counts import file_stat, line_totals
from driftctl.project.project import Project
from driftctl.project.prompts import calls_of_steps, prompts_of_steps
from driftctl.system.errors import DriftError
from driftctl.system.paths import is_within


@dataclass(frozen=True)
class LoggedStep:
    step: Step
    labels: Sequence[str]
    changes: Sequence[Change]
    spend: Spend
    prompt: Prompt | None
    call: PromptCall | None
    lines: tuple[int, int] | None
    """The lines added and removed. They are not counted for the first step, which holds the whole project."""
    files: int
    """The number of its changes, even if they are left out."""


def log(
    project: Project, path: str | None = None, limit: int | None = None, *, brief: bool = False
) -> list[LoggedStep]:
    """Return the steps, oldest first. With a path, return those that changed it, following renames.

    With `brief`, and no path, the first step's changes are left out.
    """
    project.last_step()
    paths, first = {path or ""}, project.index.steps.first()
    found: dict[int, Sequence[Change]] = {}
    for number in reversed(project.index.steps.numbers()):
        changes = [] if brief and not path and number == first else project.index.steps.changes(number)
        if path:
            changes = [it for it in changes if is_within(it.path, paths) or is_within(it.old_path, paths)]
            paths.update(it.old_path for it in changes if it.path in paths)
        if changes or not path:
            found[number] = changes
        if len(found) == limit:
            break
    if not found:
        raise unknown_path(path)
    steps = list(map(project.step, sorted(found)))
    labels, spend = project.journal.labels(), project.journal.spend.by_step(found)
    owners, calls = prompts_of_steps(project, found), calls_of_steps(project, list(found))
    prompts = {number: project.journal.prompts.get(number) for number in set(owners.values())}
    return [
        LoggedStep(
            step,
            labels.get(n := step.number, []),
            found[n],
            spend.get(n, Spend()),
            prompts[owners[n]] if n in owners else None,
            calls.get(n),
            _line_counts(project, found[n]) if step.previous else None,
            len(found[n]) or project.index.steps.count_changes(n, n),
        )
        for step in steps
    ]


def _line_counts(project: Project, changes: Sequence[Change]) -> tuple[int, int] | None:
    try:
        return line_totals(file_stat(project, it) for it in changes)
    except DriftError:  # The list of steps is needed most when a stored file is damaged.
        return None


def unknown_path(path: str | None) -> DriftError:
    return DriftError(f"No step holds {path}. Paths are literal, and relative to the current folder.")


def session_numbers(project: Project) -> list[int]:
    """Each step names its session, so they are known even if the journal is lost."""
    return sorted({*project.index.steps.sessions(), *project.journal.tasks()})


def sessions(project: Project, only: int | None = None, *, latest: int = 0) -> list[Session]:
    project.last_step()
    numbers = session_numbers(project)
    if only is not None and only not in numbers:
        if 0 < only < numbers[-1]:
            raise DriftError(f"Session {only} was pruned. `driftctl drift` lists those that are kept.")
        raise DriftError(f"There is no session {only}: the sessions run from {numbers[0]} to {numbers[-1]}.")
    journal = project.journal
    return [
        Session(n, journal.task_of(n), journal.prompts.opening_text(n) or None, *project.index.steps.session_span(n))
        for n in (numbers[-latest:] if only is None else [only])
    ]
