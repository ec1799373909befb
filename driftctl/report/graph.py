"""Lays out the goal tree in rows and lanes, and folds runs of uneventful steps."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from driftctl.model.calls import Outcome
from driftctl.model.goal import Node
from driftctl.report.steps import ReportedStep

SIDE_LANES = 3
_MAX_LANE_GAP = 15
"""A branch with no step for more rows than this frees its lane, and gets a new one when it resumes."""
_MAX_UNFOLDED = 40
_MIN_FOLD = 4
_LATEST_UNFOLDED = 5
_BLOCK = 100
"""A long history has too few uneventful runs to fold, so its older steps fold in blocks of this size."""


@dataclass(frozen=True)
class Row:
    reported: ReportedStep
    lane: int
    """The trunk is lane 0."""
    passing: tuple[int, ...]
    """Side lanes that run through the whole row."""
    forks: bool
    """Whether its branch leaves the trunk here."""
    joined: bool
    """Whether its lane comes down from an earlier row."""
    continues: bool
    resumes: int | None
    """The previous step of its branch, if no line joins the two."""
    starts_prompt: bool
    """Whether its prompt, which may be none, differs from that of the row before."""

    @property
    def node(self) -> Node:
        return self.reported.node


@dataclass(frozen=True)
class RowGroup:
    rows: Sequence[Row]
    folded: bool
    is_block: bool = False


def mark_name(node: Node) -> str:
    """Return the name of the node's mark, which is also its CSS class."""
    return "dead" if node.dead else "off" if node.off_goal else "plain" if node.distance is None else "on"


def lay_out(steps: Sequence[ReportedStep]) -> list[Row]:
    branches = [it.node.branch for it in steps]
    lanes: dict[int, int] = {}
    latest: dict[int, int] = {}
    rows = []
    for position, reported in enumerate(steps):
        node, branch = reported.node, reported.node.branch
        kept_lane = None if branch is None else lanes.pop(branch, None)
        passing = tuple(sorted(lanes.values()))
        is_side = node.off_goal or node.dead or branch is not None
        lane = kept_lane or (min(set(range(1, SIDE_LANES + 1)) - set(passing)) if is_side else 0)
        resumes, continues = None, False
        if branch is not None:
            resumes = None if kept_lane else latest.get(branch)
            latest[branch] = node.step
            ahead = branches[position + 1 : position + 1 + _MAX_LANE_GAP]
            # One lane stays free for the next branch.
            continues = ahead[:1] == [branch] or (branch in ahead and len(lanes) < SIDE_LANES - 1)
            if continues:
                lanes[branch] = lane
        forks = is_side and not (kept_lane or resumes)
        starts_prompt = node.prompt != (steps[position - 1].node.prompt if position else None)
        rows.append(Row(reported, lane, passing, forks, bool(kept_lane), continues, resumes, starts_prompt))
    return rows


def fold(rows: Sequence[Row], last_green: int | None) -> list[RowGroup]:
    """Group the rows. A run of steps that only continue their lane is folded."""
    if len(rows) <= _MAX_UNFOLDED:
        return [RowGroup(rows, folded=False)]
    key_steps = {last_green, rows[0].node.step, *(row.node.step for row in rows[-_LATEST_UNFOLDED:])}

    def foldable_lane(row: Row) -> int | None:
        node = row.node
        is_notable = node.step in key_steps or node.warnings or node.check is Outcome.FAIL
        is_straight = row.lane == 0 or (row.joined and row.continues)
        return row.lane if is_straight and not (is_notable or row.reported.labels or row.starts_prompt) else None

    def block(row: Row) -> int:
        """Blocks go by step number, so that a new step moves none from one block to another."""
        return (row.node.step - 1) // _BLOCK

    older = sum(block(row) < block(rows[-_BLOCK]) for row in rows) if len(rows) >= 2 * _BLOCK else 0
    groups = ((lane, list(group)) for lane, group in groupby(rows[older:], foldable_lane))
    return [
        *(RowGroup(list(group), folded=True, is_block=True) for _, group in groupby(rows[:older], block)),
        *(RowGroup(group, lane is not None and len(group) >= _MIN_FOLD) for lane, group in groups),
    ]
