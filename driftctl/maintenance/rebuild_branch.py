"""Making a whole branch again from the commits that are left, and from what the index remembers of the others."""

from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from driftctl.maintenance.retention import StepSquasher
from driftctl.model.steps import Cause, Step, changed, edits_of
from driftctl.storage.database import Database
from driftctl.storage.index.steps import StepTable
from driftctl.storage.layout import INDEX, SHADOW
from driftctl.storage.shadow.fsck import Inspection
from driftctl.storage.shadow.raw_objects import BRANCH
from driftctl.storage.shadow.repository import Shadow
from driftctl.system.errors import DriftError


class Record(NamedTuple):
    step: Step
    tree: str


def steps_from_index(folder: Path, inspection: Inspection) -> dict[int, Record]:
    """Writes each step's trees again from the index, and returns the steps whose commits are lost.

    The index does not have a step's time or cause. It gets the time of the one before it, and counts as an edit.
    """
    commits = {it.step.number: it for it in inspection.commits}
    found: dict[int, Record] = {}
    if not (folder / INDEX).exists():
        return found
    with suppress(DriftError), closing(Database(folder / INDEX, durable=False)) as db:
        step_table, shadow = StepTable(db), Shadow(folder / SHADOW)
        if any(step_table.commit(number) not in (None, it.name) for number, it in commits.items()):
            return found  # It is the index of another history.
        tree, moment = None, min((it.step.time for it in commits.values()), default=(folder / INDEX).stat().st_mtime)
        for number in step_table.numbers():
            tree = shadow.write_tree(tree, edits_of(step_table.changes(number)))
            if number in commits:
                moment = commits[number].step.time
            else:
                found[number] = Record(_remembered(step_table, number, moment), tree)
    return found


def relink(repository: Path, inspection: Inspection, recollected: Mapping[int, Record]) -> list[int]:
    """Moves the branch to the mended history, and returns the steps that had to be left out of it."""
    shadow, folder = Shadow(repository), StepSquasher()
    records = {**recollected, **{it.step.number: Record(it.step, it.tree) for it in inspection.commits}}
    unusable = {step for wound in inspection.wounds.values() if wound.kind == "tree" for step in wound.steps}
    lost = ({it.step.previous for it in records.values()} - records.keys() - {0}) | unusable
    last_known = max(records, default=0)
    if inspection.is_tip_lost and last_known not in recollected:
        lost.add(last_known + 1)
    tip = tree = None
    for number, record in sorted(records.items()):
        if number in unusable:
            folder.drop(record.step)
        else:
            tip, tree = shadow.write_commit(tip, record.tree, folder.keep(record.step)), record.tree
    if lost and max(lost) >= last_known:
        # The next snapshot must not take a lost step's number, so the last files that are known get a new one.
        last = records[last_known].step if records else Step(0, 1, 0, Cause.EDIT)
        step = Step(max(lost) + 1, last.session, last.time, Cause.EDIT, head=last.head)
        tip = shadow.write_commit(tip, tree or shadow.write_tree(None, {}), folder.keep(step))
    if tip:
        shadow.publish(tip)
    else:
        (repository / BRANCH).unlink(missing_ok=True)
    return sorted(lost)


def _remembered(step_table: StepTable, number: int, moment: float) -> Step:
    previous = step_table.before(number)
    return Step(
        number,
        step_table.session_of(number),
        moment,
        Cause.EDIT if previous else Cause.BASELINE,
        umask=None if previous else step_table.umask(),
        permissions=changed(step_table.permissions(previous), step_table.permissions(number)),
        skipped=changed(step_table.skipped(previous), step_table.skipped(number)),
        pruned=number - 1 - previous,
    )
