"""The step journal, the sessions, and the state of the store."""

from collections.abc import Sequence
from dataclasses import dataclass

from driftctl.model.steps import Change, Session, Spend, Step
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
    """Oldest first. With a path, the steps that changed it or what is below it, followed through renames."""
    labels, spend = project.journal.labels(), project.journal.spend()
    project.last_step()
    places = {path or ""}
    found: list[LoggedStep] = []
    for number in reversed(project.index.steps.numbers()):
        changes = project.index.steps.changes(number)
        if path:
            changes = [it for it in changes if is_within(it.path, places) or is_within(it.old_path, places)]
            places.update(it.old_path for it in changes if it.path in places)
        if changes or not path:
            found.append(LoggedStep(project.step(number), labels.get(number, []), changes, spend.get(number, Spend())))
        if len(found) == limit:
            break
    if not found:
        raise DriftError(f"No step holds {path}. Paths are literal, and relative to the current folder.")
    return found[::-1]


def sessions(project: Project, only: int | None = None) -> list[Session]:
    """The steps themselves name their sessions, so these are known even if the journal is lost."""
    project.last_step()
    spans, tasks = project.index.steps.session_spans(), project.journal.tasks()
    requests = {it.session: it.text for it in project.journal.requests() if it.opens_session and it.text}
    numbers = sorted(spans.keys() | tasks.keys())
    if only is not None and only not in numbers:
        if 0 < only < numbers[-1]:
            raise DriftError(f"Session {only} was pruned. `driftctl drift` lists those that are kept.")
        raise DriftError(f"There is no session {only}: the sessions run from {numbers[0]} to {numbers[-1]}.")
    return [
        Session(n, tasks.get(n), requests.get(n), *spans.get(n, (None, None))) for n in numbers if only in (None, n)
    ]
