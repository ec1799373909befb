"""Reverting some steps or a prompt, and keeping the work that came after them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from itertools import chain, islice

from driftctl.drift.analyzer import analyze_with_deadline
from driftctl.history.preexisting import preexisting_in
from driftctl.history.prompt_changes import (
    authored_changes,
    changed_paths,
    prompt_named,
    require_steps,
)
from driftctl.history.restore import Restoration, write_edits
from driftctl.model.agent_events import Actor
from driftctl.model.steps import BASELINE, Cause, Change, State
from driftctl.project.deferred import locked_when_complete
from driftctl.project.project import Project
from driftctl.project.prompts import prompts_of_steps
from driftctl.project.scan import unrecorded_changes
from driftctl.project.step_names import STEP_NAME
from driftctl.source.editing.revert_steps import PastStep, RevertResult, compute_revert
from driftctl.system.errors import DriftError, UsageError
from driftctl.system.paths import is_within
from driftctl.text.decoding import printable
from driftctl.text.phrases import counted

_MAX_LISTED = 20
_MAX_BLOCKERS_TRIED = 30
_STATES = ("prompt", "green")
_RANGE = re.compile(r"(\d+)-(\d+)|(.+?)\.\.(.+)", re.ASCII)

_Selection = Callable[[Project, int], Sequence[Change]]
"""Returns those of a step's changes that are to be reverted."""


@dataclass(frozen=True)
class UndoResult:
    steps: Sequence[int]
    restoration: Restoration
    prompt: int | None = None


def _all_changes(project: Project, step: int) -> Sequence[Change]:
    return project.index.steps.changes(step)


def undo(project: Project, names: Sequence[str], *, dry_run: bool = False) -> UndoResult:
    """Revert steps and ranges of steps as one new step. On a conflict, change nothing."""
    with locked_when_complete(project):
        steps = sorted({step for name in names for step in _steps_named(project, name)})
        what = f"Step {steps[0]}" if len(steps) == 1 else counted(len(steps), "step")
        result = _revert(project, steps, _all_changes, what, dry_run=dry_run)
    if result.step:
        analyze_with_deadline(project)
    return UndoResult(steps, result)


def undo_prompt(
    project: Project, name: str, paths: Sequence[str] = (), *, task: str | None = None, dry_run: bool = False
) -> UndoResult:
    """Revert a prompt's own steps, or only what they did to `paths`. A file is followed through their renames."""
    with locked_when_complete(project):
        project.last_step()
        record = prompt_named(project, name, task=task)
        require_steps(project, record)
        own = [it for step in record.steps for it in authored_changes(project, step)]
        scope = _with_other_names(changed_paths(project, record, own, paths) or [""], own)

        def select(project: Project, step: int) -> list[Change]:
            return [it for it in authored_changes(project, step) if is_within(it.path, scope)]

        result = Restoration(record.prompt.step, ())
        if steps := [it for it in record.steps if not paths or select(project, it)]:
            result = _revert(project, steps, select, f"Prompt {record.number}", dry_run=dry_run)
    if result.step:
        analyze_with_deadline(project)
    return UndoResult(steps, result, record.number)


def _steps_named(project: Project, name: str) -> list[int]:
    """Resolve a step, or a range such as `3-7` or `last~2..last`, which includes both ends."""
    if project.journal.step_with_label(name) or not (parts := _RANGE.fullmatch(name)):
        return [project.step_named(name)]
    start, end = filter(None, parts.groups())
    first, last = project.step_named(start), project.step_named(end)
    if first > last:
        raise UsageError(f"The range {name} runs backwards. Name the earlier step first.")
    # `prompt` and `green` name files to go back to. The step that made those files is earlier work.
    after = first if (name_parts := STEP_NAME.fullmatch(start)) and name_parts["keyword"] in _STATES else first - 1
    if not (steps := [it for it in project.index.steps.numbers(after=after) if it <= last]):
        raise DriftError(f"The range {name} holds no step. See `driftctl log`.")
    return steps


def _revert(project: Project, steps: Sequence[int], select: _Selection, what: str, *, dry_run: bool) -> Restoration:
    current, unrecorded = unrecorded_changes(project)
    reverted = revert_steps(project, steps, current, unrecorded, select=select)
    if reverted.conflicts:
        raise _conflict_error(project, steps, select, what, reverted)
    result = write_edits(project, steps[0] - 1, current, reverted.state, reverted.changed, dry_run=dry_run)
    return replace(result, kept_existing=reverted.kept)


def revert_steps(
    project: Project,
    steps: Sequence[int],
    state: State,
    unrecorded: Sequence[Change] = (),
    *,
    through: int = 0,
    select: _Selection = _all_changes,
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
        changes = step_table.changes(n)
        if n not in steps:
            history.append(PastStep(n, changes))
            continue
        chosen = select(project, n)
        before, after = step_table.permissions(n - 1), step_table.permissions(n)
        if others := sorted(set(changes).difference(chosen)):
            paths = {path for it in chosen for path in (it.path, it.old_path)}
            after = {it: bits for it, bits in before.items() if it not in paths} | {
                it: bits for it, bits in after.items() if it in paths
            }
        paths = {path for it in chosen for path in (it.path, it.old_path)}
        skipped, preexisting = step_table.skipped_among(n - 1, paths), preexisting_in(project, n)
        history.append(PastStep(n, chosen, before, after, skipped, preexisting, is_reverted=True))
        history.append(PastStep(n, others))
    history.append(PastStep(last + 1, unrecorded))
    return compute_revert(state, history, project.shadow.read, project.shadow.write_blob)


def _with_other_names(paths: Iterable[str], changes: Sequence[Change]) -> set[str]:
    """Add the earlier and later names that the changes gave to these files."""
    names = set(paths)
    renames = [it for it in changes if it.path != it.old_path]
    for change in (*renames, *reversed(renames)):
        if is_within(change.path, names) or is_within(change.old_path, names):
            names |= {change.path, change.old_path}
    return names


def _conflict_error(
    project: Project, steps: Sequence[int], select: _Selection, what: str, reverted: RevertResult
) -> DriftError:
    conflicts = [f"{printable(path)} {reason}" for path, reason in reverted.conflicts.items()]
    more = [f"and {len(conflicts) - _MAX_LISTED:,} more"] if len(conflicts) > _MAX_LISTED else []
    blocker, advice = "", f"See `driftctl diff {steps[0]}`"
    if step := _blocking_step(project, steps, select, reverted.conflicts):
        prompt = prompts_of_steps(project, [step]).get(step)
        if step > project.last_step():
            blocker, advice = " with edits that are not yet recorded", "See `driftctl diff last now`"
        elif prompt and prompt not in prompts_of_steps(project, steps).values():
            blocker, advice = f" with prompt {prompt}", f"Take that back first with `driftctl undo --prompt {prompt}`"
        else:
            whose = ", your own edit" if project.step(step).actor == Actor.USER else ""
            blocker, advice = f" with step {step}{whose}", f"See `driftctl diff {step}`"
    return DriftError(
        f"{what} cannot be undone, because of a conflict{blocker}: {'; '.join([*conflicts[:_MAX_LISTED], *more])}.\n"
        f"Nothing was changed. {advice}, "
        f"or drop the later work too with `driftctl restore --step {steps[0] - 1} PATH`."
    )


def _blocking_step(project: Project, steps: Sequence[int], select: _Selection, paths: Iterable[str]) -> int | None:
    """Return the step since which the revert has conflicted. One after the last stands for unrecorded edits."""
    step_table, last = project.index.steps, project.last_step()
    later = {n: step_table.changes(n) for n in step_table.numbers(after=steps[0] - 1)}
    files = [_with_other_names([path], list(chain(*later.values()))) for path in islice(paths, _MAX_LISTED)]
    others = sorted({n for names in files for n in _lasting_steps(project, later, names)}.difference(steps))
    for number in [last + 1, *reversed(others)][:_MAX_BLOCKERS_TRIED]:
        previous = step_table.before(number)
        earlier = [it for it in steps if it <= previous]
        before = revert_steps(project, earlier, project.state(previous), through=previous, select=select)
        if all(names.isdisjoint(before.conflicts) for names in files):
            return number
    return others[0] if others else None


def _lasting_steps(project: Project, changes: Mapping[int, Sequence[Change]], names: Set[str]) -> list[int]:
    """Return the steps that changed a file. A restore to an earlier version is left out, with what it took back."""
    versions = {step: it.after for step, own in changes.items() for it in own if it.path in names}
    kept: list[int] = []
    for row in project.index.steps.rows(versions):
        same = [step for step in kept if row.cause is Cause.RESTORE and versions[step] == versions[row.number]]
        kept = [step for step in kept if step <= same[-1]] if same else [*kept, row.number]
    return kept
