"""Which steps have been kept long enough, and folding them into those that stay."""

import time
from collections.abc import Callable, Set
from dataclasses import replace

from driftctl.model.steps import Cause, Skip, Step
from driftctl.project.project import Project
from driftctl.storage.shadow.repository import Shadow


def expired_steps(project: Project) -> list[int]:
    return list(filter(_expiry(project), _candidates(project)))


def is_worth_pruning(project: Project) -> bool:
    """Pruning has every kept step analysed again, so unasked it waits until it can drop a good part of them."""
    count, least = project.index.steps.count(), project.settings.retention_steps
    batch = max(least // 2, count // 4, 1)
    if count <= least + batch:
        return False
    candidates = _candidates(project)
    return len(candidates) >= batch and _expiry(project)(candidates[batch - 1])


def _candidates(project: Project) -> list[int]:
    """One step more than `retention.steps` stays, so that each of those can be compared with the one before it."""
    if project.is_replay:
        return []
    named = {*project.journal.labels(), *project.journal.calls.green_steps()[:1]}
    return [it for it in project.index.steps.numbers()[: -project.settings.retention_steps - 1] if it not in named]


def _expiry(project: Project) -> Callable[[int], bool]:
    """A step ages from when the next replaced it. So the backup that a restore names is as young as the restore."""
    cutoff = time.time() - project.settings.retention_age
    return lambda step: all(project.step(it).time < cutoff for it in (project.index.steps.after(step), step))


class Folding:
    """A `Reviser`. Steps must come in order."""

    def __init__(self, project: Project, dropped: Set[int]) -> None:
        self._project = project
        self._dropped = dropped
        self._folder = StepSquasher()
        self.successors: dict[str, str] = {}
        """The new commit of each kept step, by its old one."""

    def __call__(self, target: Shadow, parent: str | None, number: int) -> str | None:
        step = self._project.step(number)
        if number in self._dropped:
            self._folder.drop(step)
            return parent
        old = self._project.commit(number)
        self.successors[old] = target.write_commit(parent, target.write_tree(old, {}), self._folder.keep(step))
        return self.successors[old]


class StepSquasher:
    """Messages hold changes to the permissions and skips, so a kept step takes over those of the dropped ones."""

    def __init__(self) -> None:
        self._previous = 0
        self._umask: int | None = None
        self._permissions: dict[str, int | None] = {}
        self._skipped: dict[str, Skip | None] = {}

    def drop(self, step: Step) -> None:
        self._umask = self._umask if step.umask is None else step.umask
        self._permissions |= step.permissions
        self._skipped |= step.skipped

    def keep(self, step: Step) -> Step:
        self.drop(step)
        is_first = not self._previous
        if step.previous != self._previous:
            step = replace(
                step,
                cause=Cause.BASELINE if is_first else step.cause,
                umask=self._umask if is_first else None,
                permissions={path: it for path, it in self._permissions.items() if it is not None or not is_first},
                skipped={path: it for path, it in self._skipped.items() if it or not is_first},
                by_git=(),
                unstashed=(),
                pruned=step.number - 1 - self._previous,
            )
        self._previous, self._permissions, self._skipped = step.number, {}, {}
        return step
