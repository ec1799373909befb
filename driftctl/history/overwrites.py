"""What a restore of a folder or the whole project writes over, besides the agent's work."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from driftctl.model.agent_events import Actor
from driftctl.model.runs import MAX_WRITE_SECONDS
from driftctl.model.steps import Cause, State, differences
from driftctl.project.project import Project
from driftctl.system import git


class HeadMove(NamedTuple):
    old: str
    new: str
    branch: str | None


def own_edits_since(project: Project, target: int, current: State) -> set[str]:
    """Return the paths that the user changed after the target. Unrecorded edits count, unless an agent is writing."""
    step_table, paths = project.index.steps, set[str]()
    for step in map(project.step, step_table.numbers(after=target)):
        if step.cause is Cause.OUTSIDE or (step.cause is Cause.EDIT and step.actor == Actor.USER):
            changed = {path for it in step_table.changes(step.number) for path in (it.path, it.old_path)}
            paths |= changed - set(step.by_git)
    if not project.journal.runs.writing_tasks(time.time() - MAX_WRITE_SECONDS):
        paths.update(it.path for it in differences(step_table.files()[0], current.files))
    return paths


def head_move(project: Project, target: int, paths: Sequence[str]) -> HeadMove | None:
    """Return how HEAD has moved since the target, unless it only gained commits of work that was done here."""
    old, new = project.step(target).head, git.output_or_none(project.root, "rev-parse", "--verify", "HEAD")
    if not old or not new or old == new:
        return None
    is_ancestor = git.output_or_none(project.root, "merge-base", "--is-ancestor", old, new) is not None
    if is_ancestor and changed_by_git(project, target).isdisjoint(paths):
        return None
    return HeadMove(old, new, git.output_or_none(project.root, "symbolic-ref", "--short", "HEAD"))


def changed_by_git(project: Project, target: int) -> set[str]:
    paths: set[str] = set()
    for step in map(project.step, project.index.steps.numbers(after=target)):
        changes = project.index.steps.changes(step.number) if step.cause is Cause.GIT else []
        paths.update(step.by_git, *((it.path, it.old_path) for it in changes))
    return paths
