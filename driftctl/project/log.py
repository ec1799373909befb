"""Listing a project's steps and sessions."""

from collections.abc import Sequence
from dataclasses import dataclass

from driftctl.model.prompts import Spend
from driftctl.model.steps import Change, Session, Step
from driftctl.project.project import Project
from driftctl.system.errors import DriftError
from driftctl.system.paths import is_within


@dataclass(frozen=True)
class LoggedStep:
    step: Step
    labels: Sequence[str]
    changes: Sequence[Change]
    spend: Spend


def log(project: Project, path: str | None = None, limit: int | None = None) -> list[LoggedStep]:
    """Return the steps, oldest first. With a path, return those that changed it, following renames."""
    labels, spend = project.journal.labels(), project.journal.spend.by_step()
    project.last_step()
    paths = {path or ""}
    logged: list[LoggedStep] = []
    for number in reversed(project.index.steps.numbers()):
        changes = project.index.steps.changes(number)
        if path:
            changes = [it for it in changes if is_within(it.path, paths) or is_within(it.old_path, paths)]
            paths.update(it.old_path for it in changes if it.path in paths)
        if changes or not path:
            logged.append(LoggedStep(project.step(number), labels.get(number, []), changes, spend.get(number, Spend())))
        if len(logged) == limit:
            break
    if not logged:
        raise unknown_path(path)
    return logged[::-1]


def unknown_path(path: str | None) -> DriftError:
    return DriftError(f"No step holds {path}. Paths are literal, and relative to the current folder.")


def sessions(project: Project, only: int | None = None) -> list[Session]:
    """Return the sessions. Each step names its session, so they are known even if the journal is lost."""
    project.last_step()
    spans, tasks = project.index.steps.session_spans(), project.journal.tasks()
    numbers = sorted(spans.keys() | tasks.keys())
    if only is not None and only not in numbers:
        if 0 < only < numbers[-1]:
            raise DriftError(f"Session {only} was pruned. `driftctl drift` lists those that are kept.")
        raise DriftError(f"There is no session {only}: the sessions run from {numbers[0]} to {numbers[-1]}.")
    return [
        Session(n, tasks.get(n), project.journal.prompts.opening_text(n) or None, *spans.get(n, (None, None)))
        for n in numbers
        if only in (None, n)
    ]
