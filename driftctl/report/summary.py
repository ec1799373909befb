"""The answers at the top of the page."""

from collections.abc import Sequence
from dataclasses import dataclass

from driftctl.model.goal import Node, Tree
from driftctl.report.graph import standing


@dataclass(frozen=True)
class Summary:
    served: Sequence[Node]
    off_goal: Sequence[Node]
    dead: Sequence[Node]
    astray: Sequence[Node]
    """Off the goal or thrown away. A step that is both counts once."""
    detours: Sequence[int]
    """Each branch's first step, the longest branch first."""
    is_measured: bool


def spend(nodes: Sequence[Node]) -> float | None:
    known = [node.cost_usd for node in nodes if node.cost_usd is not None]
    return round(sum(known), 6) if known else None


def branch_name(tree: Tree, branch: int) -> str:
    return tree.branch_names.get(branch) or f"from step {branch}"


def summarise(tree: Tree) -> Summary:
    return Summary(
        served=[node for node in tree.nodes if standing(node) == "on"],
        off_goal=[node for node in tree.nodes if node.off_goal],
        dead=[node for node in tree.nodes if node.dead],
        astray=[node for node in tree.nodes if node.off_goal or node.dead],
        detours=sorted(tree.branches, key=lambda first: -len(tree.branches[first])),
        is_measured=any(node.distance is not None for node in tree.nodes),
    )
