"""Steps as a tree: on-goal work is the trunk, and off-goal work branches from the step that it left."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from driftctl.config.settings import Settings
from driftctl.drift.goal.branches import Branches, name_branch
from driftctl.drift.goal.distance import DistanceScorer, FileScore, Rarity
from driftctl.drift.goal.related_changes import SharedNames, spread_support
from driftctl.model.goal import FileWork, Goal, Node, StepWork, Tree
from driftctl.model.steps import Cause

_UNJUDGED = {
    Cause.SETUP: "driftctl's hooks",
    Cause.BASELINE: "the baseline",
    Cause.GIT: "made by git",
    Cause.RESTORE: "a restore",
    Cause.PRUNED: "holds the changes of pruned steps",
}
_NEUTRAL = 50


def grow(
    goal: Goal | None,
    steps: Sequence[StepWork],
    goal_at: Callable[[StepWork], Goal | None],
    rarity: Rarity,
    settings: Settings,
) -> Tree:
    """`goal` heads the tree, and `goal_at` gives the one that each step is measured against."""
    goals = {work.step: it for work in steps if work.cause not in _UNJUDGED and (it := goal_at(work))}
    rulers = {it: DistanceScorer(it, rarity, settings) for it in set(goals.values())}
    readings = {
        it.step: [rulers[goals[it.step]].read(it.step, file) for file in it.files] for it in steps if it.step in goals
    }
    ties = SharedNames([reading for listed in readings.values() for reading in listed], rarity)
    under: dict[str, list[FileScore]] = defaultdict(list)
    for step, listed in readings.items():
        under[goals[step].title] += listed
    for group in under.values():
        spread_support(group, ties)
    measured = _with_losses([_measured(work, readings.get(work.step), settings) for work in steps])
    nodes = _arrange(measured, readings, Branches(ties, rarity))
    files: dict[int, list[FileWork]] = defaultdict(list)
    for node in nodes:
        if node.branch:
            files[node.branch] += node.work.files
    served = defaultdict(list)
    for node in nodes:
        for number in node.requirements if not node.dead else ():
            served[goals[node.step].requirements[number - 1].text].append(node.step)
    return Tree(
        goal,
        nodes,
        branch_names={first: name_branch(listed, rarity) for first, listed in files.items()},
        requirements=[(item, served[item.text]) for item in goal.requirements] if goal else [],
    )


def _measured(work: StepWork, readings: Sequence[FileScore] | None, settings: Settings) -> Node:
    node = Node(work, None, None, False, (_UNJUDGED.get(work.cause, "no goal to measure it by"),))
    if readings:
        # Each file counts by the root of its size, so that one large file does not speak for all.
        weights = {
            it: math.sqrt(1 + it.work.size) if it.work.own and not it.is_about_the_goal else 0.5 for it in readings
        }
        closeness = sum(weight * it.closeness for it, weight in weights.items()) / sum(weights.values())
        typical = min(readings, key=lambda it: (abs(it.closeness - closeness), -weights[it]))
        far = round(100 * (1 - closeness))
        off_goal = far >= settings.goal_off_distance
        served = () if off_goal else sorted({n for it in readings for n in it.requirements})
        node = replace(node, distance=far, off_goal=off_goal, reasons=typical.reasons, requirements=tuple(served))
    elif readings is not None:
        node = replace(node, distance=_NEUTRAL, reasons=("no text to go by",))
    return node


def _with_losses(nodes: Sequence[Node]) -> list[Node]:
    """A dead step says when it was thrown away, and the step that did it says so too."""
    ended: dict[int | None, list[int]] = defaultdict(list)
    for node in nodes:
        if node.dead:
            ended[node.work.last_loss].append(node.step)

    def losses(node: Node) -> tuple[str, ...]:
        own = (f"thrown away at step {node.work.last_loss}",) if node.dead else ()
        if not (others := ended.get(node.step)):
            return own
        return (*own, f"throws away step {others[0]}" if len(others) == 1 else f"throws away {len(others)} steps")

    return [replace(node, reasons=(*losses(node), *node.reasons)) for node in nodes]


def _arrange(nodes: Sequence[Node], readings: Mapping[int, Sequence[FileScore]], branches: Branches) -> list[Node]:
    placed: dict[int, Node] = {}
    tips: dict[int, int] = {}
    trunk: int | None = None
    for node in nodes:
        if not node.off_goal:
            placed[node.step] = replace(node, parent=trunk)
            trunk = trunk if node.dead else node.step
            continue
        kin = branches.kin_of(node.step, readings[node.step])
        branch = (kin and placed[kin].branch) or node.step
        reasons = (*node.reasons, f"goes with step {kin}") if kin else node.reasons
        placed[node.step] = replace(node, parent=tips.get(branch, trunk), branch=branch, reasons=reasons)
        tips[branch] = node.step
        branches.add(node.step, readings[node.step])
    return list(placed.values())
