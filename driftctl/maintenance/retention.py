"""Choosing the steps that have expired, and squashing them into those that are kept."""

import time
from dataclasses import replace

from driftctl.model.steps import Cause, Skip, Step
from driftctl.project.project import Project


def expired_steps(project: Project) -> list[int]:
    return [step for step in _candidates(project) if _is_expired(project, step)]


def is_worth_pruning(project: Project) -> bool:
    """Return whether a large part of the steps has expired. Pruning analyzes every kept step again."""
    count, minimum = project.index.steps.count(), project.settings.retention_steps
    batch = max(minimum // 2, count // 4, 1)
    if count <= minimum + batch:
        return False
    candidates = _candidates(project)
    return len(candidates) >= batch and _is_expired(project, candidates[batch - 1])


def _candidates(project: Project) -> list[int]:
    """Return the steps that may be pruned. One more than `retention.steps` is kept, to compare the oldest with."""
    if project.is_replay:
        return []
    passed = project.journal.calls.last_pass()
    protected = {*project.journal.labels(), passed and passed.step}
    return [it for it in project.index.steps.numbers()[: -project.settings.retention_steps - 1] if it not in protected]


def _is_expired(project: Project, step: int) -> bool:
    """Return whether a step is too old. It ages from when the next replaced it, so a restore's backup is new."""
    cutoff = time.time() - project.settings.retention_age
    return all(project.step(it).time < cutoff for it in (project.index.steps.after(step), step))


class StepSquasher:
    """A step stores only its changes to permissions and skips, so a kept step inherits those of dropped ones."""

    def __init__(self) -> None:
        self._previous = 0
        self._umask: int | None = None
        self._permissions: dict[str, int | None] = {}
        self._skipped: dict[str, Skip | None] = {}
        self._existed: set[str] = set()

    def drop(self, step: Step) -> None:
        self._umask = self._umask if step.umask is None else step.umask
        self._permissions |= step.permissions
        self._skipped |= step.skipped
        self._existed.update(step.existed)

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
                existed=() if is_first else tuple(sorted(self._existed)),
                pruned=step.number - 1 - self._previous,
            )
        self._previous, self._permissions, self._skipped, self._existed = step.number, {}, {}, set()
        return step
