"""Rebuilding the branch of steps from the surviving commits, and from what the index knows of the others."""

from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from driftctl.maintenance.retention import StepSquasher
from driftctl.model.steps import Cause, Step, changed_values, entries_after
from driftctl.storage.database import Database
from driftctl.storage.index.steps import StepTable
from driftctl.storage.layout import INDEX, SHADOW
from driftctl.storage.shadow.fsck import Inspection
from driftctl.storage.shadow.raw_objects import BRANCH
from driftctl.storage.shadow.repository import Shadow
from driftctl.system.errors import DriftError


class RecoveredStep(NamedTuple):
    step: Step
    tree: str


def steps_from_index(store_dir: Path, inspection: Inspection) -> dict[int, RecoveredStep]:
    """Rewrite each step's trees from the index, and return the steps whose commits are lost.

    The index has no time or cause, so a recovered step gets the time of the previous one and counts as an edit.
    """
    commits = {it.step.number: it for it in inspection.commits}
    recovered: dict[int, RecoveredStep] = {}
    if not (store_dir / INDEX).exists():
        return recovered
    with suppress(DriftError), closing(Database(store_dir / INDEX, durable=False)) as db:
        step_table, shadow = StepTable(db), Shadow(store_dir / SHADOW)
        if any(step_table.commit(number) not in (None, it.name) for number, it in commits.items()):
            return recovered  # It is the index of another history.
        tree = None
        timestamp = min((it.step.time for it in commits.values()), default=(store_dir / INDEX).stat().st_mtime)
        for number in step_table.numbers():
            tree = shadow.write_tree(tree, entries_after(step_table.changes(number)))
            if number in commits:
                timestamp = commits[number].step.time
            else:
                recovered[number] = RecoveredStep(_step_from_index(step_table, number, timestamp), tree)
    return recovered


def rebuild_branch(repository: Path, inspection: Inspection, from_index: Mapping[int, RecoveredStep]) -> list[int]:
    """Point the branch at the repaired history, and return the steps that had to be left out."""
    shadow, squasher = Shadow(repository), StepSquasher()
    records = {**from_index, **{it.step.number: RecoveredStep(it.step, it.tree) for it in inspection.commits}}
    unusable = {step for damaged in inspection.damaged.values() if damaged.kind == "tree" for step in damaged.steps}
    lost = ({it.step.previous for it in records.values()} - records.keys() - {0}) | unusable
    last_known = max(records, default=0)
    if inspection.is_tip_lost and last_known not in from_index:
        lost.add(last_known + 1)
    tip = tree = None
    for number, record in sorted(records.items()):
        if number in unusable:
            squasher.drop(record.step)
        else:
            tip, tree = shadow.write_commit(tip, record.tree, squasher.keep(record.step)), record.tree
    if lost and max(lost) >= last_known:
        # The next snapshot must not take a lost step's number, so the last files that are known get a new one.
        last = records[last_known].step if records else Step(0, 1, 0, Cause.EDIT)
        step = Step(max(lost) + 1, last.session, last.time, Cause.EDIT, head=last.head)
        tip = shadow.write_commit(tip, tree or shadow.write_tree(None, {}), squasher.keep(step))
    if tip:
        shadow.publish(tip)
    else:
        (repository / BRANCH).unlink(missing_ok=True)
    return sorted(lost)


def _step_from_index(step_table: StepTable, number: int, timestamp: float) -> Step:
    previous = step_table.before(number)
    return Step(
        number,
        step_table.session_of(number),
        timestamp,
        Cause.EDIT if previous else Cause.BASELINE,
        umask=None if previous else step_table.umask(),
        permissions=changed_values(step_table.permissions(previous), step_table.permissions(number)),
        skipped=changed_values(step_table.skipped(previous), step_table.skipped(number)),
        pruned=number - 1 - previous,
    )
