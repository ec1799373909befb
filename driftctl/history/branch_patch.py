"""Finding the steps of an off-goal branch, and extracting their changes as one patch."""

from collections.abc import Sequence
from dataclasses import dataclass

from driftctl.drift.tree import build_goal_tree
from driftctl.history.undo import revert_steps
from driftctl.model.steps import Change, differences
from driftctl.project.project import Project
from driftctl.source.renames import pair_renames
from driftctl.system.errors import DriftError
from driftctl.worktree.git.format_patch import patch_of


@dataclass(frozen=True)
class BranchPatch:
    name: str
    steps: Sequence[int]
    changes: Sequence[Change]
    patches: Sequence[bytes]
    as_of: int
    """The step from whose files the patch can be reverted."""


def extract_branch_patch(project: Project, step: str) -> BranchPatch:
    """Return the patch against the last step, or against the end of the branch if that is empty or conflicts."""
    name, steps = branch_containing(project, step)
    with project.locked():
        for as_of in dict.fromkeys((project.last_step(), steps[-1])):
            state = project.state(as_of)
            reverted = revert_steps(project, steps, state, through=as_of)
            if reverted.changed and not reverted.conflicts:
                break
    if reverted.conflicts:
        raise DriftError(
            f"Cannot extract this branch as a patch: it conflicts with other steps in {min(reverted.conflicts)}.\n"
            f"See its steps one by one, from `driftctl diff {steps[0]}`."
        )
    changes = pair_renames(differences(reverted.state.files, state.files), project.shadow)
    return BranchPatch(name, steps, changes, [patch_of(change, project.shadow.read) for change in changes], as_of)


def branch_containing(project: Project, step: str) -> tuple[str, Sequence[int]]:
    number = project.step_named(step)
    tree = build_goal_tree(project, everything=True)
    node = next(node for node in tree.nodes if node.step == number)
    if not node.branch:
        why = node.reasons[-1] if node.distance is None else f"its distance is {node.distance}"
        raise DriftError(f"Step {number} is on no off-goal branch ({why}). `driftctl drift tree` shows the branches.")
    return tree.branch_names[node.branch], tree.branches[node.branch]
