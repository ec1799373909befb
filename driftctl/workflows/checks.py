"""Checks against steps."""

from driftctl.model.checks import Outcome
from driftctl.workflows.project import Project


def outcomes_by_step(project: Project) -> dict[int, Outcome]:
    """Where several checks ran on a step, a failure outweighs a pass, and either outweighs an unknown."""
    weight = (Outcome.UNKNOWN, Outcome.PASS, Outcome.FAIL)
    checks = sorted(project.journal.calls.checks(), key=lambda it: (it.step, weight.index(it.outcome)))
    return {it.step: it.outcome for it in checks}
