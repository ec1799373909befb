"""Taking back what some steps did, and keeping the work that came after."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from driftctl.drift.analyzer import analyze_with_deadline
from driftctl.history.restore import Restoration, present_files, write_edits
from driftctl.model.steps import BASELINE, Change, State
from driftctl.project.project import Project
from driftctl.source.editing.revert_steps import PastStep, Reversal, take_back
from driftctl.system.errors import DriftError
from driftctl.text.decoding import printable
from driftctl.text.phrases import counted

_LISTED = 20


@dataclass(frozen=True)
class Undoing:
    steps: Sequence[int]
    restoration: Restoration


def undo(project: Project, names: Sequence[str], *, dry_run: bool = False) -> Undoing:
    """All of the steps, as one new step, or none of them."""
    with project.locked():
        steps = sorted({project.step_named(name) for name in names})
        present, unrecorded = present_files(project)
        without = reversal(project, steps, present, unrecorded)
        if without.conflicts:
            raise _conflict(steps, without)
        result = write_edits(project, steps[0] - 1, present, without.state, without.wanted, dry_run=dry_run)
    if result.step:
        analyze_with_deadline(project)
    return Undoing(steps, replace(result, spared=without.spared))


def reversal(
    project: Project,
    steps: Collection[int],
    today: State,
    unrecorded: Sequence[Change] = (),
    *,
    through: int | None = None,
) -> Reversal:
    """Merged files are stored, so the lock must be held.

    `today` is the last step, or the step `through`, with the `unrecorded` changes made to it.
    """
    if BASELINE in steps:
        raise DriftError("Step 1 is the baseline, and has nothing before it to go back to. See `driftctl log`.")
    step_table, last = project.index.steps, through or project.last_step()
    for step in filter(step_table.follows_gap, steps):
        raise DriftError(
            f"Step {step} cannot be undone: step {step - 1} was pruned, so its own changes are no longer known.\n"
            "`driftctl restore` can still go back to any step in `driftctl log`."
        )
    history = [
        PastStep(
            n,
            step_table.changes(n),
            step_table.permissions(n - 1),
            step_table.permissions(n),
            step_table.skipped(n - 1),
        )
        if n in steps
        else PastStep(n, step_table.changes(n))
        for n in step_table.numbers(after=min(steps) - 1)
        if n <= last
    ]
    history.append(PastStep(last + 1, unrecorded))
    return take_back(today, history, steps, project.shadow.read, project.shadow.write_blob)


def _conflict(steps: Sequence[int], without: Reversal) -> DriftError:
    named = [f"{printable(path)} {reason}" for path, reason in without.conflicts.items()]
    more = [f"and {len(named) - _LISTED:,} more"] if len(named) > _LISTED else []
    what = f"Step {steps[0]}" if len(steps) == 1 else counted(len(steps), "step")
    return DriftError(
        f"{what} cannot be undone, because of a conflict: {'; '.join([*named[:_LISTED], *more])}.\n"
        f"Nothing was changed. See `driftctl diff {steps[0]}`, "
        f"or drop the later work too with `driftctl restore --step {steps[0] - 1} PATH`."
    )
