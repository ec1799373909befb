"""An off-goal branch as a whole: its steps, and all that they did as one patch."""

from collections.abc import Sequence
from dataclasses import dataclass

from driftctl.drift.tree import build_goal_tree
from driftctl.history.undo import reversal
from driftctl.model.steps import Change, differences
from driftctl.project.project import Project
from driftctl.source.renames import pair_renames
from driftctl.system.errors import DriftError
from driftctl.worktree.git.format_patch import patch_of


@dataclass(frozen=True)
class Detour:
    name: str
    steps: Sequence[int]
    changes: Sequence[Change]
    patches: Sequence[bytes]
    as_of: int
    """The step whose files the patch can be taken out of."""


def detour_patch(project: Project, step: str) -> Detour:
    """Against the last step. If the branch is gone from it or tangled up in it, as it stood when it ended."""
    name, steps = branch_holding(project, step)
    with project.locked():
        for as_of in dict.fromkeys((project.last_step(), steps[-1])):
            files = project.state(as_of)
            without = reversal(project, steps, files, through=as_of)
            if without.wanted and not without.conflicts:
                break
    if without.conflicts:
        raise DriftError(
            f"The branch cannot be parted from the work between its steps, in {min(without.conflicts)}.\n"
            f"See its steps one by one, from `driftctl diff {steps[0]}`."
        )
    changes = pair_renames(differences(without.state.files, files.files), project.shadow)
    return Detour(name, steps, changes, [patch_of(change, project.shadow.read) for change in changes], as_of)


def branch_holding(project: Project, step: str) -> tuple[str, Sequence[int]]:
    number = project.step_named(step)
    grown = build_goal_tree(project, everything=True)
    node = next(node for node in grown.nodes if node.step == number)
    if not node.branch:
        why = node.reasons[-1] if node.distance is None else f"its distance is {node.distance}"
        raise DriftError(f"Step {number} is on no off-goal branch ({why}). `driftctl drift tree` shows the branches.")
    return grown.branch_names[node.branch], grown.branches[node.branch]
