"""The tree laid out in rows and lanes, with its quiet stretches folded."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from driftctl.model.calls import Outcome
from driftctl.model.goal import Node
from driftctl.report.data import ReportedStep

SIDE_LANES = 3
_REACH = 15
"""A branch that rests for more rows than this gives up its lane, and is drawn afresh when it goes on."""
_UNFOLDED = 40
"""A tree of up to this many steps is shown whole."""
_SHORTEST_FOLD = 4
_LATEST = 5
_CHAPTER = 100
"""A long history is rarely quiet enough to fold by itself, so its older steps fold this many at a time."""


@dataclass(frozen=True)
class Row:
    reported: ReportedStep
    lane: int
    """The trunk is lane 0."""
    passing: tuple[int, ...]
    """Side lanes that run through the whole row."""
    forks: bool
    """It leaves the trunk here."""
    joined: bool
    """Its lane comes down from an earlier row."""
    goes_on: bool
    resumes: int | None
    """The step of its branch that came before it, when no line joins the two."""

    @property
    def node(self) -> Node:
        return self.reported.node


@dataclass(frozen=True)
class Stretch:
    rows: Sequence[Row]
    folded: bool
    is_chapter: bool = False


def standing(node: Node) -> str:
    """The name of its mark, and of its class in the style sheet."""
    return "dead" if node.dead else "off" if node.off_goal else "plain" if node.distance is None else "on"


def lay_out(steps: Sequence[ReportedStep]) -> list[Row]:
    branches = [it.node.branch for it in steps]
    held: dict[int, int] = {}
    latest: dict[int, int] = {}
    rows = []
    for position, reported in enumerate(steps):
        node, branch = reported.node, reported.node.branch
        own = None if branch is None else held.pop(branch, None)
        passing = tuple(sorted(held.values()))
        is_aside = node.off_goal or node.dead or branch is not None
        lane = own or (min(set(range(1, SIDE_LANES + 1)) - set(passing)) if is_aside else 0)
        resumes, goes_on = None, False
        if branch is not None:
            resumes = None if own else latest.get(branch)
            latest[branch] = node.step
            ahead = branches[position + 1 : position + 1 + _REACH]
            # One lane stays free for whatever comes next.
            goes_on = ahead[:1] == [branch] or (branch in ahead and len(held) < SIDE_LANES - 1)
            if goes_on:
                held[branch] = lane
        rows.append(Row(reported, lane, passing, is_aside and not (own or resumes), bool(own), goes_on, resumes))
    return rows


def fold(rows: Sequence[Row], last_green: int | None) -> list[Stretch]:
    """Steps that only carry their lane on are quiet."""
    if len(rows) <= _UNFOLDED:
        return [Stretch(rows, folded=False)]
    landmarks = {last_green, rows[0].node.step, *(row.node.step for row in rows[-_LATEST:])}

    def quiet_lane(row: Row) -> int | None:
        node = row.node
        is_notable = node.step in landmarks or node.warnings or node.check is Outcome.FAIL
        carries_on = row.lane == 0 or (row.joined and row.goes_on)
        return row.lane if carries_on and not (is_notable or row.reported.labels) else None

    older = max(0, len(rows) // _CHAPTER - 1) * _CHAPTER
    groups = ((lane, list(group)) for lane, group in groupby(rows[older:], quiet_lane))
    return [
        *(Stretch(rows[start : start + _CHAPTER], folded=True, is_chapter=True) for start in range(0, older, _CHAPTER)),
        *(Stretch(group, lane is not None and len(group) >= _SHORTEST_FOLD) for lane, group in groups),
    ]
