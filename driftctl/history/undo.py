"""Reverting some steps, and keeping the work that came after them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from driftctl.drift.analyzer import analyze_with_deadline
from driftctl.history.preexisting import preexisting_in
from driftctl.history.restore import Restoration, write_edits
from driftctl.model.steps import BASELINE, Change, State
from driftctl.project.project import Project
from driftctl.project.scan import unrecorded_changes
from driftctl.source.editing.revert_steps import PastStep, RevertResult, compute_revert
from driftctl.system.errors import DriftError
from driftctl.text.decoding import printable
from driftctl.text.phrases import counted

_MAX_LISTED = 20


@dataclass(frozen=True)
class UndoResult:
    steps: Sequence[int]
    restoration: Restoration


def undo(project: Project, names: Sequence[str], *, dry_run: bool = False) -> UndoResult:
    """Revert the steps as one new step. On a conflict, change nothing."""
    with project.locked():
        steps = sorted({project.step_named(name) for name in names})
        current, unrecorded = unrecorded_changes(project)
        reverted = revert_steps(project, steps, current, unrecorded)
        if reverted.conflicts:
            raise _conflict_error(steps, reverted)
        result = write_edits(project, steps[0] - 1, current, reverted.state, reverted.changed, dry_run=dry_run)
    if result.step:
        analyze_with_deadline(project)
    return UndoResult(steps, replace(result, kept_existing=reverted.kept))


def revert_steps(
    project: Project, steps: Sequence[int], state: State, unrecorded: Sequence[Change] = (), *, through: int = 0
) -> RevertResult:
    """Work out the files without the steps' changes. Merged files are stored, so the lock must be held.

    `state` is that of the last step, or of the step `through`, plus the `unrecorded` changes.
    """
    if BASELINE in steps:
        raise DriftError("Step 1 is the baseline, and has nothing before it to go back to. See `driftctl log`.")
    step_table, last = project.index.steps, through or project.last_step()
    for step in filter(step_table.follows_gap, steps):
        raise DriftError(
            f"Step {step} cannot be undone: step {step - 1} was pruned, so its own changes are no longer known.\n"
            "`driftctl restore` can still go back to any step in `driftctl log`."
        )
    history = []
    for n in (n for n in step_table.numbers(after=min(steps) - 1) if n <= last):
        if n in steps:
            before, after = step_table.permissions(n - 1), step_table.permissions(n)
            skipped, preexisting = step_table.skipped(n - 1), preexisting_in(project, n)
            history.append(PastStep(n, step_table.changes(n), before, after, skipped, preexisting))
        else:
            history.append(PastStep(n, step_table.changes(n)))
    history.append(PastStep(last + 1, unrecorded))
    return compute_revert(state, history, steps, project.shadow.read, project.shadow.write_blob)


def _conflict_error(steps: Sequence[int], reverted: RevertResult) -> DriftError:
    conflicts = [f"{printable(path)} {reason}" for path, reason in reverted.conflicts.items()]
    more = [f"and {len(conflicts) - _MAX_LISTED:,} more"] if len(conflicts) > _MAX_LISTED else []
    what = f"Step {steps[0]}" if len(steps) == 1 else counted(len(steps), "step")
    return DriftError(
        f"{what} cannot be undone, because of a conflict: {'; '.join([*conflicts[:_MAX_LISTED], *more])}.\n"
        f"Nothing was changed. See `driftctl diff {steps[0]}`, "
        f"or drop the later work too with `driftctl restore --step {steps[0] - 1} PATH`."
    )
